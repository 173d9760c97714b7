/* The work of a unit, in its order, as the target's owner. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "catalog/match.h"
#include "cluster/cluster.h"
#include "correction/reprocess.h"
#include "correction/undo/recording.h"
#include "ledger/place.h"
#include "load/load.h"
#include "pg/citus.h"
#include "pg/relation.h"
#include "pg/snapshot.h"
#include "pg/table.h"
#include "pipeline/missing.h"
#include "pipeline/keys/follow.h"
#include "pipeline/keys/prune.h"
#include "pipeline/rendering.h"
#include "pipeline/table_counts.h"
#include "report/evidence/evidence.h"
#include "report/evidence/replay.h"
#include "run/evidence.h"
#include "run/input.h"
#include "run/matching.h"
#include "run/unit.h"
#include "run/whole_delivery.h"

/*
 * Prepares to follow the rows that are loaded, if a rule of the target or a total needs to know
 * them.
 */
static void
prepare_target_stage(Unit *unit, const List *rules)
{
	const Target *target = unit->target;
	bool any_runs = false;
	ListCell *cell;

	unit->context.state.target_stage = palloc0(sizeof(Stage));
	unit->context.state.target_stage->is_rehearsal =
		unit->run->options.dry_run || unit->context.replay != NULL;
	foreach (cell, rules)
		any_runs = any_runs || status_runs(((Rule *) lfirst(cell))->status);
	if (target->totals != NIL && !unit->context.state.found_empty)
		any_runs =
			any_runs || table_has_triggers_or_rules(target_relation(target, RowExclusiveLock));
	if (any_runs)
		stage_follow_loaded(unit->context.state.target_stage, target);
}

static RowCounter
count_target(const Unit *unit)
{
	return row_counter_start(target_relation(unit->target, AccessShareLock));
}

static void
stop_for_rejects(const Unit *unit, bool inputs_remain)
{
	const char *why = context_why_stop(&unit->context, inputs_remain);

	if (why != NULL)
		ereport(ERROR, errcode(ERRCODE_RUN_STOPPED), errmsg("%s", why),
		        errhint("winnow.rejects has the rows, as provisional ones."));
}

/* A rejected row does not take its older version out of the table, unless max_rejects allows it. */
static void
stop_for_lost_rows(const Input *input)
{
	const Emptied *emptied = input->context->state.emptied;
	const char *why = emptied
	                      ? load_why_loses_rows(emptied, input->binding, input->state.typed,
	                                            &input->state.fates, input->record.counts.rejected)
	                      : NULL;

	if (why != NULL)
		ereport(
			ERROR, errcode(ERRCODE_RUN_STOPPED),
			errmsg("replacing target \"%s\" could remove a row whose new version was rejected",
		           emptied->target),
			errdetail("%s.", why),
			errhint(
				"winnow.rejects has the rows, as provisional ones. Fix them, or allow their "
				"removal with max_rejects, as in winnow.alter_target(%s, max_rejects => '5%%').",
				quote_literal_cstr(emptied->target)));
}

static Input *
run_input(Unit *unit, SourceReader *reader)
{
	SavedUserContext saved_user = unit_enter_source(unit->target, reader->source);
	RowCounter counter = count_target(unit);
	Input *input = input_create(&unit->context, reader->source, reader);

	citus_share_settings();
	snapshot_refresh();
	input_read(input);
	input_write(input, reader != llast(unit->context.readers));
	input_end(input);
	table_counts_fill(input, &counter);
	user_context_leave(saved_user);
	return input;
}

static void
stop_if_past_limits(Unit *unit, Input *input)
{
	bool inputs_remain = input->reader != llast(unit->context.readers);
	SavedUserContext saved_user = unit_enter_source(unit->target, input->source);

	unit->context.state.current = input;
	if (unit->context.state.emptied != NULL && input->reader == linitial(unit->context.readers))
		input->record.counts.removed += unit->context.state.emptied->removed;
	stop_for_rejects(unit, inputs_remain);
	stop_for_lost_rows(input);
	if (unit->context.state.emptied != NULL && unit->target->max_missing != NULL && !inputs_remain)
		missing_limit(input,
		              emptied_missing(unit->context.state.emptied, input->binding,
		                              context_sum_inputs(&unit->context).loaded),
		              unit->context.state.emptied->removed);
	user_context_leave(saved_user);
	citus_share_settings();
}

/* Takes each reader's rows through its source's rules and into the target. */
static void
run_inputs(Unit *unit)
{
	/* A shard has no catalog to ask, and is given no target with matches. */
	bool merges_rows = !run_is_on_shard(&unit->run->record) && target_merges_rows(unit->target);
	List *readers = list_copy(unit->context.readers);
	ListCell *cell;

	while (readers != NIL)
		foreach (cell, merges_rows ? matching_run(&unit->context, readers)
		                           : list_make1(run_input(unit, linitial(readers))))
		{
			stop_if_past_limits(unit, lfirst(cell));
			readers = list_delete_first(readers);
		}
	unit->context.state.current = NULL;
}

