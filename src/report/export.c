/* winnow.export: definitions as a script of the calls that made them. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/value_map.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "report/definitions.h"
#include "report/report.h"

#define LINE_WIDTH 100

/* A definition's key, and the setting that it stands for. */
static const char *const settings[][2] = {
	{"search_path", "search_path"}, {"date_style", "DateStyle"}, {"time_zone", "TimeZone"}};

typedef struct Script
{
	StringInfoData text;
	List *names; /* of the scopes in it */
	bool redacts;
	const char *settings[lengthof(settings)]; /* as the script has left them */
	const char *kind;                         /* of the last definition */
} Script;

/* A string as SQL; in dollar quotes where that reads better. */
static char *
literal(const char *value)
{
	if (value == NULL)
		return "NULL";
	if (strpbrk(value, "'\\") != NULL && strstr(psprintf("%s$", value), "$$") == NULL)
		return psprintf("$$%s$$", value);
	return quote_literal_cstr(value);
}

/* One of a call's arguments as SQL. */
static char *
argument_sql(const SqlResult *arguments, int n)
{
	char *value = sql_text(arguments, n, "value");
	List *items = sql_list(arguments, n, "items");
	ListCell *cell;

	foreach (cell, items)
		lfirst(cell) = literal(lfirst(cell));
	if (items != NIL)
		value = psprintf("ARRAY[%s]", strings_join(items, ", "));
	else if (!sql_is_null(arguments, n, "items"))
		value = value ? "'{}'" : "NULL";
	else if (!sql_bool(arguments, n, "is_bare"))
		value = literal(value);
	if (sql_bool(arguments, n, "is_required"))
		return value;
	return psprintf("%s => %s", sql_text(arguments, n, "name"), value);
}

/*
 * Writes a call, less its semicolon. One that is too long for a line has a line for each optional
 * argument.
 */
static void
write_call(Script *script, const char *function, SqlArg definition)
{
	SqlResult *arguments =
		store_run("SELECT * FROM winnow._arguments($1, $2)", ARGS(arg_text(function), definition));
	List *required = NIL;
	List *optional = NIL;
	char *start;
	char *line;

	for (int i = 0; i < arguments->nrows; i++)
	{
		List **list = sql_bool(arguments, i, "is_required") ? &required : &optional;

		*list = lappend(*list, argument_sql(arguments, i));
	}
	start = psprintf("SELECT winnow.%s(%s", function, strings_join(required, ", "));
	optional = lcons(start, optional);
	line = strings_join(optional, ", ");
	appendStringInfo(&script->text, "%s)",
	                 strlen(line) < LINE_WIDTH ? line : strings_join(optional, ",\n    "));
}

/* Takes the settings under which a definition was registered. */
static void
write_settings(Script *script, const SqlResult *items, int n)
{
	for (size_t i = 0; i < lengthof(settings); i++)
	{
		const char *value = sql_text(items, n, settings[i][0]);

		if (value == NULL || (script->settings[i] && strcmp(script->settings[i], value) == 0))
			continue;
		script->settings[i] = value;
		/* A search path is a list of names, quoted already. */
		appendStringInfo(&script->text, "SET LOCAL %s = %s;\n", settings[i][1],
		                 i == 0 ? value : literal(value));
	}
}

/*
 * A value map's definition with its entries. They are read as by a run: the table is its owner's
 * code.
 */
static SqlArg
with_pairs(const Script *script, SqlArg definition, const char *map)
{
	const Target *target = target_get(sql_text(
		store_run(
			"SELECT min(target) AS target FROM winnow._mapping WHERE value_map = $1 AND target = ANY ($2)",
			ARGS(arg_text(map), arg_list(script->names))),
		0, "target"));
	SavedUserContext saved_user = user_context_enter(target->scope->owner, &(Settings){0});

	definition = arg_stored(
		sql_run(
			psprintf("SELECT $1 || jsonb_build_object('pairs', coalesce(jsonb_object_agg(legacy, "
	                 "target), '{}')) AS whole FROM %s",
	                 relation_qualified(value_map_relation(map, target))),
			ARGS(definition)),
		"whole");
	user_context_leave(saved_user);
	return definition;
}

/* Writes a plugin. One that the other server has already may have another path, and stays. */
static void
write_plugin(Script *script, SqlArg definition, const char *name)
{
	if (script->redacts || !superuser())
	{
		appendStringInfo(&script->text,
		                 "-- A superuser must have added and granted the plugin \"%s\".\n", name);
		return;
	}
	write_call(script, "add_plugin", definition);
	appendStringInfo(&script->text,
	                 "\nWHERE NOT EXISTS (SELECT FROM winnow.plugins WHERE name = %s);\n",
	                 literal(name));
}

/* Writes a source's standing fixes and write-offs. */
static void
write_corrections(Script *script, const char *target, const char *source)
{
	const char *scope = psprintf("%s.%s", target, source);
	const char *list = script->redacts
	                       ? NULL
	                       : sql_text(store_run("SELECT winnow._standing_json($1, $2) AS list",
	                                            ARGS(arg_text(target), arg_text(source))),
	                                  0, "list");

	if (script->redacts)
		appendStringInfo(&script->text, "-- The fixes and write-offs of \"%s\" are left out.\n",
		                 scope);
	else if (list != NULL)
		appendStringInfo(
			&script->text,
			"-- These hold the corrected rows' values. A redacted export leaves them out.\n"
			"SELECT winnow.add_corrections(%s, %s);\n",
			literal(scope), literal(list));
}

