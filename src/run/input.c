/* One input: read, taken through its rules, judged, loaded and accounted for. */
#include "postgres.h"

#include "catalog/pg_inherits.h"

#include "catalog/mapping.h"
#include "catalog/stage.h"
#include "ledger/place.h"
#include "ledger/progress.h"
#include "load/load.h"
#include "pg/census.h"
#include "pg/foreign.h"
#include "pg/relation.h"
#include "run/fed.h"
#include "run/pass/marks.h"
#include "run/pass/recall.h"
#include "run/correction/reprocess.h"
#include "run/unit.h"
#include "run/pass/unmapped.h"
#include "run/evidence/evidence.h"
#include "run/cluster/cluster.h"
#include "catalog/stage_spread.h"
#include "value/try_cast.h"

/* An input, and whether its unit has more. */
typedef struct Turn
{
	Input *input;
	bool inputs_remain;
} Turn;

/* Adds an input to a unit, as the one that it is working on. */
Input *
input_create(Unit *unit, const Source *source, Intake *intake)
{
	MemoryContext caller = MemoryContextSwitchTo(unit->memory);
	Input *input = palloc0(sizeof(Input));

	input->unit = unit;
	input->intake = intake;
	input->evidence = palloc0(sizeof(Evidence));
	input->source = source;
	input->record.target = unit->target->name;
	input->record.source = source ? source->name : "";
	input->record.batch_id = intake ? intake->batch_id : 0;
	unit->inputs = lappend(unit->inputs, input);
	unit->current = input;
	MemoryContextSwitchTo(caller);
	return input;
}

