/* winnow.fix, write_off, withdraw and reprocess: which rejects, and which values. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"

#include "correction/causes.h"
#include "ledger/corrections.h"
#include "ledger/matches.h"
#include "ledger/planning.h"
#include "pg/args.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/text.h"
#include "pipeline/input.h"
#include "pipeline/rendering.h"
#include "source/batch_reader.h"
#include "value/reader.h"

/* The reason given for a correction. */
static const char *
require_why(FunctionCallInfo fcinfo, int n)
{
	const char *why = call_required_text(fcinfo, n);

	if (why[strspn(why, " \t\r\n")] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"why\" must not be blank"),
		        errhint("It is kept for whoever has to account for the row."));
	return why;
}

/* The changes of a fix, as rows of key, value and type. */
static SqlResult *
require_changes(FunctionCallInfo fcinfo, int n)
{
	call_require(fcinfo, n);
	if (!JB_ROOT_IS_OBJECT(PG_GETARG_JSONB_P(n)) || JB_ROOT_COUNT(PG_GETARG_JSONB_P(n)) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"changes\" must be a JSON object that names at least one column"),
		        errhint("Write it like '{\"amount\": \"12.50\"}'."));
	return store_run("SELECT key, value #>> '{}' AS value, value::text AS json, "
	                 "jsonb_typeof(value) = 'number' AS is_number FROM jsonb_each($1)",
	                 ARGS(arg_passed(fcinfo, n, JSONBOID)));
}

/* Waits for a run of a target, and holds off the next. */
static Target *
lock_target(const char *name)
{
	const Scope *scope = target_get(name)->scope;

	if (target_is_running(name))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("the rejects of target \"%s\" cannot be changed from inside its run", name));
	scope_require(scope, DUTY_REVIEWER, "correct the rejects of");
	scope_hold(scope);
	return target_get(name);
}

/*
 * Locks the target that a row of the ledger names, unless it has been dropped. Another's row is as
 * good as none.
 */
static Target *
lock_target_of(const char *what, const char *table, int64 id)
{
	SqlResult *row = ledger_by_id(
		psprintf(
			"SELECT x.target, x.owner, s.name IS NOT NULL AS registered FROM winnow._%2$s AS x "
			"LEFT JOIN winnow._scope AS s ON (s.name, s.kind, s.owner) = (x.target, 'target', x.owner) "
			"WHERE %1$s_id = $1",
			what, table),
		ARGS(arg_int(id)));

	if (row->nrows == 0 || !duty_held((Oid) sql_int(row, 0, "owner"), DUTY_ANY))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("you have no %s " INT64_FORMAT, what, id));
	duty_require((Oid) sql_int(row, 0, "owner"), DUTY_REVIEWER, psprintf("change a %s", what));
	return sql_bool(row, 0, "registered") ? lock_target(sql_text(row, 0, "target")) : NULL;
}

/* The open reject that an id means: itself, or the one that it became by failing again. */
static SqlArg
require_open(int64 id)
{
	SqlResult *row =
		store_run("SELECT state, CASE WHEN " REJECT_IS_OPEN " THEN ARRAY[reject_id] END AS ids "
	              "FROM winnow._reject AS j WHERE reject_id = $1",
	              ARGS(arg_int(id)));
	const char *state = row->nrows > 0 ? sql_text(row, 0, "state") : "purged";
	SqlArg ids = {INT8ARRAYOID, 0, true};

	if (strcmp(state, "superseded") == 0)
		row = ledger_by_id(
			"SELECT array_agg(j.reject_id) AS ids FROM winnow._reject AS o, winnow._reject AS j "
			"WHERE o.reject_id = $1 AND j.first_reject_id = coalesce(o.first_reject_id, o.reject_id) "
			"AND j.delivery_id = coalesce(o.delivery_id, o.input_id) AND " REJECT_IS_OPEN,
			ARGS(arg_int(id)));
	if (row->nrows > 0)
		ids.value = sql_datum(row, 0, "ids", &ids.isnull);
	if (ids.isnull)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("reject " INT64_FORMAT " is no longer open: its state is %s", id, state),
		        strcmp(state, "superseded") == 0
		            ? errhint("Its row has been read again since. If that failed too, "
		                      "winnow.rejects has a newer reject.")
		            : 0);
	return ids;
}

/* Adds a row's first column to an array. */
static void
collect_id(TupleTableSlot *row, void *array)
{
	accumArrayResult(array, row->tts_values[0], false, INT8OID, CurrentMemoryContext);
}