/* Moves the target's sequences past the values that a generated rule has inserted. */
static void
pass_added_values(const Unit *unit, const PlannedRule *planned)
{
	const RuleShape *shape;

	if (!planned->generated || planned->rule->type != RULE_INSERT || planned->step->rows == 0)
		return;
	shape = rule_shape(planned->rule);
	sequences_pass_columns(target_relation(unit->target, RowExclusiveLock),
	                       desc_names(desc_select(shape->table_columns, shape->written)), false);
}

/* Runs the target's rules. What they add is loaded, and what they remove no longer is. */
static void
run_target_rules(Unit *unit, const List *rules)
{
	Input *input = input_create(&unit->context, NULL, NULL);
	Counts *counts = &input->record.counts;
	RulePlan *plan = plan_rules(unit->context.state.target_stage, rules,
	                            rules_to_skip(&unit->context, rules), unit->context.memory);
	RowCounter counter = count_target(unit);
	ListCell *cell;

	stage_end_load(unit->context.state.target_stage);
	input->plan = plan;
	input->record.steps = plan->steps;
	evidence_begin(input, unit->context.state.target_stage, plan);
	foreach (cell, plan->rules)
	{
		snapshot_refresh();
		unit->context.state.target_stage->nloaded = context_sum_inputs(&unit->context).loaded;
		following_begin_rule(unit->context.state.following,
		                     ((PlannedRule *) lfirst(cell))->generated);
		if (unit->run->options.reprocess)
			whole_delivery_run_target_rule(input, lfirst(cell), unit->context.state.target_stage);
		else
			evidence_run_barrier(input, lfirst(cell), unit->context.state.target_stage);
		following_end_rule(unit->context.state.following);
		pass_added_values(unit, lfirst(cell));
		counts->loaded += counts_without_fate(counts);
		input->record.seconds += ((PlannedRule *) lfirst(cell))->step->seconds;
	}
	table_counts_fill(input, &counter);
	unit->context.state.current = NULL;
}

/*
 * Runs one of a source's rules on the stage as it stands. The rows that stay there are unchanged.
 */
static void
run_source_rule(Unit *unit)
{
	const Source *source = unit->rule->source;
	SavedUserContext saved_user = unit_enter_source(unit->target, source);
	Input *input = input_create(&unit->context, source, NULL);
	Counts *counts = &input->record.counts;
	Stage *stage = stage_for_source(source, ExclusiveLock);
	RulePlan *plan =
		plan_rules(stage, list_make1(unconstify(Rule *, unit->rule)), NIL, unit->context.memory);
	PlannedRule *planned = linitial(plan->rules);
	RowCounter counter = count_target(unit);

	input->record.steps = plan->steps;
	planned->step->pass = 0;
	stage->rereads = source->origin != NULL;
	stage->is_rehearsal = unit->run->options.dry_run;
	counts->read = stage_survey(stage);
	evidence_begin(input, stage, plan);
	evidence_run_barrier(input, planned, stage);
	counts->unchanged = counts_without_fate(counts);
	input->plan = plan;
	table_counts_fill(input, &counter);
	input->record.seconds = planned->step->seconds;
	user_context_leave(saved_user);
}

/*
 * Remembers the rows that have changed, forgets those that have gone, and frees the inputs' rows.
 */
static void
finish_inputs(const Unit *unit)
{
	ListCell *cell;

	foreach (cell, unit->context.inputs)
	{
		const Input *input = lfirst(cell);
		SavedUserContext saved_user;

		if (input->reader == NULL)
			continue;
		saved_user = rendering_enter(input->source);
		following_finish(unit->context.state.following, input->push->checks);
		user_context_leave(saved_user);
		citus_share_settings();
		spool_free(input->state.typed);
	}
	if (context_sum_inputs(&unit->context).removed > 0 && !unit->context.empties)
		key_map_prune_sources(unit->target);
}

/* Runs one of the target's rules, on the table as it stands. */
static void
run_target_rule(Unit *unit)
{
	List *rules = list_make1(unconstify(Rule *, unit->rule));

	prepare_target_stage(unit, rules);
	unit->context.state.following = following_begin(unit->target, unit->context.state.target_stage);
	run_target_rules(unit, rules);
	finish_inputs(unit);
}

/* Refuses to replace a target's rows with none. */
static void
require_rows(const Unit *unit)
{
	if (context_sum_inputs(&unit->context).loaded == 0 && !unit->target->allow_empty)
		ereport(ERROR, errcode(ERRCODE_RUN_STOPPED),
		        errmsg("replacing target \"%s\" would leave it empty", unit->target->name),
		        errhint("To allow that, register it with allow_empty => true."));
}