/* Refuses to read an origin again where nothing could tell its rows from those already loaded. */
static void
require_safe_rerun(const Input *input)
{
	const Target *target = input->unit->target;

	if (!input->intake->is_origin || target->mode != MODE_INSERT || input->binding->key != NIL ||
	    input->unit->run->options.reprocess || source_is_shard(input->source))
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

/* Compiles the push and the checks, but for those named. It writes nothing, as a partner may not.
 */
void
input_compile_push(Input *input, const List *skip, MemoryContext steps)
{
	const Source *source = input->source;

	input->binding = binding_create(source, RowExclusiveLock);
	binding_choose_key(input->binding);
	input->mappings = mappings_get(source);
	input->value_maps = unmapped_prepare(input->binding, input->mappings);
	input->judge = judge_create(input->binding, skip);
	input->checks = set_checks_create(input->binding, input->judge);
	plan_push(input->plan, input->bench, input->binding->fields, judge_why_not_local(input->judge),
	          steps);
}

/* Compiles the rules and the checks from the objects as they are now, under lock. */
static void
compile(Input *input)
{
	const Unit *unit = input->unit;
	const Source *source = input->source;
	const List *rules = rules_get(unit->target, source);

	if (source->origin != NULL)
		stage_follow_origin(source);
	input->bench = workbench_for_source(source, ExclusiveLock);
	input->bench->rereads = input->intake->is_origin;
	input->bench->is_rehearsal = unit->target_bench->is_rehearsal;
	input->bench->is_rest = unit->target_bench->is_rest = unit->run->options.reprocess;
	input->plan = plan_rules(input->bench, rules, rules_to_skip(unit->run, rules), unit->memory);
	input_compile_push(input, unit->run->options.skip_rules, unit->memory);
	input->typed = spool_create("winnow_rows", input->checks->typed);
	evidence_begin(input, input->bench, input->plan);
}

/* Starts the input's record, in memory that outlasts the unit's try. */
static void
begin_record(Input *input)
{
	MemoryContext caller = MemoryContextSwitchTo(input->unit->memory);

	input->record.steps = input->plan->steps;
	input->record.checks = judge_check_count(input->judge);
	input->record.columns = CreateTupleDescCopy(input->bench->columns);
	input->record.fields = CreateTupleDescCopy(input->binding->fields);
	input->rejects = rejects_create(input->record.columns, input->unit->keeper);
	MemoryContextSwitchTo(caller);
	input->fates =
		(Fates){&input->rejects->sink, input->rejects->rejected, rowset_create(), rowset_create()};
}

/* The set checks' answer to the table's refusals. */
static bool
spread_rejects(void *checks)
{
	return set_checks_spread(checks);
}

/* Prepares the load. */
static void
begin_load(Input *input)
{
	input->load = (Load){.binding = input->binding,
	                     .rows = input->typed,
	                     .fates = &input->fates,
	                     .loaded = input->unit->target_bench->loaded,
	                     .moves_sequences = !input->unit->run->options.dry_run,
	                     .spread = spread_rejects,
	                     .spread_arg = input->checks};
}

/* Counts the rows that are in the target already, and that no check rejected. */
static int64
count_unchanged(const Fates *fates)
{
	int64 count = 0;

	for (int64 row = 0; (row = rowset_next(fates->unchanged, row)) > 0;)
		count += !rowset_has(fates->rejected, row);
	return count;
}

/* Writes the rows. The target's triggers know nothing of the source's format. */
static void
write_rows(void *load)
{
	load_rows(load);
}

/* Writes the rows to the target, and makes sure that every row that came in has a fate. */
static void
load_and_balance(Input *input)
{
	const Binding *binding = input->binding;
	Workbench *target_bench = input->unit->target_bench;
	Counts *counts = &input->record.counts;
	const Load *load = &input->load;

	place_enter("rule", "push");
	counts->unchanged = count_unchanged(&input->fates);
	progress_step((double) input->typed->count, "loading %s", input->source->scope);
	try_cast_within(NULL, write_rows, &input->load);
	target_bench->updates += load->merged;
	target_bench->rereads = target_bench->rereads || input->intake->is_origin;
	target_bench->supplied = list_concat(target_bench->supplied, binding_column_names(binding));
	counts->rejected = input->fates.rejected->count;
	counts->loaded = load->landed;
	counts->unexplained = counts_without_fate(counts);
	if (load->landed != load->sent)
		ereport(
			ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("rows are unexplained: " INT64_FORMAT
		           " were written, but %s shows " INT64_FORMAT,
		           load->sent, input->unit->target->relation, load->landed),
			errhint("A trigger or a rule on the table discards or adds rows.%s",
		            binding->key == NIL && has_subclass(binding->relid)
		                ? " If it only changes rows as it sends them to a child, register a key "
		                  "that it leaves alone; in the mode append, that may repeat."
		                : ""));
	if (counts->unexplained != 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("rows are unexplained: the counts are off by " INT64_FORMAT,
		               counts->unexplained),
		        errhint("The push view must return each row of the stage table once."));
	/* Another server's triggers cannot be seen from here. */
	if (load->unfollowed > 0 &&
	    (table_has_reactions(binding->relid) || foreign_parts(binding->relid) != NIL))
		set_remember_lost(input->checks, true);
	place_leave();
}

/*
 * Takes the rows through this process. If their rejects will stop the unit anyway, none is written.
 */
static void
run_here(void *arg)
{
	Input *input = ((Turn *) arg)->input;
	bool inputs_remain = ((Turn *) arg)->inputs_remain;

	begin_load(input);
	input->recall = recall_begin(input);
	input_flow(input);
	progress_step(0, "checking %s", input->source->scope);
	judge_finish(input->judge);
	marks_judge(input);
	set_checks_judge(input->checks, input->typed, &input->fates);
	if (input->unit->run->options.reprocess)
		reprocess_protect_newer(input);
	input->record.counts.rejected = input->fates.rejected->count;
	if (unit_why_stop(input->unit, inputs_remain) == NULL)
		load_and_balance(input);
	recall_end(input->recall);
	if (input->unit->run->options.reprocess)
		reprocess_settle(input);
	spool_free(input->pushed);
}

/* Runs an input. */
void
input_run(Input *input, bool inputs_remain)
{
	double started = clock_seconds();
	Step *push;
	ListCell *cell;

	input->on_shards = cluster_takes(input);
	compile(input);
	require_safe_rerun(input);
	fed_keep(input);
	begin_record(input);
	input_notice_unused(input);
	if (input->on_shards)
		cluster_run(input);
	else
		try_cast_within(input->source->options, run_here, &(Turn){input, inputs_remain});
	evidence_end(input);

	/* The push has the time that no rule took: reading, checking and writing. */
	push = input->plan->push.step;
	push->status = "succeeded";
	push->rows = input->record.counts.loaded;
	push->seconds = input->record.seconds = clock_seconds() - started;
	foreach (cell, input->record.steps)
		if (lfirst(cell) != push)
			push->seconds -= ((Step *) lfirst(cell))->seconds;
	push->seconds = Max(push->seconds, 0); /* a partner's rules ran at the same time */
}

/* Takes the rows through the rules and the judge. */
static void
flow_to_judge(void *input)
{
	input_flow(input);
	judge_finish(((Input *) input)->judge);
}

/* Takes an input as far as the judge, for a replay. The caller rolls it back. */
void
input_replay(Input *input)
{
	stage_gather(input->source, false);
	compile(input);
	begin_record(input);
	begin_load(input);
	input->recall = recall_begin(input);
	try_cast_within(input->source->options, flow_to_judge, input);
}
