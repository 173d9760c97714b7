/*
 * The rows' way from the source to the sink: passes over chunks, with barriers between them. Each
 * pass fills the stage table anew. See src/pipeline/README.md.
 */
#include "postgres.h"

#include "optimizer/paths.h"

#include "correction/cross_row_values.h"
#include "correction/reprocess.h"
#include "correction/standing.h"
#include "exec/chunk_store.h"
#include "ledger/place.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/snapshot.h"
#include "pg/text.h"
#include "pipeline/barrier.h"
#include "pipeline/capture/capture.h"
#include "pipeline/capture/instalment.h"
#include "pipeline/keys/record.h"
#include "pipeline/pass.h"
#include "pipeline/pushed_rows.h"
#include "pipeline/reading.h"
#include "pipeline/set_aside.h"
#include "pipeline/sink.h"
#include "report/evidence/evidence.h"
#include "report/evidence/replay.h"
#include "run/evidence.h"
#include "run/flow.h"

typedef struct Flow
{
	Input *input;
	Sink sink;
	Corrections *corrections; /* NULL if none stand */
	Feed *feed;               /* for the next pass; NULL if the rows are in the stage table alone */
	List *set_aside;          /* of Spool: for each pass, the rows that its rules rejected */
	bool is_in_last_pass;
} Flow;

/* Hands on a chunk that has been transformed. A fixed malformed record was never read as a row. */
static void
send_chunk(Flow *flow, const RowForms *rows, bool is_pushed)
{
	Input *input = flow->input;
	const Chunk *read = rows->read != NULL && rows->read->nrows > 0 ? rows->read : NULL;

	if (read != NULL)
	{
		input->result.evidence->checksum += rows->hashes.checksums.in_order;
		input->result.digest += rows->hashes.checksums.in_any_order;
		totals_read(input, read);
	}
	if (is_pushed && rows->staged->nrows > 0)
	{
		sink_send(&flow->sink, input->is_of_rejects ? NULL : read, rows->staged);
		capture_routed(input->state.capture, read, rows->pushed);
	}
	if (read != NULL)
		key_record_read(input->state.keys, read);
	if (read != NULL && input->state.capture != NULL)
		capture_read(input->state.capture, read, rows->hashes.digests);
	if (read != NULL && is_pushed)
		instalment_write(input);
}

static Feed *
feed_of_store(const Input *input, ChunkStore *store, Editor *editor)
{
	Feed *feed = feed_of_pass(chunk_store_stream(store), input->stage->columns, editor);

	feed->expected_bytes = chunk_store_bytes(store);
	return feed;
}

/* Takes the rows out of the stage table, if that is the only place that has them. */
static void
require_feed(Flow *flow)
{
	const Stage *stage = flow->input->stage;
	ChunkStore *store;

	if (flow->feed != NULL)
		return;
	store = chunk_store_create(CurrentResourceOwner);
	chunk_store_drain(store, stage_rows(stage), stage->columns);
	flow->feed = feed_of_store(flow->input, store, NULL);
}

/* Takes the rows that rules have rejected out of a chunk, unless the push is next. */
static void
set_rejected_aside(Flow *flow, Chunk *staged, Spool **aside)
{
	const RowErrors *errors = flow->input->plan->errors;

	if (errors == NULL || errors->rows->count == 0 || flow->is_in_last_pass)
		return;
	if (*aside == NULL)
	{
		*aside = spool_create("winnow_aside", staged->desc);
		flow->set_aside = lappend(flow->set_aside, *aside);
	}
	if (rows_set_aside(staged, errors->rows, *aside))
		staged->formed_width = 0;
}

/*
 * Runs a pass, which fills the stage table and perhaps a store. With a view, it ends in the push.
 */
