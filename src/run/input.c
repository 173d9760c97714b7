/* One input: read, taken through its rules, checked, loaded and accounted for. */
#include "postgres.h"

#include "access/xact.h"
#include "optimizer/cost.h"

#include "catalog/stage.h"
#include "catalog/stage_spread.h"
#include "cluster/cluster.h"
#include "correction/reprocess.h"
#include "ledger/progress.h"
#include "pg/table.h"
#include "pipeline/capture/capture.h"
#include "pipeline/handover/handover.h"
#include "pipeline/input.h"
#include "pipeline/keys/old_references.h"
#include "pipeline/layout_change.h"
#include "pipeline/loaded_fields.h"
#include "pipeline/marks.h"
#include "pipeline/strategy.h"
#include "pipeline/unused.h"
#include "report/evidence/evidence.h"
#include "rule/lineage.h"
#include "run/evidence.h"
#include "run/flow.h"
#include "run/input.h"
#include "run/input_load.h"
#include "run/waiter.h"
#include "run/whole_delivery.h"
#include "source/watermark.h"
#include "value/try_cast.h"

/* An input, and whether its unit has more. */
typedef struct Turn
{
	Input *input;
	bool inputs_remain;
} Turn;

/* Adds an input to a unit, as the one that it is working on. */
Input *
input_create(InputContext *context, const Source *source, SourceReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(context->memory);
	Input *input = palloc0(sizeof(Input));

	input->context = context;
	input->reader = reader;
	input->result.evidence = palloc0(sizeof(Evidence));
	input->source = source;
	input->is_of_rejects = reader != NULL && context->run.reprocess;
	input->record.target = context->target->name;
	input->record.source = source ? source->name : "";
	input->record.batch_id = reader ? reader->batch_id : 0;
	context->inputs = lappend(context->inputs, input);
	context->state.current = input;
	MemoryContextSwitchTo(caller);
	return input;
}

/* Refuses to read an origin again where nothing could tell its rows from those already loaded. */
static void
require_safe_rerun(const Input *input)
{
	const Target *target = input->context->target;

	if (!input->reader->is_origin || input->reader->has_new_rows || target->mode != MODE_INSERT ||
	    input->binding->key != NIL || input->context->run.reprocess ||
	    source_is_shard(input->source) || input->source->watermark != NULL)
		return;
	if (store_run("SELECT FROM winnow._source WHERE target = $1 AND name = $2 AND has_loaded",
	              ARGS(arg_text(target->name), arg_text(input->source->name)))
	            ->nrows > 0 &&
	    !table_is_empty(input->binding->relid))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"source \"%s\" has been loaded already, and there is no key to match its rows on",
				input->source->scope),
			errhint("Give the target a key, or choose the mode append or replace."));
	store_run("UPDATE winnow._source SET has_loaded = true WHERE target = $1 AND name = $2",
	          ARGS(arg_text(target->name), arg_text(input->source->name)));
}

/* Compiles the rules and the checks from the objects as they are now, under lock. */
static void
compile(Input *input)
{
	const InputContext *context = input->context;
	const Source *source = input->source;
	const List *rules = rules_get(context->target, source);

	if (source->origin != NULL)
		stage_follow_origin(source);
	input->stage = stage_for_source(source, ExclusiveLock);
	input->stage->rereads =
		input->reader->is_origin && !input->reader->has_new_rows && source_reads_again(source);
	input->stage->is_rehearsal = context->state.target_stage->is_rehearsal;
	input->stage->is_rest = context->state.target_stage->is_rest = context->run.reprocess;
	input->plan = plan_rules(input->stage, rules, rules_to_skip(context, rules), context->memory);
	input->push = push_create(input->plan, input->stage, context->run.skip_rules, RowExclusiveLock,
	                          context->memory);
	input->binding = input->push->binding;
	input->state.typed = spool_create("winnow_rows", input->push->checks->typed);
	evidence_begin(input, input->stage, input->plan);
}

/* Has an earlier input of the unit run a user's procedure? That may have changed any definition. */
static bool
follows_procedure(const Input *input)
{
	ListCell *cell;

	foreach (cell, input->context->inputs)
		if (lfirst(cell) != input && ((const Input *) lfirst(cell))->plan->has_own_procedures)
			return true;
	return false;
}

/*
 * How many workers an input may have. They see only what is committed, and the predicate locks of a
 * serializable transaction would not cover what they read.
 */
static int
workers_allowed(const Input *input)
{
	return input->context->state.is_pristine && !follows_procedure(input) &&
	               !IsolationIsSerializable()
	           ? max_parallel_workers_per_gather
	           : 0;
}

/* Starts the input's record, in memory that outlasts the unit's try. */
static void
begin_record(Input *input)
{
	MemoryContext caller = MemoryContextSwitchTo(input->context->memory);

	input->record.steps = input->plan->steps;
	input->record.checks = validator_check_count(input->push->validator);
	input->record.columns = CreateTupleDescCopy(input->stage->columns);
	input->record.fields = CreateTupleDescCopy(input->binding->fields);
	input->result.rejects = rejects_create(input->record.columns, input->context->keeper);
	MemoryContextSwitchTo(caller);
	input->state.fates = (Fates){&input->result.rejects->sink, input->result.rejects->rejected,
	                             rowset_create(), rowset_create()};
}

