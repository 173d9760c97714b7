/* Reading interfaces and events from the catalog. */
#include "postgres.h"

#include "catalog/define.h"
#include "catalog/interface.h"
#include "pg/text.h"

const char *const action_names[] = {"run", "validate", "call", "external", "review", NULL};
const char *const pause_names[] = {"always", "errors", "warnings", NULL};

/* The scope of an interface or an event. */
Scope *
interface_scope(const char *text)
{
	Scope *scope = scope_find(text);

	if (scope == NULL || scope->kind != SCOPE_INTERFACE)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("interface \"%.*s\" does not exist", (int) strcspn(text, "."), text),
		        errhint("winnow.interfaces lists them, and winnow.add_interface registers one."));
	return scope;
}

/* An event from its catalog row. */
static Event *
event_read(const Scope *interface, const SqlResult *rows, int row)
{
	Event *event = palloc0(sizeof(Event));

	event->interface = interface;
	event->name = sql_text(rows, row, "name");
	event->priority = (int) sql_int(rows, row, "priority");
	event->action = choice_of("action", sql_text(rows, row, "action"), action_names);
	event->argument = sql_text(rows, row, "argument");
	event->condition = sql_text(rows, row, "condition");
	event->on_failure = sql_text(rows, row, "on_failure");
	event->status = choice_of("status", sql_text(rows, row, "status"), status_names);
	event->settings = settings_of(rows, row);
	event->skip_rules = sql_list(rows, row, "skip_rules");
	event->continue_on_error = sql_bool(rows, row, "continue_on_error");
	event->skip_if_no_rules = sql_bool(rows, row, "skip_if_no_rules");
	event->pause = choice_of("pause", sql_text(rows, row, "pause"), pause_names);
	event->as_given.type = JSONBOID;
	event->as_given.value = sql_datum(rows, row, "settings", &event->as_given.isnull);
	return event;
}

/* An interface's events. The settings of an external one are its plugin's business. */
List *
interface_events(const Scope *interface)
{
	SqlResult *rows = store_run(
		"SELECT e.*, ARRAY(SELECT jsonb_array_elements_text(ours -> 'skip_rules')) AS skip_rules, "
		"       coalesce(ours -> 'continue_on_error' = 'true', true) AS continue_on_error, "
		"       coalesce(ours -> 'skip_if_no_rules' = 'true', true) AS skip_if_no_rules, "
		"       coalesce(ours ->> 'pause', 'always') AS pause "
		"FROM winnow._event AS e, "
		"     LATERAL (SELECT CASE WHEN action <> 'external' THEN settings END AS ours) AS s "
		"WHERE interface = $1 ORDER BY priority, name COLLATE \"C\"",
		ARGS(arg_text(interface->name)));
	List *events = NIL;

	for (int i = 0; i < rows->nrows; i++)
		events = lappend(events, event_read(interface, rows, i));
	return events;
}

/* The event of this name in a list, or NULL. */
Event *
events_find(const List *events, const char *name)
{
	ListCell *cell;

	foreach (cell, events)
		if (strcmp(((Event *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

/* How messages name an event. */
char *
event_label(const Scope *interface, const char *name)
{
	return psprintf("event \"%s\" of interface \"%s\"", name, interface->name);
}

/* An event that must exist. */
Event *
event_get(const Scope *interface, const char *name)
{
	Event *event = events_find(interface_events(interface), name);

	if (event == NULL)
		report_missing(event_label(interface, name), false);
	return event;
}

/* Sets the status of the event that a scope names. */
void
event_set_status(const Scope *scope, SqlArg status)
{
	scope_lock_for_edit(scope);
	store_run("UPDATE winnow._event SET status = $1 WHERE interface = $2 AND name = $3",
	          ARGS(status, arg_text(scope->name), arg_text(event_get(scope, scope->part)->name)));
}