static void
run_pass(Flow *flow, const List *rules, RowView *view, const PlannedRule *next, ChunkStore *store)
{
	Input *input = flow->input;
	const Replay *replay = input->context->replay;
	PassPlan plan = {
		.transform = {input->stage, rules, view, input->push, next ? next->unread : NULL,
	                  input->plan->errors, capture_digester(input->state.capture)},
		.batch_id = input->record.batch_id,
		.nworkers = flow->is_in_last_pass && flow->set_aside != NIL ? 0 : input->max_workers,
		.only = replay ? replay->row : 0};
	RowForms rows = {.staged = chunk_create(input->stage->columns),
	                 .pushed = flow->sink.pushed,
	                 .typed = flow->sink.typed};
	/* After a trace's last pass, only a target rule could read the stage. */
	bool is_staged = replay == NULL || view == NULL || replay->sequel.rules != NIL;
	Spool *aside = NULL;
	Writer *writer;
	Pass *pass;
	int nworkers;

	require_feed(flow);
	stage_clear(input->stage);
	snapshot_refresh();
	writer = stage_writer(input->stage);
	pass = pass_begin(&plan, flow->feed, &rows, input->state.fates.sink);
	for (bool is_pushed; pass_next(pass, &is_pushed);)
	{
		place_enter("rule", "push");
		set_rejected_aside(flow, rows.staged, &aside);
		if (is_staged)
			writer_put_chunk(writer, rows.staged);
		if (store != NULL)
			chunk_store_put(store, rows.staged);
		send_chunk(flow, &rows, is_pushed);
	}
	if (view != NULL)
		sink_end_stream(&flow->sink);
	writer_close(writer);
	nworkers = pass_end(pass, &input->record.counts);
	input->record.workers = Max(input->record.workers, nworkers);
	chunk_free(rows.staged);
	flow->feed = NULL;
}

/* A dry run puts its stage back after the rollback. A large one is copied as it is written. */
static ChunkStore *
begin_stage_copy(Input *input)
{
	const InputContext *context = input->context;
	MemoryContext caller;

	if (!context->run.dry_run || context->replay != NULL ||
	    input->reader->shared_bytes < (double) min_parallel_table_scan_size * BLCKSZ)
		return NULL;
	caller = MemoryContextSwitchTo(context->memory);
	input->result.stage_copy = chunk_store_create(context->keeper);
	MemoryContextSwitchTo(caller);
	return input->result.stage_copy;
}

/* Takes the rows through a pass, unless they are in the stage table and it has nothing to do. */
static void
run_to_stage(Flow *flow, const List *rules, RowView *view)
{
	if (rules != NIL || view != NULL || flow->feed != NULL)
		run_pass(flow, rules, view, NULL, view ? begin_stage_copy(flow->input) : NULL);
}

/* Runs a barrier row by row, from one store to another, so that the stage table stands still. */
static void
run_alone(Flow *flow, PlannedRule *barrier, ChunkStore *rows_before)
{
	Input *input = flow->input;
	PassPlan plan = {
		.transform = {input->stage, list_make1(barrier), .errors = input->plan->errors}};
	RowForms rows = {.staged = chunk_create(input->stage->columns)};
	ChunkStore *store = chunk_store_create(CurrentResourceOwner);
	Spool *aside = NULL;
	Pass *pass;

	audits_before_rule(input, barrier, input->stage);
	barrier->local = barrier->alone;
	pass =
		pass_begin(&plan, feed_of_store(input, rows_before, NULL), &rows, input->state.fates.sink);
	for (bool is_pushed; pass_next(pass, &is_pushed);)
	{
		set_rejected_aside(flow, rows.staged, &aside);
		chunk_store_put(store, rows.staged);
	}
	pass_end(pass, &input->record.counts);
	barrier->local = NULL;
	chunk_free(rows.staged);
	flow->feed = feed_of_store(input, store, NULL);
	if (input->plan->audits == NIL)
		return;
	run_to_stage(flow, NIL, NULL);
	audits_after_rule(input, barrier, input->stage);
}

/* Takes the rows through some row-local rules, and then through a barrier. */
static void
run_to_barrier(Flow *flow, const List *rules, PlannedRule *barrier)
{
	Input *input = flow->input;
	bool is_recalled = barrier->is_cross_row && input->is_of_rejects;
	ChunkStore *store;

	if (!is_recalled && !barrier->is_merged && barrier->alone == NULL)
	{
		run_to_stage(flow, rules, NULL);
		evidence_run_barrier(input, barrier, input->stage);
		return;
	}
	store = chunk_store_create(CurrentResourceOwner);
	run_pass(flow, rules, NULL, barrier, store);
	if (barrier->alone != NULL)
		run_alone(flow, barrier, store);
	else
		flow->feed =
			feed_of_store(input, store,
		                  is_recalled ? cross_row_values_editor(input, barrier)
		                              : barrier_read(barrier, input->stage, &input->record.counts));
}

/* Pushes the stage table's rows one by one, where an error may have to reject one. */
static Spool *
spool_guarded_push(const Input *input, Chunk *chunk)
{
	Spool *pushed = spool_create("winnow_pushed", input->binding->fields);
	RowStream *rows;

	input->plan->errors->sink = input->state.fates.sink;
	rows = guarded_push_stream(input->push->guarded, input->plan->guarded_view, input->plan->errors,
	                           NULL);
	while (rows->next(rows, chunk))
		spool_put_chunk(pushed, chunk);
	rows->close(rows);
	return pushed;
}