/* Settles how the rows will go, and records that. */
static void
choose_strategy(Input *input)
{
	input->max_workers = workers_allowed(input);
	input->record.strategy = MemoryContextStrdup(
		input->context->memory,
		strategies_describe(plan_strategies(input->plan, input->push, input->max_workers > 0)));
}

static void
hand_to_children(Input *input, const List *inputs)
{
	const SourceReader *reader = input->reader;
	Staged staged = {.stage = input->stage,
	                 .record = &input->record,
	                 .withheld = input->plan->errors ? input->plan->errors->rows : NULL,
	                 .carried = input->is_of_rejects ? input->result.rejects->carried : NULL,
	                 .is_whole = reader->is_origin && !reader->has_new_rows &&
	                             input->source->watermark == NULL};
	ListCell *cell;

	foreach (cell, inputs)
		if (staged.first == NULL &&
		    strcmp(((Input *) lfirst(cell))->record.source, input->record.source) == 0)
			staged.first = &((Input *) lfirst(cell))->record;
	hand_over(&staged);
}

static void
read_here(void *arg)
{
	Input *input = arg;

	choose_strategy(input);
	if (!input->is_of_rejects)
		lineage_begin(input->stage);
	if (input->is_of_rejects)
		input->state.whole = whole_delivery_read(input);
	input_load_begin(input);
	input->state.capture = capture_begin(input);
	input_flow(input);
	progress_step(0, "checking %s", input->source->scope);
	validator_finish(input->push->validator);
	if (!run_is_on_shard(input->context->run.record))
		marks_check(input);
}

static void
write_here(void *turn)
{
	input_load_finish(((Turn *) turn)->input, ((Turn *) turn)->inputs_remain);
}

static void
keep_lineage(Input *input)
{
	const Rejects *rejects = input->result.rejects;
	MemoryContext caller = MemoryContextSwitchTo(input->context->memory);

	input->result.lineage = lineage_of_rejects(input->stage, rejects->rejected, rejects->last_read,
	                                           input->context->keeper);
	MemoryContextSwitchTo(caller);
}

static void
end_here(void *arg)
{
	Input *input = arg;

	capture_end(input->state.capture);
	if (input->stage->lineage != NULL)
		keep_lineage(input);
	hand_to_children(input, input->context->inputs);
	if (input->is_of_rejects)
	{
		reprocess_settle(input);
		waiter_consider(input->context->waiter, input);
	}
	spool_free(input->state.pushed);
}

static void
log_layout_change(const Input *input)
{
	const ErrorData *change = layout_note(input->source, input->reader->layout);

	if (change != NULL)
		context_log(input->context, "notice",
		            &(LogPlace){.target = input->record.target,
		                        .source = input->record.source,
		                        .batch_id = input->record.batch_id},
		            change);
}

void
input_read(Input *input)
{
	double started = clock_seconds();

	input->on_shards = cluster_takes(input);
	compile(input);
	require_safe_rerun(input);
	loaded_fields_keep(input);
	old_references_refuse(input->push->checks, input->push->mappings);
	if (input->reader->is_origin && !input->is_of_rejects)
		input->reader->condition = watermark_advance(input->source, input->context->run.record->id);
	begin_record(input);
	input_notice_unused(input);
	if (input->on_shards)
		cluster_run(input);
	else
		try_cast_within(input->source->options, read_here, input);
	input->record.seconds = clock_seconds() - started;
}

void
input_write(Input *input, bool inputs_remain)
{
	double started = clock_seconds();

	if (!input->on_shards)
		try_cast_within(input->source->options, write_here, &(Turn){input, inputs_remain});
	input->record.seconds += clock_seconds() - started;
}

void
input_end(Input *input)
{
	double started = clock_seconds();
	Step *push;
	ListCell *cell;

	if (!input->on_shards)
		try_cast_within(input->source->options, end_here, input);
	evidence_end(input);
	log_layout_change(input);

	/* The push has the time that no rule took: reading, checking and writing. */
	push = input->plan->push.step;
	push->status = "succeeded";
	push->rows = input->record.counts.loaded;
	push->seconds = input->record.seconds += clock_seconds() - started;
	foreach (cell, input->record.steps)
		if (lfirst(cell) != push)
			push->seconds -= ((Step *) lfirst(cell))->seconds;
	push->seconds = Max(push->seconds, 0); /* workers' rules ran at the same time */
}

/* Takes the rows through the rules and the validator. */
static void
flow_to_validator(void *input)
{
	input_flow(input);
	validator_finish(((Input *) input)->push->validator);
}

/* Takes an input as far as the validator, for a replay. The caller rolls it back. */
void
input_replay(Input *input)
{
	stage_gather(input->source, false);
	compile(input);
	begin_record(input);
	input_load_begin(input);
	input->state.capture = capture_begin(input);
	try_cast_within(input->source->options, flow_to_validator, input);
}