/* Locks a target, and finds its open rejects that meet a condition. The caller's rights apply. */
static SqlArg
choose_rejects(const Scope *scope, const Target *target, const char *condition, bool to_fix)
{
	ArrayBuildState *ids = initArrayResult(INT8OID, CurrentMemoryContext, false);
	bool isnull;
	SqlResult *own;

	lock_target(target->name);
	sql_each(psprintf("SELECT reject_id FROM (SELECT * FROM winnow.rejects "
	                  "WHERE target OPERATOR(pg_catalog.=) %s AND source OPERATOR(pg_catalog.=) %s "
	                  "AND state OPERATOR(pg_catalog.=) ANY ('{open,provisional,fixed}') OFFSET 0) "
	                  "AS rejects WHERE %s",
	                  quote_literal_cstr(target->name),
	                  scope->part ? quote_literal_cstr(scope->part) : "source", condition),
	         NIL, collect_id, ids);
	/*
	 * The name may once have been another role's. A row with no values meets IS NULL by accident.
	 */
	own =
		ledger_by_id("SELECT ARRAY(SELECT reject_id FROM winnow._reject WHERE reject_id = ANY ($1) "
	                 "AND owner = $2 AND (original IS NOT NULL OR NOT $3)) AS ids",
	                 ARGS(arg_datum(INT8ARRAYOID, makeArrayResult(ids, CurrentMemoryContext)),
	                      arg_role(target->scope->owner), arg_bool(to_fix)));
	return arg_datum(INT8ARRAYOID, sql_datum(own, 0, "ids", &isnull));
}

/* A fix's value as a column of the stage would write it. Text stays as it is given. */
static char *
canonical_value(const Source *source, TupleDesc stage, int column, const SqlResult *changes, int n)
{
	Oid type = TupleDescAttr(stage, column)->atttypid;
	char *given = sql_text(changes, n, "value");
	const ValueFormat *format = value_format(source->options);
	Family family = type_family(type);
	bool isnull = false;
	const Refusal *refusal;
	Datum value;

	if (format->decimal_mark == ',' && sql_bool(changes, n, "is_number") &&
	    (family == FAMILY_STRING || family_is_number(family)))
		given = unconstify(char *, json_with_decimal_comma(span_of(given)).data);
	if (given == NULL || type == TEXTOID || type == VARCHAROID || type == BPCHAROID)
		return given;
	/* A spreadsheet can only give a document as a string. */
	if (type == JSONBOID && *given != '{' && *given != '[')
		given = sql_text(changes, n, "json");
	value = CStringGetTextDatum(given);
	refusal = convert_value(converter_create(TEXTOID, type, -1, format, desc_name(stage, column)),
	                        &value, &isnull);
	if (refusal != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s: %s", desc_name(stage, column), refusal->reason),
		        errdetail("In the row that a fix edits, this column has the type %s.",
		                  format_type_be(type)));
	return isnull ? NULL : datum_to_text(value, type);
}

/* Fixes rejects of one source that were read together. One that a rule added is fixed as pushed. */
static int64
fix_alike(const Source *source, const SqlResult *groups, int group, const SqlResult *changes,
          const char *why)
{
	SavedUserContext saved_user = rendering_enter(source);
	bool added = sql_bool(groups, group, "added");
	const List *columns = sql_list(groups, group, added ? "fields" : "columns");
	TupleDesc stage = added ? source_push_columns(source) : source_stage_columns(source);
	SqlArg ids = {INT8ARRAYOID, 0, true};
	List *names = NIL;
	List *values = NIL;

	for (int i = 0; i < changes->nrows; i++)
	{
		char *name = sql_text(changes, i, "key");
		int column = desc_find(stage, name);

		if (strings_find(columns, name) < 0 || column < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("the rejected row of source \"%s\" has no column \"%s\"", source->scope,
			               name),
			        errhint("A fix edits the row as %s, whose columns are: %s.",
			                added ? "pushed" : "read", identifiers_join(columns)));
		names = lappend(names, name);
		values = lappend(values, canonical_value(source, stage, column, changes, i));
	}
	user_context_leave(saved_user);
	ids.value = sql_datum(groups, group, "ids", &ids.isnull);
	return corrections_fix(ids, added, names, values, why);
}

/*
 * Fixes open rejects of a target. Grouping on the bare input_id would draw the plan to its index.
 */
static int64
fix_rejects(const Target *target, SqlArg ids, const SqlResult *changes, const char *why)
{
	SqlResult *groups = ledger_by_id(
		"SELECT i.source, coalesce(i.batch_id, 0) AS batch_id, i.columns, i.fields, ids, added FROM ("
		"SELECT input_id + 0 AS input_id, original IS NULL AND transformed IS NOT NULL AS added, "
		"array_agg(reject_id) AS ids FROM winnow._reject WHERE reject_id = ANY ($1) GROUP BY 1, 2) AS j" WITH_INPUT,
		ARGS(ids));
	int64 count = 0;

	for (int i = 0; i < groups->nrows; i++)
		count += fix_alike(batch_source(target_source(target, sql_text(groups, i, "source")),
		                                sql_int(groups, i, "batch_id")),
		                   groups, i, changes, why);
	return count;
}