/*
 * Checks rows that SQL has pushed, and sends them on. All that follows needs their numbers to rise.
 */
static void
send_pushed(Flow *flow)
{
	const Input *input = flow->input;
	const Chunk *pushed = flow->sink.pushed;
	int64 last = flow->sink.last_row;

	place_enter("rule", "push");
	for (int row = 0; row < pushed->nrows; last = chunk_row_number(pushed, row++))
		if (chunk_nulls(pushed, row)[pushed->width - 1] || chunk_row_number(pushed, row) <= last ||
		    chunk_row_number(pushed, row) > input->stage->last_row)
			ereport(
				ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg(
					"the push view must return each row of the stage table once, with its _row"));
	push_check(input->push, pushed, flow->sink.typed, input->state.fates.sink);
	sink_send(&flow->sink, NULL, NULL);
}

/* Reads the push view through SQL, once the stage table is final. */
static void
push_from_stage(Flow *flow)
{
	Input *input = flow->input;
	bool fixes_added = flow->corrections != NULL && flow->corrections->added_fixes != NULL;
	RowStream *rows;

	snapshot_refresh();
	place_enter("rule", "push");
	if (input->plan->guarded_view != NULL)
		input->state.pushed = spool_guarded_push(input, flow->sink.pushed);
	else if (input->plan->push_view == NULL || !input->stage->in_order || fixes_added)
	{
		stage_analyze(input->stage);
		input->state.pushed = input_spool_pushed(input);
	}
	if (fixes_added)
		corrections_fix_added(flow->corrections);
	rows = input_pushed_rows(input, NULL);
	for (; rows->next(rows, flow->sink.pushed); place_enter("rule", "push"))
		send_pushed(flow);
	sink_end_stream(&flow->sink);
	rows->close(rows);
	place_leave();
}

/* Workers would not know which rows were set aside, so the leader then runs this pass itself. */
static void
begin_last_pass(Flow *flow)
{
	flow->is_in_last_pass = true;
	if (flow->set_aside == NIL)
		return;
	require_feed(flow);
	flow->feed = feed_with_set_aside(flow->feed, flow->input->stage->columns, flow->set_aside);
}

/* Takes the rows through the last row-local rules, and through the push. */
static void
run_to_sink(Flow *flow, const List *rules)
{
	Input *input = flow->input;
	bool corrects_added = flow->corrections != NULL && flow->corrections->has_added;
	RowView *view = corrects_added ? NULL : input->plan->push_view;

	begin_last_pass(flow);
	run_to_stage(flow, rules, view);
	if (corrects_added)
	{
		observer_stage_begin(input->result.evidence->corrections, input->stage);
		corrections_drop_added(flow->corrections);
		observer_stage_end(input->result.evidence->corrections, input->stage);
	}
	if (view == NULL)
		push_from_stage(flow);
}

/* In reprocessing, checks the rejects that a rule had added. */
static void
push_added(Flow *flow)
{
	Spool *added = reprocess_push_added(flow->input);

	if (added == NULL)
		return;
	for (RowStream *rows = spool_stream(added); rows->next(rows, flow->sink.pushed);)
	{
		totals_read_pushed(flow->input, flow->sink.pushed);
		send_pushed(flow);
	}
	spool_free(added);
}

/* Opens the source, and takes its rows as far as the last barrier. Returns the rules after that. */
static List *
run_barriers(Flow *flow)
{
	Input *input = flow->input;
	RowStream *rows;
	List *rules = NIL;
	ListCell *cell;

	flow->corrections = corrections_begin(input);
	rows = reading_open(input, input->context->replay ? replay_read : NULL);
	flow->feed = flow->corrections ? corrections_feed(flow->corrections, rows)
	                               : feed_of_source(rows, input->stage->columns);
	flow->feed->expected_bytes = input->reader->shared_bytes;
	foreach (cell, input->plan->rules)
	{
		PlannedRule *planned = lfirst(cell);

		if (planned->local != NULL)
			rules = lappend(rules, planned);
		else
		{
			run_to_barrier(flow, rules, planned);
			rules = NIL;
		}
	}
	return rules;
}

void
input_flow(Input *input)
{
	Flow flow = {.input = input, .sink = sink_open(input, evidence_pushed)};

	run_to_sink(&flow, run_barriers(&flow));
	if (input->is_of_rejects)
		push_added(&flow);
	chunk_free(flow.sink.typed);
	chunk_free(flow.sink.pushed);
}

void
input_flow_to_stage(Input *input)
{
	Flow flow = {.input = input};
	const List *rules = run_barriers(&flow);

	begin_last_pass(&flow);
	run_to_stage(&flow, rules, NULL);
}
