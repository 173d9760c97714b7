/* The table's side of an input's counts: the rows inserted, updated and removed, by any step. */
#include "postgres.h"

#include "pipeline/table_counts.h"

/* Where there are no statistics, only our own statements are known. */
static void
add_reported(Input *input, RowCounts *counts)
{
	const Load *load = &input->state.load;
	ListCell *cell;

	counts->inserted =
		input->reader ? input->record.counts.loaded - load->deletes - load->merged + load->versions
					  : 0;
	counts->updated = load->merged + load->removed_softly;
	counts->deleted = load->removed - load->removed_softly;
	foreach (cell, input->source == NULL ? input->plan->rules : NIL)
	{
		const PlannedRule *planned = lfirst(cell);

		counts->inserted += Max(planned->step->change, 0);
		counts->deleted += Max(-planned->step->change, 0);
		counts->updated += planned->rule->type == RULE_UPDATE ? planned->step->rows : 0;
	}
	if (input->plan->has_own_procedures ||
	    (input->on_shards && mode_merges(input->source->target->mode)))
		input->record.counts.table_unmeasured = true;
}

/* A soft delete counts as a removal, and a new version as an update. */
void
table_counts_fill(Input *input, const RowCounter *counter)
{
	const Load *load = &input->state.load;
	RowCounts counts = row_counter_read(counter);
	Counts *record = &input->record.counts;
	int64 moved; /* to another partition, by an update of ours */

	if (!counter->is_local)
		add_reported(input, &counts);
	moved = Max(Min(load->merged + load->removed_softly - counts.updated, counts.deleted), 0);
	record->inserted += counts.inserted + load->discarded - load->versions - moved;
	record->updated += counts.updated + moved - load->removed_softly;
	record->removed += counts.deleted - moved + load->removed_softly;
	record->table_unmeasured = record->table_unmeasured || row_counter_lost_part(counter);
}
