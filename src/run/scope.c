/* Running a scope: an area, a target, a source or one rule. */
#include "postgres.h"

#include "cluster/cluster.h"
#include "correction/reprocess.h"
#include "load/load.h"
#include "pg/args.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "run/reprocess_order.h"
#include "run/request.h"
#include "run/agenda.h"
#include "run/target.h"
#include "run/unit.h"

/* Runs one rule. */
static void
rule_work(Run *run)
{
	const Rule *rule = request_rule(run->scope, run->options.rule);
	Unit *unit;

	if (!status_runs(rule->status) || (rule->source != NULL && !source_runs(rule->source)))
		return;
	unit = unit_create(run, rule->target, NIL);
	unit->rule = rule;
	unit_run(unit);
}

/* Would a run of a target or a source read anything? */
static bool
has_input(const char *scope, const RunOptions *options)
{
	return options->reprocess ? reprocess_has_work(scope) : target_has_work(scope);
}

/* Runs a target or a source, unless it is only to be validated and has nothing to validate with. */
static void
load_work(Run *run)
{
	if (run->options.reprocess)
		reprocess_work(run);
	else if (!run->options.dry_run || !run->options.skip_if_no_rules ||
	         !request_has_no_rules(run->scope, &run->options))
		target_work(run);
}

/* Notes that an area's run has got to a target, whether or not that has anything to read. */
void
area_reach(Run *area, const Target *target)
{
	MemoryContext caller = MemoryContextSwitchTo(area->memory);

	area->state.reached = lappend(area->state.reached, pstrdup(target->name));
	MemoryContextSwitchTo(caller);
}

/* Logs the targets that a failed area did not get to. The page lists them from there. */
static void
log_unreached(Run *area)
{
	ListCell *cell;

	foreach (cell, area_targets(area->scope))
	{
		const Target *target = lfirst(cell);

		if (status_runs(target->scope->status) &&
		    strings_find(area->state.reached, target->name) < 0)
			run_log(area, "notice", &(LogPlace){.target = target->name},
			        message_create(0, "the run ended before it reached this target"));
	}
}

/*
 * Starts a run, does its work and ends it. A dry run is an atomic group, so that later work sees
 * earlier.
 */
static Run *
run_with(const Scope *scope, const char *kind, const RunOptions *options, Run *parent,
         void (*work)(Run *run))
{
	Run *run = run_begin(scope, options->reprocess ? "reprocess" : kind, options, parent);

	if (run_is_going(run) && options->dry_run)
		run_atomically(run, work);
	else if (run_is_going(run))
		work(run);
	if (scope->kind == SCOPE_AREA && run->state.locked && run->record.error != NULL)
		log_unreached(run);
	run_end(run);
	return run;
}

/* Ends an area's run as one of its targets' did, and says what stays. */
void
area_fail(Run *area, const char *target, const ErrorData *cause, const List *saved)
{
	ErrorData error = *cause;

	if (saved != NIL && area->group == NULL)
	{
		char *kept =
			psprintf("Targets that ran before it are saved: %s.", strings_join(saved, ", "));

		error.detail = error.detail ? psprintf("%s\n%s", error.detail, kept) : kept;
	}
	run_fail(area, &(LogPlace){.target = target}, &error);
}

/* Runs one target of an area. */
Run *
run_area_target(const Scope *target, const RunOptions *options, Run *area)
{
	return run_with(target, "target", options, area, load_work);
}

/* Runs an area's targets in order, until one does not end well. */
static void
run_targets(Run *area)
{
	RunOptions options = area->options;
	List *saved = NIL;
	ListCell *cell;

	options.run_id = 0;
	foreach (cell, area_targets(area->scope))
	{
		const Target *target = lfirst(cell);
		const Run *run;

		area_reach(area, target);
		if (!has_input(target->name, &options))
			continue;
		run = run_area_target(target->scope, &options, area);
		if (run->record.error != NULL)
		{
			area_fail(area, target->name, run->record.error, saved);
			return;
		}
		saved = lappend(saved, unconstify(char *, target->name));
	}
}

/* An area's targets that are replaced, and that refer to another which is: children first. */
static List *
replaced_children(const Scope *area)
{
	List *replaced = NIL;
	List *children = NIL;
	ListCell *cell;
	ListCell *parent;

	foreach (cell, area_targets(area))
	{
		Target *target = lfirst(cell);

		if (target->mode != MODE_REPLACE || !OidIsValid(target_find_relation(target)) ||
		    !target_is_to_be_replaced(target->name))
			continue;
		foreach (parent, replaced)
			if (!list_member_ptr(children, target) &&
			    table_references(target_find_relation(target),
			                     target_find_relation(lfirst(parent))))
				children = lcons(target, children);
		replaced = lappend(replaced, target);
	}
	return children;
}

/* Has a unit inside an atomic group replaced a target's rows? */
static bool
was_replaced(const AtomicGroup *group, const Target *target)
{
	ListCell *cell;

	foreach (cell, group->units)
	{
		const Unit *unit = lfirst(cell);

		if (strcmp(unit->target->name, target->name) == 0 && unit->context.empties &&
		    unit->result.error == NULL && !unit->result.skipped)
			return true;
	}
	return false;
}

