/* The end of the rows' way: they are judged, and streamed into the target or spooled. */
#include "postgres.h"

#include "ledger/place.h"
#include "run/pass/outlet.h"
#include "run/pass/recall.h"
#include "run/pass/unmapped.h"
#include "run/evidence/evidence.h"

/* A file's usual line. */
#define LINE_BYTES 100

/* Opens the outlet. */
Outlet
outlet_open(Input *input)
{
	return (Outlet){input, CreateStandaloneExprContext(), chunk_create(input->binding->fields),
	                chunk_create(input->checks->typed), 0};
}

/* Has any of a unit's inputs so far a procedure that a user wrote? */
static bool
has_own_procedures(const Unit *unit)
{
	ListCell *cell;

	foreach (cell, unit->inputs)
		if (((const Input *) lfirst(cell))->plan->has_own_procedures)
			return true;
	return false;
}

/*
 * Streams the rows if all that could hold one back later is its key, and nothing needs them again.
 * A surprise from the table means doing the unit over, so it must have done nothing that lasts.
 */
static bool
may_stream(const Input *input, const Chunk *first)
{
	const Unit *unit = input->unit;
	const Intake *intake = input->intake;
	Inflow inflow = {first, input->expected_rows,
	                 intake->is_origin ? input->expected_rows : intake->shared_bytes / LINE_BYTES};

	return !unit->must_spool && !has_own_procedures(unit) && !unit->run->options.reprocess &&
	       unit->run->options.continue_on_error && unit->target->max_rejects == NULL &&
	       input->load.loaded == NULL && judge_why_not_local(input->judge) == NULL &&
	       load_can_stream(input->binding) && set_checks_begin_sifting(input->checks, &inflow);
}

/* Says of each typed row whether it must wait for the set checks. */
static void
sift(const Input *input, const Chunk *typed, bool *waits)
{
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);

	if (input->load.stream != NULL)
		set_checks_sift(input->checks, typed, input->fates.rejected, waits);
	else
		memset(waits, true, typed->nrows);
	MemoryContextSwitchTo(caller);
}

/* Sends each typed row into the target, or to the spool, or nowhere if its fate is sealed. */
static void
send_on(Input *input, const Chunk *typed, const bool *waits)
{
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);

	input->unit->is_streaming = input->load.stream != NULL;
	for (int row = 0; row < typed->nrows; row++)
	{
		const Datum *values = chunk_values(typed, row);
		const bool *nulls = chunk_nulls(typed, row);
		bool rejected = rowset_has(input->fates.rejected, chunk_row_number(typed, row));

		if (waits[row])
		{
			rejects_note_waiting(input->rejects, chunk_row_number(typed, row));
			set_checks_note(input->checks, values, nulls);
			spool_put(input->typed, values, nulls);
		}
		else if (!rejected)
			load_stream_put(&input->load, typed, row);
	}
	input->unit->is_streaming = false;
	MemoryContextSwitchTo(caller);
}

/* Judges the pushed rows. */
static void
judge_pushed(const Outlet *outlet)
{
	const Input *input = outlet->input;

	place_enter("rule", "push");
	judge_chunk(input->judge, outlet->pushed, outlet->typed,
	            unmapped_judge(input->value_maps, outlet->pushed, input->fates.sink));
}

/* Pushes and judges some stage rows. */
void
outlet_push(Outlet *outlet, const Chunk *staged)
{
	place_enter("rule", "push");
	push_rows(outlet->input->plan->push_view, outlet->context, staged, outlet->pushed);
	judge_pushed(outlet);
}

/* Takes the judged rows. */
void
outlet_send(Outlet *outlet, const Chunk *as_read, const Chunk *staged)
{
	Input *input = outlet->input;
	const Chunk *pushed = outlet->pushed;
	Sifted rows = {as_read, staged, pushed, outlet->typed, {0}};

	place_enter("rule", "push");
	if (outlet->last_row == 0 && may_stream(input, outlet->typed))
		load_stream_begin(&input->load);
	outlet->last_row = chunk_row_number(pushed, pushed->nrows - 1);
	recall_pushed(input->recall, pushed, as_read);
	sift(input, outlet->typed, rows.waits);
	evidence_pushed(input, &rows);
	send_on(input, outlet->typed, rows.waits);
	place_leave();
}

/* Judges and takes rows that SQL has pushed. All that follows counts on their numbers rising. */
void
outlet_take(Outlet *outlet)
{
	const Chunk *pushed = outlet->pushed;
	int64 last = outlet->last_row;

	place_enter("rule", "push");
	for (int row = 0; row < pushed->nrows; last = chunk_row_number(pushed, row++))
		if (chunk_nulls(pushed, row)[pushed->width - 1] || chunk_row_number(pushed, row) <= last ||
		    chunk_row_number(pushed, row) > outlet->input->bench->last_row)
			ereport(
				ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg(
					"the push view must return each row of the stage table once, with its _row"));
	judge_pushed(outlet);
	outlet_send(outlet, NULL, NULL);
}

/* Writes the last streamed rows. */
void
outlet_end_stream(Outlet *outlet)
{
	Input *input = outlet->input;

	if (input->load.stream == NULL)
		return;
	place_enter("rule", "push");
	set_checks_end_sifting(input->checks);
	input->unit->is_streaming = true;
	load_stream_end(&input->load);
	input->unit->is_streaming = false;
	place_leave();
}
