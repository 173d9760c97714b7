/* winnow.schedule and winnow.unschedule, which hand a scope to pg_cron. */
#include "postgres.h"

#include "commands/extension.h"
#include "utils/builtins.h"

#include "interface/interface.h"
#include "pg/args.h"

/* A lone CALL, which may commit in both of pg_cron's modes. */
static char *
command_for(const char *scope)
{
	return psprintf("CALL winnow.run(%s)", quote_literal_cstr(scope));
}

/* The name of a scope's job. pg_cron keeps a name, so a long one ends in a hash. */
static SqlArg
job_name(const char *scope)
{
	return arg_stored(store_run("SELECT 'winnow ' || CASE WHEN length($1) <= 56 THEN $1 "
	                            "ELSE left($1, 47) || ' ' || to_hex(hashtext($1)) END AS name",
	                            ARGS(arg_text(scope))),
	                  "name");
}

/* Refuses to go on without pg_cron. */
static void
require_cron(const char *scope)
{
	if (!OidIsValid(get_extension_oid("pg_cron", true)))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the extension pg_cron is not installed in this database"),
			errhint("Install it, or have cron.schedule_in_database or any other scheduler run: %s",
		            command_for(scope)));
}

/* winnow.schedule */
SQL_FUNCTION(winnow_schedule)
{
	const Scope *scope = scope_get(call_required_text(fcinfo, 0));

	scope_require(scope, DUTY_OPERATOR, "schedule");
	request_verify_any(scope, &(RunOptions){0});
	require_cron(scope->text);
	PG_RETURN_INT64(
		sql_int(sql_run("SELECT cron.schedule($1, $2, $3)",
	                    ARGS(job_name(scope->text), arg_text(call_required_text(fcinfo, 1)),
	                         arg_text(command_for(scope->text)))),
	            0, "schedule"));
}

/* winnow.unschedule. The scope may have been dropped. */
SQL_FUNCTION(winnow_unschedule)
{
	const char *scope = call_required_text(fcinfo, 0);

	require_cron(scope);
	sql_run("SELECT cron.unschedule($1)", ARGS(job_name(scope)));
	PG_RETURN_VOID();
}