static void
write_apart(Script *script, const char *target, const char *source)
{
	const char *scope = psprintf("%s.%s", target, source);
	SqlResult *rows = store_run(
		"SELECT source_key, why FROM winnow._apart JOIN winnow._scope AS s USING (owner) "
		"WHERE (s.name, target, source, state) = ($1, $1, $2, 'standing') ORDER BY source_key",
		ARGS(arg_text(target), arg_text(source)));

	if (script->redacts)
		appendStringInfo(&script->text, "-- The rows of \"%s\" that are kept apart are left out.\n",
		                 scope);
	for (int i = 0; i < rows->nrows && !script->redacts; i++)
		appendStringInfo(&script->text, "SELECT winnow.keep_apart(%s, %s, %s);\n", literal(scope),
		                 literal(sql_text(rows, i, "source_key")),
		                 literal(sql_text(rows, i, "why")));
}

/* Writes a definition that is one call. */
static void
write_definition(Script *script, const char *kind, const char *name, SqlArg definition)
{
	if (strcmp(kind, "value_map") == 0)
		definition = with_pairs(script, definition, name);
	if (strcmp(kind, "mapping") == 0)
		write_call(script, "map", definition);
	else
		write_call(script, psprintf("%s_%s", strcmp(kind, "status") == 0 ? "set" : "add", kind),
		           definition);
	appendStringInfoString(&script->text, ";\n");
}

/* Writes what makes one item. */
static void
write_item(Script *script, const SqlResult *items, int n)
{
	const char *kind = sql_text(items, n, "kind");
	const char *name = sql_text(items, n, "name");
	SqlArg definition = {JSONBOID, 0, false};

	definition.value = sql_datum(items, n, "arguments", &definition.isnull);
	if (script->kind == NULL || strcmp(script->kind, kind) != 0 || !sql_is_null(items, n, "sql"))
		appendStringInfoChar(&script->text, '\n');
	script->kind = kind;
	write_settings(script, items, n);
	if (!sql_is_null(items, n, "sql"))
		appendStringInfo(&script->text, "%s\n", sql_text(items, n, "sql"));
	else if (strcmp(kind, "plugin") == 0)
		write_plugin(script, definition, name);
	else if (strcmp(kind, "corrections") == 0)
		write_corrections(script, sql_text(items, n, "target"), name);
	else if (strcmp(kind, "apart") == 0)
		write_apart(script, sql_text(items, n, "target"), name);
	else
		write_definition(script, kind, name, definition);
}

/*
 * Starts the script. It names its encoding, which psql would otherwise take to be the other
 * database's.
 */
static void
write_head(Script *script, const char *kind, const char *name)
{
	initStringInfo(&script->text);
	appendStringInfo(
		&script->text,
		"-- The pg_winnow definitions of %s \"%s\". Run this with psql, as the role that\n"
		"-- is to own them, where their tables, origins and functions exist.\n"
		"\\set ON_ERROR_STOP on\nBEGIN;\nSET LOCAL client_encoding = '%s';\n"
		"SET LOCAL standard_conforming_strings = on;\nSET LOCAL check_function_bodies = off;\n",
		kind, name, pg_encoding_to_char(report_encoding()));
}

/* The names to export. Each must be the current user's. */
static List *
exported_names(const Scope *scope)
{
	List *names = sql_list(store_run("SELECT ARRAY(SELECT winnow._exported_names($1)) AS names",
	                                 ARGS(arg_text(scope->name))),
	                       0, "names");
	ListCell *cell;

	foreach (cell, names)
		scope_require(scope_get(lfirst(cell)), DUTY_OWNER, "export");
	return names;
}

/* winnow.export */
SQL_FUNCTION(winnow_export)
{
	const Scope *scope = scope_get(call_required_text(fcinfo, 0));
	const Source *source =
		scope->kind != SCOPE_INTERFACE && scope->part != NULL ? source_get(scope->text) : NULL;
	Script script = {.names = exported_names(scope), .redacts = call_bool(fcinfo, 1, false)};
	SavedUserContext saved_user = definitions_enter();
	SqlResult *items = store_run(
		"SELECT kind, jsonb_build_object('scope', scope) || definition AS arguments, d.* "
		"FROM winnow._exported($1, $2), jsonb_to_record(definition) "
		"AS d (search_path text, date_style text, time_zone text, sql text, name text, target text)",
		ARGS(arg_list(script.names), arg_text(source ? source->name : NULL)));

	write_head(&script, source ? "source" : scope_kind_names[scope->kind],
	           source ? source->scope : scope->name);
	for (int i = 0; i < items->nrows; i++)
		write_item(&script, items, i);
	appendStringInfoString(&script.text, "\nCOMMIT;\n");
	user_context_leave(saved_user);
	PG_RETURN_TEXT_P(cstring_to_text(script.text.data));
}