/* Says why an emptied target did not load, and what to do about it. */
static void
explain_not_loaded(const Run *area, const Target *target, ErrorData *error)
{
	SqlResult *cancelled = store_run(
		"SELECT batch_id, name, message FROM winnow._batch WHERE target = $1 AND state = 'cancelled' "
		"AND run_id > $2 ORDER BY batch_id LIMIT 1",
		ARGS(arg_text(target->name), arg_int(area->record.id)));

	error->detail = "A validation considered it complete.";
	error->hint = "Nothing was saved, and the batches still wait. winnow.gates has the cause.";
	if (cancelled->nrows == 0)
		return;
	error->detail =
		psprintf("Batch %s (\"%s\") cannot load: %s", sql_text(cancelled, 0, "batch_id"),
	             sql_text(cancelled, 0, "name"), sql_text(cancelled, 0, "message"));
	error->hint =
		psprintf("Nothing was saved, and the batches still wait. Each run will stop here until "
	             "you send a good file, or call winnow.discard_batch(%s, why).",
	             sql_text(cancelled, 0, "batch_id"));
}

/*
 * A validation or a cancelled batch may keep an emptied target from loading. It must not stay
 * empty.
 */
static void
require_reloaded(Run *area, const List *emptied)
{
	ErrorData *error;
	ListCell *cell;

	foreach (cell, emptied)
	{
		const Target *target = lfirst(cell);

		if (was_replaced(area->group, target))
			continue;
		error = message_create(
			ERRCODE_RUN_STOPPED,
			"target \"%s\" did not load, and the tables that it refers to cannot be replaced without it",
			target->name);
		explain_not_loaded(area, target, error);
		run_fail(area, &(LogPlace){.target = target->name}, error);
		return;
	}
}

/*
 * Empties those children, so that their parents can be emptied, and runs the targets. False if none
 * ran.
 */
static bool
empty_and_run(void *arg)
{
	Run *area = arg;
	const List *children = replaced_children(area->scope);
	ListCell *cell;

	foreach (cell, children)
	{
		const Target *target = lfirst(cell);
		SavedUserContext saved_user;

		if (!scope_try_lock(target->scope, false))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			        errmsg("target \"%s\" is already being run or changed", target->name));
		saved_user = unit_enter_source(target, NULL);
		area->group->emptied = lappend(area->group->emptied, load_empty(target, true));
		user_context_leave(saved_user);
	}
	run_targets(area);
	foreach (cell, area->group->emptied)
		emptied_free(lfirst(cell));
	area->group->emptied = NIL;
	if (run_is_going(area) && !area->result.worked && !area->result.flawed)
		return false;
	if (run_is_going(area))
		require_reloaded(area, children);
	return true;
}

/* Replaces an area's targets together. If all are considered complete, they stay as they were. */
static void
replace_together(Run *area)
{
	ErrorData *error = subtransaction_try(empty_and_run, area);

	if (error != NULL)
		ReThrowError(error);
}

/* Runs an area. Targets that can only be replaced together stand or fall together. */
static void
area_work(Run *area)
{
	if (!status_runs(area->scope->status))
		return;
	cluster_begin_area(area->scope);
	if (!area->options.reprocess && replaced_children(area->scope) != NIL)
		gates_retry_atomically(area, replace_together);
	else if (area->options.run_area != NULL && run_may_commit(area))
		area->options.run_area(area);
	else
		run_targets(area);
}

/* Would a run of the scope read anything? */
bool
scope_has_work(const Scope *scope, const RunOptions *options)
{
	ListCell *cell;

	if (scope->kind != SCOPE_AREA)
		return has_input(scope->text, options);
	foreach (cell, status_runs(scope->status) ? area_targets(scope) : NIL)
		if (has_input(((Target *) lfirst(cell))->name, options))
			return true;
	return false;
}

/* The last run, if it too had nothing to do: polling an idle scope then writes nothing. */
Run *
run_repeat_idle(const Scope *scope, const RunOptions *options,
                bool (*has_work)(const Scope *scope, const RunOptions *options))
{
	SqlResult *last = store_run(
		"SELECT run_id FROM winnow._run WHERE run_id = (SELECT max(run_id) FROM winnow._run WHERE scope = $1) "
		"AND status = 'skipped' AND dry_run = $2 AND owner = $3 AND parent_run_id IS NULL",
		ARGS(arg_text(scope->text), arg_bool(options->dry_run), arg_role(scope->owner)));
	Run *run;

	if (last->nrows == 0 || has_work(scope, options))
		return NULL;
	run = palloc0(sizeof(Run));
	run->scope = scope;
	run->record =
		(RunRecord){.id = sql_int(last, 0, "run_id"), .scope = scope->text, .status = RUN_SKIPPED};
	if (options->may_commit)
		return run;
	run->result.repeated_row = run_find_row(run->record.id);
	return run->result.repeated_row != 0 ? run : NULL;
}

/* Runs a scope. */
Run *
run_scope(const char *text, const RunOptions *options, Run *parent)
{
	const Scope *scope = scope_get(text);
	Run *run = NULL;

	request_verify(scope, options);
	if (options->rule != NULL)
	{
		if (scope->kind == SCOPE_AREA)
			scope = scope_get(rule_scope(request_rule(scope, options->rule)));
		run = run_with(scope, "rule", options, parent, rule_work);
	}
	else if (parent == NULL && options->run_id == 0)
		run = run_repeat_idle(scope, options, scope_has_work);
	if (run == NULL)
		run = run_with(scope, scope_kind_names[scope->kind], options, parent,
		               scope->kind == SCOPE_AREA ? area_work : load_work);
	if (run->record.status == RUN_CANCELLED && parent == NULL)
		run_raise(run);
	return run;
}

/* winnow.reprocess(scope, dry_run) */
SQL_FUNCTION(winnow_reprocess)
{
	RunOptions options = {
		.dry_run = call_bool(fcinfo, 1, false), .continue_on_error = true, .reprocess = true};

	return run_result(run_scope(call_required_text(fcinfo, 0), &options, NULL));
}