/*
 * Has only the ledger been written since the last commit? Emptying the target will not change that.
 */
static bool
is_pristine(const Unit *unit)
{
	const Run *run = unit->run;
	bool is_first = run->parent == NULL && run->state.nunits == 1;

	return (run_may_commit(run) ||
	        (is_first && (run->options.may_commit || run->state.began_unwritten))) &&
	       !TransactionIdIsValid(GetCurrentTransactionIdIfAny()) &&
	       !(unit->context.empties &&
	         table_has_triggers_or_rules(target_relation(unit->target, RowExclusiveLock)));
}

/* Runs the target's validations of one timing. False if there is no more to do. */
static bool
pass_gates(Unit *unit, Timing timing)
{
	return gates_pass(&unit->result.gates, unit->run, validations_get(unit->target->scope, timing));
}

/* What its area took out of the unit's target ahead of it, if anything. */
static Emptied *
emptied_ahead(const Unit *unit)
{
	ListCell *cell;

	foreach (cell, unit->run->group ? unit->run->group->emptied : NIL)
		if (strcmp(((Emptied *) lfirst(cell))->target, unit->target->name) == 0)
			return lfirst(cell);
	return NULL;
}

/* Loads the target. */
static void
load_target(Unit *unit)
{
	List *rules = rules_get(unit->target, NULL);
	Emptied *ahead = emptied_ahead(unit);

	unit->result.skipped = !pass_gates(unit, TIMING_PRE);
	if (unit->result.skipped)
		return;
	unit->context.state.is_pristine = is_pristine(unit);
	if (unit->context.empties)
		unit->context.state.emptied =
			ahead ? ahead : load_empty(unit->target, unit->context.state.listeners != NIL);
	if (unit->context.state.emptied != NULL)
		emptied_tell(unit->context.state.emptied, unit->context.state.listeners);
	evidence_begin_load(&unit->context);
	prepare_target_stage(unit, rules);
	unit->context.state.following = following_begin(unit->target, unit->context.state.target_stage);
	run_inputs(unit);
	if (unit->context.state.emptied != NULL && unit->context.state.emptied != ahead)
		emptied_free(unit->context.state.emptied);
	if (rules != NIL)
		run_target_rules(unit, rules);
	finish_inputs(unit);
	evidence_end_load(&unit->context);
	if (unit->context.empties)
		require_rows(unit);
	pass_gates(unit, TIMING_POST);
}

/* Takes the unit's one input through its rules for a replay. */
static void
replay_reader(Unit *unit)
{
	SourceReader *reader = linitial(unit->context.readers);
	SavedUserContext saved_user = unit_enter_source(unit->target, reader->source);
	Input *input = input_create(&unit->context, reader->source, reader);

	prepare_target_stage(unit, NIL);
	input_replay(input);
	user_context_leave(saved_user);
	replay_target_rules(input);
}

/*
 * This comes last, as nothing could take it back. An atomic group may yet fail, so there it can be.
 */
static void
move_sequences(const Unit *unit)
{
	ListCell *cell;

	foreach (cell, unit->run->options.dry_run ? NIL : unit->context.inputs)
		load_move_sequences(&((const Input *) lfirst(cell))->state.load, unit->run->group == NULL);
}

static bool
was_emptied_ahead(const Unit *unit)
{
	return unit->run->group != NULL &&
	       list_member_ptr(unit->run->group->emptied, unit->context.state.emptied);
}

/* The whole of a try, inside its subtransaction. */
bool
unit_work(void *arg)
{
	Unit *unit = arg;
	Recorder *recorder;
	SavedUserContext saved_user;

	deferred_settle_for(unit->target->scope);
	saved_user = unit_enter_source(unit->target, NULL);
	cluster_enter(&unit->context);
	snapshot_push();
	recorder = recording_begin(&unit->context);
	if (unit->context.replay != NULL)
	{
		replay_reader(unit);
		return false;
	}
	evidence_begin_unit(&unit->context);
	if (unit->rule == NULL)
		load_target(unit);
	else if (unit->rule->source != NULL)
		run_source_rule(unit);
	else
		run_target_rule(unit);
	if (unit->context.state.target_stage != NULL)
		stage_forget_loaded(unit->context.state.target_stage);
	recording_end(recorder, &unit->context, was_emptied_ahead(unit));
	PopActiveSnapshot();
	deferred_force(run_may_commit(unit->run));
	move_sequences(unit);
	user_context_leave(saved_user);
	deferred_restore_for(unit->target->scope);
	citus_share_settings();
	unit->result.counts = context_sum_inputs(&unit->context);
	return true;
}
