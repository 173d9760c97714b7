/* Going on with an interface's run, here or in a worker: winnow.resume, accept and decline. */
#include "postgres.h"

#include "interface/interface.h"
#include "interface/review.h"
#include "pg/args.h"
#include "pg/text.h"
#include "worker/queue.h"

/* A run that no process is working on. */
typedef struct Paused
{
	const Scope *scope;
	RunStatus status;
	RunOptions options;
} Paused;

/* The interface's run that a function's first argument names, with the interface locked. */
static Paused
take_run(FunctionCallInfo fcinfo, Duty duty, const char *verb)
{
	const char *const query =
		"SELECT *, run_id NOT IN (TABLE winnow._strict_run) AS continue_on_error FROM winnow._run WHERE run_id = $1";
	Paused run = {.options = {.skip_if_no_rules = true}};
	SqlResult *row;

	call_require(fcinfo, 0);
	run.options.run_id = PG_GETARG_INT64(0);
	run_row(run.options.run_id);
	row = store_run(query, ARGS(arg_int(run.options.run_id)));
	if (choice_find(sql_text(row, 0, "kind"), (const char *const[]){"interface", "event", NULL}) <
	    0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("run " INT64_FORMAT " is not an interface's", run.options.run_id),
		        errhint("Run \"%s\" again instead.", sql_text(row, 0, "scope")));
	run.scope = interface_scope(sql_text(row, 0, "scope"));
	scope_require(run.scope, duty, verb);
	if (record_run_is_mine(run.options.run_id) || queue_has(run.options.run_id) ||
	    !scope_try_lock(run.scope, false))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("interface \"%s\" is already being run or changed", run.scope->name),
		        errhint("Try again when that has ended."));
	row = store_run(psprintf("%s FOR NO KEY UPDATE", query), ARGS(arg_int(run.options.run_id)));
	run.status = choice_of("status", sql_text(row, 0, "status"), run_status_names);
	run.options.dry_run = sql_bool(row, 0, "dry_run");
	run.options.continue_on_error = sql_bool(row, 0, "continue_on_error");
	return run;
}

/* Refuses to go on with an interface that is off. */
static void
require_on(const Scope *scope)
{
	if (!status_runs(scope->status))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("interface \"%s\" is off", scope->name),
		        errhint("Turn it on with winnow.set_status('%s', 'active').", scope->name));
}

/* Goes on with a run, and returns its row. */
static Datum
go_on(const Paused *run, bool in_background)
{
	require_on(run->scope);
	queue_finish(run->options.run_id, NULL);
	if (in_background)
	{
		queue_add(run->scope, &run->options, 0);
		queue_summon();
	}
	else
		run_any(run->scope->text, &run->options);
	return run_row(run->options.run_id);
}

/* winnow.resume */
SQL_FUNCTION(winnow_resume)
{
	Paused run = take_run(fcinfo, DUTY_OPERATOR, "resume");

	if (run.status == RUN_WAITING)
		ereport(WARNING, errmsg("run " INT64_FORMAT " is waiting for a review", run.options.run_id),
		        errhint("Use winnow.accept or winnow.decline."));
	else if (entry_is_finished(&(Entry){.status = run.status}))
		ereport(NOTICE, errmsg("run " INT64_FORMAT " has nothing left to do", run.options.run_id));
	else
		return go_on(&run, call_bool(fcinfo, 1, false));
	return run_row(run.options.run_id);
}

/* Records the decision that winnow.accept or winnow.decline is called with. */
static Paused
decide(FunctionCallInfo fcinfo, bool accepted)
{
	Paused run = take_run(fcinfo, DUTY_REVIEWER, "review");
	const char *why = call_required_text(fcinfo, 1);

	if (why[strspn(why, " \t\r\n")] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("why must not be empty"));
	if (run.status != RUN_WAITING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("run " INT64_FORMAT " is not waiting for a review", run.options.run_id),
		        errdetail("Its status is %s.", run_status_names[run.status]));
	review_decide(run.options.run_id, accepted, why);
	return run;
}

/* winnow.accept */
SQL_FUNCTION(winnow_accept)
{
	Paused run = decide(fcinfo, true);

	return go_on(&run, call_bool(fcinfo, 2, false));
}

/* winnow.decline */
SQL_FUNCTION(winnow_decline)
{
	return run_row(decide(fcinfo, false).options.run_id);
}