/* Writes off open rejects of a target that is locked, and perhaps all those that wait for them. */
static int64
write_off(SqlArg ids, const char *why, bool cascade)
{
	int64 count = corrections_write_off(ids, why);
	const SqlResult *waiting = cascade ? causes_dependents(ids) : NULL;

	if (waiting == NULL || waiting->nrows == 0)
		return count;
	/* A run may replace those rejects until their targets are locked. */
	for (int i = 0; i < waiting->nrows; i++)
		lock_target(sql_text(waiting, i, "target"));
	waiting = causes_dependents(ids);
	for (int i = 0; i < waiting->nrows; i++)
	{
		lock_target(sql_text(waiting, i, "target"));
		ids.value = sql_datum(waiting, i, "ids", &ids.isnull);
		count += corrections_write_off(ids, why);
	}
	return count;
}

/* Fixes or, with no changes, writes off the rejects of the call's scope that meet its condition. */
static int64
correct_where(FunctionCallInfo fcinfo, const SqlResult *changes)
{
	const Scope *scope = scope_get(call_required_text(fcinfo, 0));
	const char *why = require_why(fcinfo, changes ? 2 : 1);
	char *condition = expression_enclose("condition", call_required_text(fcinfo, changes ? 3 : 2));
	int64 count = 0;
	ListCell *cell;

	foreach (cell, scope_targets(scope))
	{
		SqlArg ids = choose_rejects(scope, lfirst(cell), condition, changes != NULL);

		count += changes ? fix_rejects(lfirst(cell), ids, changes, why)
		                 : write_off(ids, why, call_bool(fcinfo, 3, false));
	}
	return count;
}

/* The first argument, an id. */
static int64
require_id(FunctionCallInfo fcinfo)
{
	call_require(fcinfo, 0);
	return PG_GETARG_INT64(0);
}

/* winnow.fix(reject_id, changes, why) */
SQL_FUNCTION(winnow_fix)
{
	int64 id = require_id(fcinfo);
	const SqlResult *changes = require_changes(fcinfo, 1);
	const char *why = require_why(fcinfo, 2);
	const Target *target = lock_target_of("reject", "reject", id);

	if (target == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("the target of reject " INT64_FORMAT " has been dropped", id),
		        errhint("The reject can still be written off."));
	PG_RETURN_INT64(fix_rejects(target, require_open(id), changes, why));
}

/* winnow.fix(scope, changes, why, condition) */
SQL_FUNCTION(winnow_fix_where)
{
	PG_RETURN_INT64(correct_where(fcinfo, require_changes(fcinfo, 1)));
}

/* winnow.write_off(reject_id, why, cascade) */
SQL_FUNCTION(winnow_write_off)
{
	int64 id = require_id(fcinfo);
	const char *why = require_why(fcinfo, 1);

	lock_target_of("reject", "reject", id);
	PG_RETURN_INT64(write_off(require_open(id), why, call_bool(fcinfo, 2, false)));
}

/* winnow.write_off(scope, why, condition, cascade) */
SQL_FUNCTION(winnow_write_off_where)
{
	PG_RETURN_INT64(correct_where(fcinfo, NULL));
}

/* winnow.withdraw(correction_id, why) */
SQL_FUNCTION(winnow_withdraw)
{
	int64 id = require_id(fcinfo);
	const char *why = require_why(fcinfo, 1);
	bool is_apart =
		store_run("SELECT FROM winnow._apart WHERE correction_id = $1", ARGS(arg_int(id)))->nrows >
		0;
	const Target *target = lock_target_of("correction", is_apart ? "apart" : "correction", id);

	if (is_apart && apart_withdraw(id, why))
		PG_RETURN_VOID();
	if (store_run(
			"SELECT FROM winnow._correction WHERE correction_id = $1 AND state IN ('standing', 'once')",
			ARGS(arg_int(id)))
	        ->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("correction " INT64_FORMAT " has already ended", id));
	correction_withdraw(id, why, target != NULL && mode_merges(target->mode));
	PG_RETURN_VOID();
}

/* winnow.keep_apart(scope, source_key, why) */
SQL_FUNCTION(winnow_keep_apart)
{
	const Source *source = source_get(call_required_text(fcinfo, 0));
	const char *key = call_required_text(fcinfo, 1);
	const char *why = require_why(fcinfo, 2);

	lock_target(source->target->name);
	if (apart_add(source->target->name, source->name, key, why) > 0)
		ereport(
			NOTICE,
			errmsg(
				"row \"%s\" of source \"%s\" had been merged with others, and the next run that reads them parts them",
				key, source->scope),
			errhint(
				"Values that were filled in stay. To take those back too, undo the run that merged them."));
	PG_RETURN_VOID();
}
