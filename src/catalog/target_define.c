/* Registering areas and targets, and setting statuses. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "catalog/binding.h"
#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/interface.h"
#include "catalog/renamed_schema.h"
#include "catalog/rule.h"
#include "catalog/source_options.h"
#include "catalog/target_options.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/text.h"

#define DEFAULT_KEEP_UNDO 3

/* The arguments of winnow.add_target. */
enum
{
	ARG_NAME,
	ARG_RELATION,
	ARG_MODE,
	ARG_AREA,
	ARG_PRIORITY,
	ARG_KEY,
	ARG_MAX_REJECTS,
	ARG_ALLOW_EMPTY,
	ARG_TOTALS,
	ARG_REJECT_TOGETHER,
	ARG_DESCRIPTION,
	ARG_PREFER,
	ARG_KEEP_UNDO,
	ARG_EXCLUSIVE,
	ARG_MAX_MISSING,
	ARG_ON_REMOVE,
	ARG_HISTORY
};

/* A limit on rows without its spaces; it must be a whole number or a percentage. */
static char *
valid_limit(FunctionCallInfo fcinfo, int n)
{
	const char *given = call_text(fcinfo, n);
	char number[24];
	char *end;
	int length = 0;
	const char *rest;

	if (given == NULL)
		return NULL;
	if (sscanf(given, " %18[0-9.] %n", number, &length) == 1)
	{
		double value = strtod(number, &end);

		rest = given + length;
		if (*end == '\0' && *rest == '\0' && strchr(number, '.') == NULL)
			return pstrdup(number);
		if (*end == '\0' && *rest == '%' && rest[1 + strspn(rest + 1, " ")] == '\0' && value <= 100)
			return psprintf("%s%%", number);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid %s \"%s\"", call_argument_name(fcinfo, n), given),
	        errhint("Give a number of rows, like '100', or a share of at most 100%%, like '5%%'."));
}

