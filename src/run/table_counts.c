/* The table's side of an input's counts: the rows inserted, updated and removed, by any step. */
#include "postgres.h"

#include "run/table_counts.h"

/* Where there are no statistics, only our own statements are known. */
static void
add_reported(Input *input, RowCounts *counts)
{
	ListCell *cell;

	counts->inserted = input->intake ? input->record.counts.loaded - input->load.merged : 0;
	counts->updated = input->load.merged;
	foreach (cell, input->source == NULL ? input->plan->rules : NIL)
	{
		const PlannedRule *planned = lfirst(cell);

		counts->inserted += Max(planned->step->change, 0);
		counts->deleted += Max(-planned->step->change, 0);
		counts->updated += planned->rule->type == RULE_UPDATE ? planned->step->rows : 0;
	}
	if (input->plan->has_own_procedures ||
	    (input->on_shards && input->source->target->mode == MODE_MERGE))
		input->record.counts.table_unmeasured = true;
}

void
table_counts_fill(Input *input, const RowCounter *counter)
{
	RowCounts counts = row_counter_read(counter);
	Counts *record = &input->record.counts;
	int64 moved; /* to another partition, by a merge */

	if (!counter->is_local)
		add_reported(input, &counts);
	moved = Max(Min(input->load.merged - counts.updated, counts.deleted), 0);
	record->inserted += counts.inserted + input->load.discarded - moved;
	record->updated += counts.updated + moved;
	record->removed += counts.deleted - moved;
	record->table_unmeasured = record->table_unmeasured || row_counter_lost_part(counter);
}
