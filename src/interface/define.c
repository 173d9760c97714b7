/* Registering interfaces and events. */
#include "postgres.h"

#include "catalog/define.h"
#include "catalog/plugin.h"
#include "interface/event.h"
#include "interface/event_log.h"
#include "interface/event_scope.h"
#include "pg/args.h"
#include "pg/text.h"
#include "run/request.h"

/* The arguments of winnow.add_event. */
enum
{
	ARG_INTERFACE,
	ARG_PRIORITY,
	ARG_NAME,
	ARG_ACTION,
	ARG_ARGUMENT,
	ARG_CONDITION,
	ARG_ON_FAILURE,
	ARG_SETTINGS,
	ARG_STATUS,
	ARG_DESCRIPTION
};

/* The settings of each action but external, and what each may be, as a JSON path's condition. */
typedef struct SettingRule
{
	bool of_review;
	const char *name;
	const char *condition;
	const char *wanted;
} SettingRule;

static const SettingRule setting_rules[] = {
	{false, "skip_if_no_rules", "$.type() == \"boolean\"", "true or false"},
	{false, "continue_on_error", "$.type() == \"boolean\"", "true or false"},
	{false, "skip_rules", "$.type() == \"array\" && !exists($[*] ? (@.type() != \"string\"))",
     "an array of names"},
	{true, "pause", "$ == \"always\" || $ == \"errors\" || $ == \"warnings\"",
     "\"always\", \"errors\" or \"warnings\""},
	{true, "accept", "$ == \"any\" || $ == \"no_errors\"", "\"any\" or \"no_errors\""}};

/* The interface that a function's first argument names, locked. */
static Scope *
edited_interface(FunctionCallInfo fcinfo)
{
	char *name = call_required_text(fcinfo, ARG_INTERFACE);
	Scope *scope = interface_scope(name);

	name_validate("interface", name);
	scope_lock_for_edit(scope);
	return scope;
}

/* winnow.add_interface */
SQL_FUNCTION(winnow_add_interface)
{
	Scope *scope = scope_claim(call_required_text(fcinfo, 0), SCOPE_INTERFACE);
	Settings settings = settings_current();

	scope_lock_for_edit(scope);
	define("winnow._interface", psprintf("interface \"%s\"", scope->name), 1,
	       FIELDS({"name", arg_text(scope->name)},
	              {"business_role", arg_passed(fcinfo, 1, TEXTOID)},
	              {"technical_role", arg_passed(fcinfo, 2, TEXTOID)},
	              {"description", arg_passed(fcinfo, 3, TEXTOID)},
	              {"search_path", arg_text(settings.search_path)},
	              {"date_style", arg_text(settings.date_style)},
	              {"time_zone", arg_text(settings.time_zone)}));
	PG_RETURN_VOID();
}

/* winnow.alter_interface */
SQL_FUNCTION(winnow_alter_interface)
{
	const char *name = edited_interface(fcinfo)->name;

	return redefine(
		fcinfo, store_run("SELECT * FROM winnow._interface WHERE name = $1", ARGS(arg_text(name))),
		psprintf("interface \"%s\"", name), winnow_add_interface);
}

/* winnow.drop_interface */
SQL_FUNCTION(winnow_drop_interface)
{
	Scope *scope = scope_to_drop(fcinfo, SCOPE_INTERFACE);

	if (scope != NULL)
		scope_drop(scope);
	PG_RETURN_VOID();
}

/* Refuses one setting that an action does not have, or whose value is wrong. */
static void
check_setting(Action action, const char *name, const char *value)
{
	List *known = NIL;

	for (size_t i = 0; action != ACTION_CALL && i < lengthof(setting_rules); i++)
	{
		const SettingRule *rule = &setting_rules[i];

		if (rule->of_review != (action == ACTION_REVIEW))
			continue;
		known = lappend(known, unconstify(char *, rule->name));
		if (strcmp(rule->name, name) != 0)
			continue;
		if (store_run("SELECT WHERE $1::jsonb @@ ('strict ' || $2)::jsonpath",
		              ARGS(arg_text(value), arg_text(rule->condition)))
		        ->nrows == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("the setting \"%s\" must be %s", name, rule->wanted));
		return;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("a %s event has no setting \"%s\"", action_names[action], name),
	        known ? errhint("Its settings are: %s.", strings_join(known, ", ")) : 0);
}

/* Refuses settings that do not suit an action. */
static void
check_settings(Action action, SqlArg settings)
{
	SqlResult *members;

	if (store_run("SELECT WHERE jsonb_typeof($1) <> 'object'", ARGS(settings))->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("settings must be a JSON object"));
	if (action == ACTION_EXTERNAL)
		return;
	members = store_run("SELECT * FROM jsonb_each($1)", ARGS(settings));
	for (int i = 0; i < members->nrows; i++)
		check_setting(action, sql_text(members, i, "key"), sql_text(members, i, "value"));
}

