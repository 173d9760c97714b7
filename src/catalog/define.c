/* What all add_* and alter_* functions share. */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/lsyscache.h"

#include "catalog/define.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pg/user_context.h"

/* Set while an alter_* function runs: whoever calls one needs no notice of the change. */
static bool change_is_meant;

/* Stores a row of a catalog table; see the header. */
Definition
define(const char *table, const char *label, int nkeys, const Field *fields)
{
	List *columns = NIL;
	List *parameters = NIL;
	const char *keys;
	const char *key_parameters;
	SqlArg *args;
	SqlResult *result;

	for (int i = 0; fields[i].column != NULL; i++)
	{
		columns = lappend(columns, unconstify(char *, fields[i].column));
		parameters = lappend(parameters, psprintf("$%d", i + 1));
	}
	args = palloc0(sizeof(SqlArg) * (list_length(columns) + 1));
	for (int i = 0; i < list_length(columns); i++)
		args[i] = fields[i].value;
	keys = identifiers_join(list_truncate(list_copy(columns), nkeys));
	key_parameters = strings_join(list_truncate(list_copy(parameters), nkeys), ", ");

	result = store_run(
		psprintf("WITH before AS (SELECT t::text AS image FROM %1$s AS t WHERE (%2$s) = (%3$s)) "
	             "INSERT INTO %1$s AS t (%4$s) VALUES (%5$s) "
	             "ON CONFLICT (%2$s) DO UPDATE SET (%4$s) = ROW(%5$s) "
	             "RETURNING t::text = (SELECT image FROM before) AS same",
	             table, keys, key_parameters, identifiers_join(columns),
	             strings_join(parameters, ", ")),
		args);
	if (sql_is_null(result, 0, "same"))
		return DEFINITION_NEW;
	if (sql_bool(result, 0, "same"))
		return DEFINITION_SAME;
	if (!change_is_meant && label != NULL)
		ereport(NOTICE, errmsg("replacing the definition of %s", label));
	return DEFINITION_CHANGED;
}

/* A stored column as text, or NULL if the row has no such column. */
static char *
stored_text(const SqlResult *stored, const char *column)
{
	return desc_find(stored->desc, column) < 0 ? NULL : sql_text(stored, 0, column);
}

/* Gives an argument the value of the stored column of its name. */
static void
fill_argument(FunctionCallInfo fcinfo, int n, Oid type, const SqlResult *stored, const char *name)
{
	int column = desc_find(stored->desc, name);
	Oid input;
	Oid parameter;

	if (column < 0 || sql_is_null(stored, 0, name))
		return;
	fcinfo->args[n].value = sql_datum(stored, 0, name, &fcinfo->args[n].isnull);
	if (TupleDescAttr(stored->desc, column)->atttypid == type)
		return;
	/* Relations are stored by name. */
	getTypeInputInfo(type, &input, &parameter);
	fcinfo->args[n].value = OidInputFunctionCall(input, sql_text(stored, 0, name), parameter, -1);
}

/* The body of an alter_* function; see the header. */
Datum
redefine(FunctionCallInfo call, const SqlResult *stored, const char *label, PGFunction add)
{
	/* A copy, as the executor sets a call's constant arguments only once for all its rows. */
	Size size = SizeForFunctionCallInfo(call->nargs);
	FunctionCallInfo fcinfo = memcpy(palloc(size), call, size);
	List *names = call_declared_names(call);
	int reset_at = strings_find(names, "reset");
	List *reset = call_list(call, reset_at);
	Oid *types;
	int nargs;
	Settings callers = settings_current();
	SavedUserContext saved_user;
	volatile Datum result = 0;
	ListCell *cell;

	if (stored->nrows == 0)
		report_missing(label, false);
	get_func_signature(fcinfo->flinfo->fn_oid, &types, &nargs);
	names = list_delete_nth_cell(names, reset_at);
	fcinfo->nargs--;
	for (int n = 0; n < fcinfo->nargs; n++)
	{
		int declared_at = n < reset_at ? n : n + 1;

		fcinfo->args[n] = call->args[declared_at];
		if (PG_ARGISNULL(n) && strings_find(reset, list_nth(names, n)) < 0)
			fill_argument(fcinfo, n, types[declared_at], stored, list_nth(names, n));
	}
	foreach (cell, reset)
		if (strings_find(names, lfirst(cell)) < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("there is no \"%s\" to reset", (char *) lfirst(cell)),
			        errhint("The arguments are: %s.", strings_join(names, ", ")));

	saved_user = user_context_enter(InvalidOid, &(Settings){stored_text(stored, "search_path"),
	                                                        stored_text(stored, "date_style"),
	                                                        stored_text(stored, "time_zone")});
	/* Its schemas have all been dropped or renamed. */
	if (schemas_in_path() == NIL)
		setting_pin("search_path", callers.search_path);
	change_is_meant = true;
	PG_TRY();
	{
		result = add(fcinfo);
	}
	PG_FINALLY();
	{
		change_is_meant = false;
	}
	PG_END_TRY();
	user_context_leave(saved_user);
	return result;
}

/* Says that there is no such definition. */
void
report_missing(const char *label, bool if_exists)
{
	if (!if_exists)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("%s does not exist", label));
	ereport(NOTICE, errmsg("%s does not exist, skipping", label));
}

/* The settings recorded in a catalog row. */
Settings
settings_of(const SqlResult *rows, int row)
{
	return (Settings){sql_text(rows, row, "search_path"), sql_text(rows, row, "date_style"),
	                  sql_text(rows, row, "time_zone")};
}

/* The scope that a drop_* function names, locked; NULL if there is none and that is allowed. */
Scope *
scope_to_drop(FunctionCallInfo fcinfo, ScopeKind kind)
{
	char *name = call_required_text(fcinfo, 0);
	Scope *scope = scope_find(name);

	if (scope == NULL || scope->kind != kind || scope->part != NULL)
	{
		report_missing(psprintf("%s \"%s\"", scope_kind_names[kind], name),
		               call_bool(fcinfo, 1, false));
		return NULL;
	}
	scope_lock_for_edit(scope);
	return scope;
}
