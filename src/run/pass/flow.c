/*
 * The rows' way from the intake to the judge: passes in memory, with barriers in SQL between them.
 */
#include "postgres.h"

#include "ledger/place.h"
#include "ledger/progress.h"
#include "pg/census.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "run/pass/ahead.h"
#include "run/pass/early.h"
#include "run/pass/outlet.h"
#include "run/pass/recall.h"
#include "run/correction/remembered.h"
#include "run/correction/reprocess.h"
#include "run/evidence/evidence.h"
#include "run/evidence/replay.h"

/* Some neighbouring row-local rules, and the rows that go through them. */
typedef struct Pass
{
	RowStream *rows;
	bool is_reading; /* they come from the intake, as it gave them */
	const List *rules;
	Outlet *outlet; /* if the push is part of the pass */
	Ahead *ahead;   /* if a partner reads the rows, and applies the first rules */
} Pass;

/* Notes a chunk of rows that were just read. */
static void
note_read(Input *input, const Chunk *chunk, Checksums checksums)
{
	progress_add(chunk->nrows);
	input->evidence->checksum += checksums.in_order;
	input->digest += checksums.in_any_order;
	input->record.counts.read += chunk->nrows;
	evidence_read(input, chunk);
	input->bench->last_row = chunk_row_number(chunk, chunk->nrows - 1);
	input->rejects->last_read = input->bench->last_row;
	if (input->again == NULL)
		spool_put_chunk(input->rejects->as_read, chunk);
}

/* Takes a chunk through a rule of the pass. */
static void
apply_rule(const Input *input, PlannedRule *planned, Chunk *chunk, bool is_wanted)
{
	Observer *observer = is_wanted ? planned->observer : NULL;

	place_enter("rule", planned->step->name);
	if (observer != NULL)
		observer_chunk_begin(observer, chunk);
	deadline_start(&planned->deadline);
	row_rule_apply(planned->local, input->bench, chunk);
	deadline_stop(&planned->deadline);
	if (observer != NULL)
		observer_chunk_end(observer, chunk);
}

/* Ends a rule of the pass. */
static void
finish_rule(Input *input, PlannedRule *planned)
{
	place_enter("rule", planned->step->name);
	deadline_start(&planned->deadline);
	row_rule_finish(planned->local);
	deadline_stop(&planned->deadline);
	plan_account(planned, planned->local->effect, &input->record.counts);
}

/* Takes a chunk through the rules that are left, into the stage table and perhaps the outlet. */
static void
pass_chunk(Input *input, const Pass *pass, Writer *stage, Chunk *chunk, const Chunk *as_read)
{
	const Replay *replay = input->unit->replay;
	bool is_wanted = replay == NULL || replay_wants(replay, chunk);
	ListCell *cell;

	for_each_from (cell, pass->rules, pass->ahead ? pass->ahead->nrules : 0)
		apply_rule(input, lfirst(cell), chunk, is_wanted);
	place_enter("rule", "push");
	/* After a replay's last pass, only a target rule could read the stage. */
	if (replay == NULL || pass->outlet == NULL || replay->sequel.rules != NIL)
		writer_put_chunk(stage, chunk);
	if (pass->outlet == NULL || chunk->nrows == 0 || !is_wanted)
		return;
	if (pass->ahead == NULL || !pass->ahead->is_judged)
		outlet_push(pass->outlet, chunk);
	outlet_send(pass->outlet,
	            pass->is_reading && !input->unit->run->options.reprocess ? as_read : NULL, chunk);
}

