/* Registering plugins, and granting them. */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/define.h"
#include "catalog/plugin.h"
#include "catalog/scope.h"
#include "pg/args.h"
#include "pg/program.h"

#define DEFAULT_TIME_LIMIT_SECONDS 60

/* The arguments of winnow.add_plugin. */
enum
{
	ARG_NAME,
	ARG_COMMAND,
	ARG_TIME_LIMIT,
	ARG_DESCRIPTION
};

/* How messages name a plugin. */
static char *
plugin_label(const char *name)
{
	return psprintf("plugin \"%s\"", name);
}

/* A plugin's row, which must exist. */
static SqlResult *
plugin_row(const char *name)
{
	SqlResult *row =
		store_run("SELECT * FROM winnow._plugin WHERE name = $1", ARGS(arg_text(name)));

	if (row->nrows == 0)
		report_missing(plugin_label(name), false);
	return row;
}

/* A plugin that a role may use. */
Plugin *
plugin_get(const char *name, Oid role)
{
	SqlResult *row = plugin_row(name);
	Plugin *plugin = palloc(sizeof(Plugin));

	if (!superuser_arg(role) &&
	    store_run("SELECT FROM winnow._plugin_grant "
	              "WHERE plugin = $1 AND pg_has_role($2::oid, grantee, 'USAGE')",
	              ARGS(arg_text(name), arg_role(role)))
	            ->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for plugin \"%s\"", name),
		        errhint("A superuser can grant it to \"%s\" with winnow.grant_plugin.",
		                GetUserNameFromId(role, false)));
	*plugin = (Plugin){name, sql_list(row, 0, "command"), sql_seconds(row, 0, "time_limit")};
	return plugin;
}

/* Refuses a plain role. */
void
superuser_require(const char *action)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to %s", action),
		        errdetail("Only a superuser may, as the program runs as the server does."));
}

/* The name that a function of this file is given, by a superuser. */
static char *
managed_name(FunctionCallInfo fcinfo)
{
	superuser_require("manage plugins");
	return call_required_text(fcinfo, ARG_NAME);
}

/* winnow.add_plugin */
SQL_FUNCTION(winnow_add_plugin)
{
	char *name = managed_name(fcinfo);
	List *command = call_list(fcinfo, ARG_COMMAND);
	double limit = call_seconds(fcinfo, ARG_TIME_LIMIT);

	name_validate("plugin", name);
	program_validate(command);
	define("winnow._plugin", plugin_label(name), 1,
	       FIELDS({"name", arg_text(name)}, {"command", arg_list(command)},
	              {"time_limit", arg_seconds(limit > 0 ? limit : DEFAULT_TIME_LIMIT_SECONDS)},
	              {"description", arg_passed(fcinfo, ARG_DESCRIPTION, TEXTOID)}));
	PG_RETURN_VOID();
}

/* winnow.alter_plugin */
SQL_FUNCTION(winnow_alter_plugin)
{
	char *name = managed_name(fcinfo);

	return redefine(fcinfo, plugin_row(name), plugin_label(name), winnow_add_plugin);
}

/* winnow.drop_plugin */
SQL_FUNCTION(winnow_drop_plugin)
{
	char *name = managed_name(fcinfo);

	if (store_run("DELETE FROM winnow._plugin WHERE name = $1", ARGS(arg_text(name)))->processed ==
	    0)
		report_missing(plugin_label(name), call_bool(fcinfo, 1, false));
	PG_RETURN_VOID();
}

/* Runs a statement on the plugin and the role that a function is given. */
static Datum
change_grant(FunctionCallInfo fcinfo, const char *sql)
{
	char *name = managed_name(fcinfo);

	call_require(fcinfo, 1);
	plugin_row(name);
	store_run(sql, ARGS(arg_text(name), arg_role(call_oid(fcinfo, 1))));
	PG_RETURN_VOID();
}

/* winnow.grant_plugin */
SQL_FUNCTION(winnow_grant_plugin)
{
	return change_grant(fcinfo,
	                    "INSERT INTO winnow._plugin_grant VALUES ($1, $2) ON CONFLICT DO NOTHING");
}

/* winnow.revoke_plugin */
SQL_FUNCTION(winnow_revoke_plugin)
{
	return change_grant(fcinfo,
	                    "DELETE FROM winnow._plugin_grant WHERE plugin = $1 AND grantee = $2");
}
