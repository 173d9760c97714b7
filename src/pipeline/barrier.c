/* Merging a barrier's view into the next pass, so that the stage table is never updated. */
#include "postgres.h"

#include "ledger/place.h"
#include "ledger/progress.h"
#include "pipeline/barrier.h"
#include "pipeline/observer.h"
#include "rule/view_rows.h"

typedef struct Barrier
{
	Editor editor;
	PlannedRule *planned;
	Counts *counts;
	Edits edits;
	Mover *mover;
	Effect effect;
} Barrier;

/* Moves the updates on to a row, and says whether the current one is for it. */
static bool
seek_update(Spool *updates, int64 row)
{
	const TupleTableSlot *update = updates->slot;

	while (!TTS_EMPTY(update) && DatumGetInt64(update->tts_values[0]) < row)
		spool_next(updates);
	return !TTS_EMPTY(update) && DatumGetInt64(update->tts_values[0]) == row;
}

static void
update_rows(Barrier *barrier, Chunk *chunk)
{
	const Edits *edits = &barrier->edits;

	for (int row = 0; row < chunk->nrows; row++)
	{
		bool changed = false;

		for (; seek_update(edits->updates, chunk_row_number(chunk, row));
		     spool_next(edits->updates))
			changed |= edits->update(edits, edits->updates->slot, chunk, row);
		barrier->effect.changed += changed;
	}
}

static void
remove_rows(Barrier *barrier, Chunk *chunk)
{
	int kept = 0;

	for (int row = 0; row < chunk->nrows; row++)
	{
		current_place.row = chunk_row_number(chunk, row);
		if (!rowset_has(barrier->edits.removed, current_place.row))
			chunk_copy_row(chunk, kept++, chunk, row);
		else if (barrier->mover != NULL)
			mover_put(barrier->mover, chunk_values(chunk, row), chunk_nulls(chunk, row));
	}
	barrier->effect.vanished += chunk->nrows - kept;
	chunk->nrows = kept;
}

static void
edit_chunk(Editor *editor, Chunk *chunk)
{
	Barrier *barrier = (Barrier *) editor;
	PlannedRule *planned = barrier->planned;
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);

	place_enter("rule", planned->step->name);
	observer_chunk_begin(planned->observer, chunk);
	deadline_start(&planned->deadline);
	if (barrier->edits.updates != NULL)
		update_rows(barrier, chunk);
	if (barrier->edits.removed != NULL)
		remove_rows(barrier, chunk);
	deadline_stop(&planned->deadline);
	MemoryContextSwitchTo(caller);
	observer_chunk_end(planned->observer, chunk);
	place_leave();
}

static void
finish(Editor *editor)
{
	const Barrier *barrier = (Barrier *) editor;
	PlannedRule *planned = barrier->planned;

	place_enter("rule", planned->step->name);
	deadline_start(&planned->deadline);
	if (barrier->mover != NULL)
		mover_finish(barrier->mover);
	deadline_stop(&planned->deadline);
	spool_free(barrier->edits.updates);
	plan_account(planned, barrier->effect, barrier->counts);
	place_leave();
}

Editor *
barrier_editor(PlannedRule *planned, Stage *stage, Counts *counts, Edits edits)
{
	Barrier *barrier = palloc(sizeof(Barrier));

	*barrier =
		(Barrier){{edit_chunk, finish}, .planned = planned, .counts = counts, .edits = edits};
	if (edits.updates != NULL)
	{
		spool_rewind(edits.updates);
		spool_next(edits.updates);
	}
	if (planned->rule->type == RULE_MOVE)
		barrier->mover = mover_create(stage, planned->rule, stage->columns);
	return &barrier->editor;
}

/* Gives a row the new values of one row of a view. The argument lists the columns. */
static bool
update_from_view(const Edits *edits, const TupleTableSlot *update, Chunk *chunk, int row)
{
	const List *written = edits->arg;
	bool changed = false;

	for (int i = 0; i < list_length(written); i++)
		changed |=
			editor_set(chunk, row, list_nth_int(written, i),
		               (NullableDatum){update->tts_values[i + 1], update->tts_isnull[i + 1]});
	return changed;
}

/* The numbers in a spool that a row can have. */
static RowSet *
named_rows(Spool *named, int64 last_row)
{
	RowSet *rows = rowset_create();
	const TupleTableSlot *row;

	while ((row = spool_next(named)) != NULL)
		if (!row->tts_isnull[0] && DatumGetInt64(row->tts_values[0]) > 0 &&
		    DatumGetInt64(row->tts_values[0]) <= last_row)
			rowset_add(rows, DatumGetInt64(row->tts_values[0]));
	spool_free(named);
	return rows;
}

Editor *
barrier_read(PlannedRule *planned, Stage *stage, Counts *counts)
{
	const Rule *rule = planned->rule;
	SavedUserContext saved_user = user_context_enter_path(rule->search_path);
	const RuleShape *shape;
	Spool *named;
	Editor *editor;

	Assert(planned->is_merged);
	place_enter("rule", planned->step->name);
	progress_step(0, "rule %s", planned->step->name);
	deadline_start(&planned->deadline);
	stage_analyze(stage);
	shape = rule_shape(rule);
	named = view_rows_read(rule, shape);
	editor = barrier_editor(planned, stage, counts,
	                        rule->type == RULE_UPDATE
	                            ? (Edits){named, update_from_view, shape->written, NULL}
	                            : (Edits){.removed = named_rows(named, stage->last_row)});
	deadline_stop(&planned->deadline);
	place_leave();
	user_context_leave(saved_user);
	return editor;
}