/* Refuses an event, as stored, whose argument or condition makes no sense now. */
static void
check_event(const Event *event)
{
	if ((event->argument == NULL) != (event->action == ACTION_REVIEW))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s %s", event_label(event->interface, event->name),
		               event->argument ? "takes no argument" : "needs an argument"),
		        errhint("The argument of run and validate is a scope; of call, a statement; of "
		                "external, a plugin."));
	if (event_runs_scope(event))
		request_verify(event_scope(event), &(RunOptions){.skip_rules = event->skip_rules});
	else if (event->action == ACTION_CALL)
		variables_check(event->argument, event_log_variables);
	else if (event->action == ACTION_EXTERNAL)
		plugin_get(event->argument, event->interface->owner);
	if (event->condition != NULL)
		variables_check(event_condition_query(event), event_log_variables);
}

/*
 * Refuses an exit that leads back. One to an event that has yet to be added is checked by the run.
 */
static void
check_exit(const List *events, const Event *event)
{
	ErrorData *fault;

	if (event->on_failure == NULL)
		return;
	name_validate("event", event->on_failure);
	fault = event_exit_fault(events, event);
	if (fault != NULL && events_find(events, event->on_failure) != NULL)
		ereport(ERROR, errcode(fault->sqlerrcode), errmsg_internal("%s", fault->message));
}

/* winnow.add_event */
SQL_FUNCTION(winnow_add_event)
{
	Scope *scope = edited_interface(fcinfo);
	char *name = call_required_text(fcinfo, ARG_NAME);
	Action action = choice_of("action", call_required_text(fcinfo, ARG_ACTION), action_names);
	Settings settings = settings_current();
	List *events;

	call_require(fcinfo, ARG_PRIORITY);
	name_validate("event", name);
	check_settings(action, arg_passed(fcinfo, ARG_SETTINGS, JSONBOID));
	define("winnow._event", event_label(scope, name), 2,
	       FIELDS({"interface", arg_text(scope->name)}, {"name", arg_text(name)},
	              {"priority", arg_passed(fcinfo, ARG_PRIORITY, INT4OID)},
	              {"action", arg_text(action_names[action])},
	              {"argument", arg_passed(fcinfo, ARG_ARGUMENT, TEXTOID)},
	              {"condition", arg_passed(fcinfo, ARG_CONDITION, TEXTOID)},
	              {"on_failure", arg_passed(fcinfo, ARG_ON_FAILURE, TEXTOID)},
	              {"settings", arg_passed(fcinfo, ARG_SETTINGS, JSONBOID)},
	              {"status",
	               arg_text(
					   status_names[call_choice(fcinfo, ARG_STATUS, status_names, STATUS_ACTIVE)])},
	              {"description", arg_passed(fcinfo, ARG_DESCRIPTION, TEXTOID)},
	              {"search_path", arg_text(settings.search_path)},
	              {"date_style", arg_text(settings.date_style)},
	              {"time_zone", arg_text(settings.time_zone)}));
	events = interface_events(scope);
	check_event(events_find(events, name));
	check_exit(events, events_find(events, name));
	PG_RETURN_VOID();
}

/* Calls add_event with the arguments of alter_event, which has the name first. */
static Datum
add_event_by_name(FunctionCallInfo fcinfo)
{
	call_swap(fcinfo, ARG_PRIORITY, ARG_NAME);
	return winnow_add_event(fcinfo);
}

/* winnow.alter_event */
SQL_FUNCTION(winnow_alter_event)
{
	Scope *scope = edited_interface(fcinfo);
	char *name = call_required_text(fcinfo, 1);

	return redefine(fcinfo,
	                store_run("SELECT * FROM winnow._event WHERE interface = $1 AND name = $2",
	                          ARGS(arg_text(scope->name), arg_text(name))),
	                event_label(scope, name), add_event_by_name);
}

/* winnow.drop_event */
SQL_FUNCTION(winnow_drop_event)
{
	Scope *scope = edited_interface(fcinfo);
	char *name = call_required_text(fcinfo, 1);

	if (store_run("WITH gates AS (DELETE FROM winnow._validation "
	              "               WHERE scope = $1 AND event = $2 AND event <> '') "
	              "DELETE FROM winnow._event WHERE interface = $1 AND name = $2",
	              ARGS(arg_text(scope->name), arg_text(name)))
	        ->processed == 0)
		report_missing(event_label(scope, name), call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