/* Runs a pass, which fills the emptied stage table. */
static void
run_pass(Input *input, const Pass *pass)
{
	Chunk *chunk = chunk_create(input->bench->columns);
	Chunk *as_read = pass->ahead ? pass->ahead->as_read : chunk_create(chunk->desc);
	Writer *stage = workbench_writer(input->bench);
	ListCell *cell;

	for (; pass->rows->next(pass->rows, chunk); place_leave())
	{
		if (pass->is_reading && pass->ahead == NULL)
			chunk_share(as_read, chunk);
		if (pass->is_reading)
			note_read(input, as_read,
			          pass->ahead ? pass->ahead->checksums : checksum_chunk(as_read));
		pass_chunk(input, pass, stage, chunk, as_read);
		if (!pass->is_reading || pass->outlet == NULL || input->again == NULL)
			continue;
		recall_read(input->recall, as_read);
		early_write_rejects(input);
	}
	if (pass->outlet != NULL)
		outlet_end_stream(pass->outlet);
	pass->rows->close(pass->rows);
	writer_close(stage);
	chunk_free(as_read);
	chunk_free(chunk);
	foreach (cell, pass->rules)
		finish_rule(input, lfirst(cell));
	place_leave();
}

/*
 * Reads a whole delivery, as its standing corrections need, and gives its rows with them applied.
 */
static RowStream *
read_corrected(Input *input, RowStream *rows, Remembered *remembered)
{
	Chunk *chunk = chunk_create(input->bench->columns);

	while (rows->next(rows, chunk))
		note_read(input, chunk, checksum_chunk(chunk));
	rows->close(rows);
	chunk_free(chunk);
	return remembered_rows(remembered);
}

/* Gives up the second reading, so that all the rows as read are kept instead. */
static void
forgo_again(Input *input)
{
	if (input->again != NULL)
		input->again->close(input->again);
	input->again = NULL;
}

/* The rows of the source's last input. A file is likely to have about as many. */
static double
rows_last_read(const Input *input)
{
	SqlResult *last =
		store_run("SELECT rows_read FROM winnow._input WHERE target = $1 AND source = $2 "
	              "ORDER BY input_id DESC LIMIT 1",
	              ARGS(arg_text(input->record.target), arg_text(input->source->name)));

	return last->nrows > 0 ? (double) sql_int(last, 0, "rows_read") : 0;
}

/* Opens the intake, or has a partner do so. */
static void
open_intake(Input *input, Pass *pass, bool may_read_ahead)
{
	Intake *intake = input->intake;

	intake->again = NULL;
	pass->rows = intake->open(intake, &input->record, input->rejects);
	input->again = intake->again;
	input->expected_rows = intake->is_origin ? intake->expected_rows : rows_last_read(input);
	progress_step(input->expected_rows, "reading %s", input->source->scope);
	pass->ahead = may_read_ahead ? ahead_start(input, pass->rules, pass->outlet) : NULL;
	if (pass->ahead == NULL)
		return;
	pass->rows->close(pass->rows);
	forgo_again(input);
	pass->rows = &pass->ahead->rows;
	input->again = &pass->ahead->again;
}

/* Might the target's trigger truncate the origin? No snapshot but a partner's would still see its
 * rows. */
static bool
origin_may_go(const Input *input)
{
	return input->intake->is_origin && table_has_reactions(input->binding->relid);
}

/* The first pass, which reads the intake. It may reject records that it cannot make rows of. */
static void
run_first_pass(Input *input, Remembered *remembered, const List *rules, Outlet *outlet)
{
	Workbench *bench = input->bench;
	Pass pass = {.is_reading = remembered == NULL, .rules = rules, .outlet = outlet};
	/* Corrections need all the rows at hand, and a procedure might empty the origin. */
	bool keeps_all = remembered != NULL || input->plan->has_own_procedures;

	open_intake(input, &pass, !keeps_all);
	workbench_clear(bench);
	if (keeps_all || (pass.ahead == NULL && origin_may_go(input)))
		forgo_again(input);
	if (remembered != NULL)
		pass.rows = read_corrected(input, pass.rows, remembered);
	run_pass(input, &pass);
	input->digest_is_whole = input->intake->is_origin;
	for (int64 row = bench->last_row; (row = rowset_next(input->fates.rejected, row)) > 0;)
		bench->last_row = row;
	input->rejects->last_read = bench->last_row;
}

