/* Moving the target's sequences after a load. */
#include "postgres.h"

#include "catalog/rule.h"
#include "load/statement.h"

/* Might another source, or a rule of the target, leave a column to its default? */
static bool
others_may_draw(const Binding *binding, int column)
{
	const Target *target = binding->source->target;
	ListCell *cell;

	foreach (cell, rules_get(target, NULL))
		if (status_runs(((Rule *) lfirst(cell))->status) &&
		    ((Rule *) lfirst(cell))->recon == RECON_ADDS)
			return true;
	foreach (cell, target_sources(target))
		if (source_runs(lfirst(cell)) &&
		    binding_create(lfirst(cell), AccessShareLock)->field_of[column] < 0)
			return true;
	return false;
}

/* Moves the sequences past all the rows. A dry run does so only where its later rows could tell. */
void
sequences_advance(Load *load)
{
	const TupleTableSlot *row;
	ListCell *cell;

	if (source_is_shard(load->binding->source) && !load->moves_sequences)
		return;
	if (load->spans == NIL)
		load->spans = sequences_find(load->binding);
	for (spool_rewind(load->rows); load->spans != NIL && (row = spool_next(load->rows)) != NULL;)
		if (fate_is_load(load->fates, DatumGetInt64(row->tts_values[row->tts_nvalid - 1])))
			sequences_note(load->spans, row->tts_values, row->tts_isnull);
	foreach (cell, load->spans)
		if (load->moves_sequences ||
		    others_may_draw(load->binding, ((Extent *) lfirst(cell))->column))
			sequence_pass(load->binding, lfirst(cell), load->moves_sequences);
}