/* The name of a relation that rows can be loaded into. */
static char *
valid_table(Oid relid)
{
	char *name = relation_qualified(relid);

	if (!relation_is_table(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("%s is not a table, so it cannot be a target", name));
	return name;
}

/*
 * The schema for a target's generated objects: the current one, when it is first registered or its
 * own has been dropped.
 */
static char *
schema_for(const char *name)
{
	SqlResult *known =
		store_run("SELECT schema_name FROM winnow._target WHERE name = $1", ARGS(arg_text(name)));

	if (known->nrows > 0 && OidIsValid(get_namespace_oid(sql_text(known, 0, "schema_name"), true)))
		return sql_text(known, 0, "schema_name");
	return generated_schema(psprintf("target \"%s\"", name));
}

/* winnow.add_target */
SQL_FUNCTION(winnow_add_target)
{
	Scope *scope = scope_claim(call_required_text(fcinfo, ARG_NAME), SCOPE_TARGET);
	char *area = call_text(fcinfo, ARG_AREA);
	Settings settings = settings_current();
	Oid relid = call_oid(fcinfo, ARG_RELATION);
	const Target *target;

	call_require(fcinfo, ARG_RELATION);
	scope_lock_for_edit(scope);
	target_follow_schema(scope->name);
	if (area != NULL)
		scope_claim(area, SCOPE_AREA);
	define(
		"winnow._target", psprintf("target \"%s\"", scope->name), 1,
		FIELDS(
			{"name", arg_text(scope->name)}, {"relation", arg_text(valid_table(relid))},
			{"mode", arg_text(mode_names[call_choice(fcinfo, ARG_MODE, mode_names, MODE_INSERT)])},
			{"area", arg_text(area)}, {"priority", arg_passed(fcinfo, ARG_PRIORITY, INT4OID)},
			{"key", arg_list(call_list(fcinfo, ARG_KEY))},
			{"max_rejects", arg_text(valid_limit(fcinfo, ARG_MAX_REJECTS))},
			{"allow_empty", arg_bool(call_bool(fcinfo, ARG_ALLOW_EMPTY, false))},
			{"totals", arg_list(call_list(fcinfo, ARG_TOTALS))},
			{"reject_together", arg_list(call_list(fcinfo, ARG_REJECT_TOGETHER))},
			{"description", arg_passed(fcinfo, ARG_DESCRIPTION, TEXTOID)},
			{"exclusive", arg_bool(call_bool(fcinfo, ARG_EXCLUSIVE, false))},
			{"prefer", arg_passed(fcinfo, ARG_PREFER, TEXTOID)},
			{"keep_undo", arg_int(PG_ARGISNULL(ARG_KEEP_UNDO) ? DEFAULT_KEEP_UNDO
	                                                          : PG_GETARG_INT32(ARG_KEEP_UNDO))},
			{"max_missing", arg_text(valid_limit(fcinfo, ARG_MAX_MISSING))},
			{"on_remove", arg_passed(fcinfo, ARG_ON_REMOVE, TEXTOID)},
			{"history", arg_list(call_list(fcinfo, ARG_HISTORY))},
			{"schema_name", arg_text(schema_for(scope->name))},
			{"search_path", arg_text(settings.search_path)},
			{"date_style", arg_text(settings.date_style)},
			{"time_zone", arg_text(settings.time_zone)}));
	target = target_get(scope->name);
	binding_registered_key(target, relation_columns(relid));
	target_require_options(target);
	sources_require_mode(target);
	PG_RETURN_VOID();
}

/* winnow.alter_target */
SQL_FUNCTION(winnow_alter_target)
{
	Target *target = target_get_for_edit(call_required_text(fcinfo, ARG_NAME));

	return redefine(
		fcinfo,
		store_run("SELECT * FROM winnow._target WHERE name = $1", ARGS(arg_text(target->name))),
		psprintf("target \"%s\"", target->name), winnow_add_target);
}

/* winnow.drop_target */
SQL_FUNCTION(winnow_drop_target)
{
	Scope *scope = scope_to_drop(fcinfo, SCOPE_TARGET);
	Target *target;
	ListCell *cell;

	if (scope == NULL)
		PG_RETURN_VOID();
	target = target_get_for_edit(scope->name);
	foreach (cell, target_sources(target))
		source_require_unread(lfirst(cell), true);
	foreach (cell, rules_get(target, NULL))
		rule_drop(lfirst(cell));
	foreach (cell, target_sources(target))
		source_drop(lfirst(cell));
	scope_drop(scope);
	PG_RETURN_VOID();
}

/* winnow.add_area */
SQL_FUNCTION(winnow_add_area)
{
	scope_claim(call_required_text(fcinfo, 0), SCOPE_AREA);
	PG_RETURN_VOID();
}

/* winnow.drop_area */
SQL_FUNCTION(winnow_drop_area)
{
	Scope *scope = scope_to_drop(fcinfo, SCOPE_AREA);

	if (scope != NULL)
		scope_drop(scope);
	PG_RETURN_VOID();
}

/* winnow.set_status */
SQL_FUNCTION(winnow_set_status)
{
	Scope *scope = scope_get(call_required_text(fcinfo, 0));
	SqlArg status =
		arg_text(status_names[choice_of("status", call_required_text(fcinfo, 1), status_names)]);
	char *rule = call_text(fcinfo, 2);
	Source *source;

	if (rule != NULL)
	{
		Target *target = target_of_scope(scope->text, true, &source);

		rule_get(target, source, rule);
		store_run(
			"UPDATE winnow._rule SET status = $1 WHERE target = $2 AND source = $3 AND name = $4",
			ARGS(status, arg_text(target->name), arg_rule_source(source), arg_text(rule)));
	}
	else if (scope->part != NULL && scope->kind == SCOPE_INTERFACE)
		event_set_status(scope, status);
	else if (scope->part != NULL)
	{
		source = source_get_for_edit(scope->text);
		store_run("UPDATE winnow._source SET status = $1 WHERE target = $2 AND name = $3",
		          ARGS(status, arg_text(scope->name), arg_text(source->name)));
	}
	else
	{
		scope_lock_for_edit(scope);
		store_run("UPDATE winnow._scope SET status = $1 WHERE name = $2",
		          ARGS(status, arg_text(scope->name)));
	}
	PG_RETURN_VOID();
}