/* A later pass, which reads the stage table as a barrier left it. */
static void
run_later_pass(Input *input, const List *rules, Outlet *outlet)
{
	Spool *copy = workbench_copy(input->bench, CurrentResourceOwner);

	workbench_clear(input->bench);
	run_pass(input, &(Pass){.rows = spool_stream(copy), .rules = rules, .outlet = outlet});
	spool_free(copy);
}

/* The query of the push view's rows. */
static char *
push_query(const Input *input, const char *order)
{
	return psprintf("SELECT %s FROM %s%s", identifiers_join(desc_names(input->binding->fields)),
	                input->source->shard_push ? input->source->shard_push
	                                          : source_push_view(input->source),
	                order);
}

/*
 * The push view's rows by number, once the stage table is final; given a set, at least those in it.
 */
RowStream *
input_pushed_rows(const Input *input, const RowSet *only)
{
	return input->pushed ? spool_stream(input->pushed) : query_stream(push_query(input, ""), only);
}

/* Reads the push view through SQL, and judges its rows. */
static void
push_from_stage(Outlet *outlet, Remembered *remembered)
{
	Input *input = outlet->input;
	bool fixes_added = remembered != NULL && remembered->added_fixes != NULL;
	RowStream *rows;

	place_enter("rule", "push");
	if (input->plan->push_view == NULL || !input->bench->in_order || fixes_added)
	{
		workbench_analyze(input->bench);
		input->pushed = sql_spool("winnow_pushed", push_query(input, " ORDER BY _row"), NIL);
	}
	if (fixes_added)
		remembered_fix_added(remembered);
	rows = input_pushed_rows(input, NULL);
	for (; rows->next(rows, outlet->pushed); place_enter("rule", "push"))
		outlet_take(outlet);
	outlet_end_stream(outlet);
	rows->close(rows);
	place_leave();
}

/* In reprocessing, judges the rejects that a rule had added. */
static void
push_added(Outlet *outlet)
{
	Spool *added = reprocess_push_added(outlet->input);

	if (added == NULL)
		return;
	for (RowStream *rows = spool_stream(added); rows->next(rows, outlet->pushed);)
	{
		totals_read_pushed(outlet->input, outlet->pushed);
		outlet_take(outlet);
	}
	spool_free(added);
}

/* Takes the input's rows through its rules to the judge. */
void
input_flow(Input *input)
{
	const List *rules = input->plan->rules;
	Outlet outlet = outlet_open(input);
	Remembered *remembered = remembered_begin(input);
	bool drops_added = remembered != NULL && remembered->has_added;
	bool pushed = false;

	for (int next = 0; next <= list_length(rules); next++)
	{
		bool is_first = next == 0;
		List *pass = NIL;

		while (next < list_length(rules) && ((PlannedRule *) list_nth(rules, next))->local != NULL)
			pass = lappend(pass, list_nth(rules, next++));
		pushed = next == list_length(rules) && input->plan->push_view != NULL &&
		         (is_first || pass != NIL) && !drops_added;
		if (is_first)
			run_first_pass(input, remembered, pass, pushed ? &outlet : NULL);
		else if (pass != NIL)
			run_later_pass(input, pass, pushed ? &outlet : NULL);
		if (next < list_length(rules))
			evidence_run_barrier(input, list_nth(rules, next), input->bench);
	}
	if (drops_added)
	{
		observer_stage_begin(input->evidence->corrections, input->bench);
		remembered_drop_added(remembered);
		observer_stage_end(input->evidence->corrections, input->bench);
	}
	if (!pushed)
		push_from_stage(&outlet, remembered);
	if (input->unit->run->options.reprocess)
		push_added(&outlet);
	chunk_free(outlet.typed);
	chunk_free(outlet.pushed);
}
