/*
 * winnow.check_table: one scan for all checks on single rows, and a query for each that compares
 * rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "inspect/direct_scan.h"
#include "inspect/tally.h"
#include "pg/args.h"
#include "pg/citus.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pg/user_context.h"
#include "value/reader.h"

/* An aggregate has fewer than FUNC_MAX_ARGS arguments. */
#define GROUP_MAX_COLUMNS 90

/* Checks with one filter, which one call of the aggregate counts. */
typedef struct CheckGroup
{
	const char *condition;
	List *checks;
	List *indexes;
	List *columns;
} CheckGroup;

typedef struct Inspection
{
	Oid relid;
	Jsonb *list;
	List *checks; /* with NULL for a repeated one */
	TupleDesc desc;
	List *names;
	const char *table; /* with its alias */
	const char *alias;
	int64 *failed;
} Inspection;

/* A check's filter, as SQL. */
static const char *
condition_of(const CheckDef *check)
{
	if (check->filter == NULL)
		return "true";
	return expression_enclose(psprintf("the filter of %s", check->title), check->filter);
}

/* A column's type. */
static Oid
type_of(TupleDesc desc, const char *column)
{
	return TupleDescAttr(desc, desc_find(desc, column))->atttypid;
}

/* Puts a check on a value into a group that has its filter and room for its column. */
static List *
add_to_group(const Inspection *inspection, List *groups, int index)
{
	CheckDef *check = list_nth(inspection->checks, index);
	const char *name = check_column_path(check, inspection->names).column;
	char *column = list_nth(inspection->names, check_find_column(check, name, inspection->names));
	const char *condition = condition_of(check);
	CheckGroup *group = NULL;
	ListCell *cell;

	foreach (cell, groups)
	{
		CheckGroup *other = lfirst(cell);

		if (group == NULL && strcmp(other->condition, condition) == 0 &&
		    (list_length(other->columns) < GROUP_MAX_COLUMNS ||
		     list_member_ptr(other->columns, column)))
			group = other;
	}
	if (group == NULL)
	{
		group = palloc0(sizeof(CheckGroup));
		group->condition = condition;
		groups = lappend(groups, group);
	}
	group->checks = lappend(group->checks, check);
	group->indexes = lappend_int(group->indexes, index);
	group->columns = list_append_unique_ptr(group->columns, column);
	return groups;
}

/*
 * The call that counts a group. Its checks are compiled here too, as an empty table would not
 * refuse one.
 */
static char *
group_call(const Inspection *inspection, const CheckGroup *group)
{
	Oid types[GROUP_MAX_COLUMNS];
	List *indexes = NIL;
	List *names = NIL;
	ListCell *cell;

	foreach (cell, group->indexes)
		indexes = lappend(indexes, psprintf("%d", lfirst_int(cell)));
	foreach (cell, group->columns)
	{
		types[foreach_current_index(cell)] = type_of(inspection->desc, lfirst(cell));
		names = lappend(names, quote_literal_cstr(lfirst(cell)));
	}
	tally_create(group->checks, group->columns, types);
	return psprintf("winnow._tally($1, '{%s}', ARRAY[%s], %s) FILTER (WHERE %s)",
	                strings_join(indexes, ","), strings_join(names, ", "),
	                identifiers_join(group->columns), group->condition);
}

/* Notes the counts in a column of the scan's result, which is null if it had no row. */
static void
note_counts(Inspection *inspection, const SqlResult *result, int column, const List *indexes)
{
	bool isnull;
	Datum counts = sql_datum(result, 0, psprintf("c%d", column), &isnull);

	for (int i = 0; !isnull && i < list_length(indexes); i++)
		inspection->failed[list_nth_int(indexes, i)] =
			((int64 *) ARR_DATA_PTR(DatumGetArrayTypeP(counts)))[i];
}

/* Counts the failures of all checks on single rows, in one scan. */
static void
scan_rows(Inspection *inspection)
{
	List *groups = NIL;
	List *items = NIL;
	List *counted = NIL; /* for each item, the indexes of its checks */
	List *plain = NIL;   /* the indexes of the checks that need no SQL */
	bool needs_sql;
	char *query;
	SqlResult *result;
	ListCell *cell;

	foreach (cell, inspection->checks)
	{
		const CheckDef *check = lfirst(cell);

		if (check != NULL && check->kind == CHECK_EXPRESSION)
		{
			items = lappend(
				items,
				psprintf(
					"ARRAY[pg_catalog.count(*) FILTER (WHERE CASE WHEN %s THEN NOT %s END)] AS c%d",
					condition_of(check), expression_enclose(check->title, check->value),
					list_length(items)));
			counted = lappend(counted, list_make1_int(foreach_current_index(cell)));
		}
		else if (check != NULL && !check_is_on_set(check))
			groups = add_to_group(inspection, groups, foreach_current_index(cell));
	}
	needs_sql = items != NIL;
	foreach (cell, groups)
	{
		needs_sql |= ((CheckDef *) linitial(((CheckGroup *) lfirst(cell))->checks))->filter != NULL;
		plain = list_concat(plain, ((CheckGroup *) lfirst(cell))->indexes);
		items = lappend(
			items, psprintf("%s AS c%d", group_call(inspection, lfirst(cell)), list_length(items)));
		counted = lappend(counted, ((CheckGroup *) lfirst(cell))->indexes);
	}
	if (items == NIL)
		return;
	query = psprintf("SELECT %s FROM %s", strings_join(items, ", "), inspection->table);
	if (!needs_sql &&
	    direct_scan(inspection->relid, query, inspection->list, plain, inspection->failed))
		return;
	result = sql_run(query, ARGS(arg_datum(JSONBOID, JsonbPGetDatum(inspection->list))));
	foreach (cell, counted)
		note_counts(inspection, result, foreach_current_index(cell), lfirst(cell));
}

/* The condition that a row's columns have their parent. Text is converted to the parent's type. */
static char *
parent_exists(const Inspection *inspection, const CheckDef *check, const List *columns)
{
	List *keys;
	Oid parent = check_parent(check, list_length(columns), &keys);
	TupleDesc desc = relation_columns(parent);
	List *matches = NIL;

	for (int i = 0; i < list_length(columns); i++)
	{
		Oid own = type_of(inspection->desc, list_nth(columns, i));
		Oid wanted = type_of(desc, list_nth(keys, i));
		char *value = psprintf("%s.%s", inspection->alias, quote_identifier(list_nth(columns, i)));

		if (type_family(own) != type_family(wanted))
			value = psprintf(
				"winnow.try_cast(%s::pg_catalog.text, NULL::%s)", value,
				format_type_extended(getBaseType(wanted), -1,
			                         FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
		matches = lappend(matches,
		                  psprintf("_parent.%s = %s", quote_identifier(list_nth(keys, i)), value));
	}
	return psprintf("EXISTS (SELECT FROM %s AS _parent WHERE %s)", citus_fetched(parent),
	                strings_join(matches, " AND "));
}

/* Counts the rows that repeat an earlier one's key, or that have no parent. A null passes. */
static int64
compare_rows(const Inspection *inspection, const CheckDef *check)
{
	List *columns = check_columns(check, inspection->names);
	const char *rows;
	ListCell *cell;

	foreach (cell, columns)
		check_find_column(check, lfirst(cell), inspection->names);
	rows = psprintf("FROM %s WHERE %s AND ROW(%s) IS NOT NULL", inspection->table,
	                condition_of(check), identifiers_join(columns));
	return sql_int(
		sql_run(
			check->kind == CHECK_UNIQUE
				? psprintf(
					  "SELECT (pg_catalog.sum(n) - pg_catalog.count(*))::pg_catalog.int8 AS failed "
					  "FROM (SELECT pg_catalog.count(*) %s GROUP BY %s) AS keys (n)",
					  rows, identifiers_join(columns))
				: psprintf("SELECT pg_catalog.count(*) AS failed %s AND NOT %s", rows,
	                       parent_exists(inspection, check, columns)),
			NULL),
		0, "failed");
}

/* Counts the failures of every check, in a transaction that cannot write. */
static void
inspect(Inspection *inspection)
{
	SavedUserContext saved_user = user_context_enter_path(NULL);
	bool was_read_only = XactReadOnly;
	ListCell *cell;

	/* An abort restores this too. */
	XactReadOnly = true;
	/* Compiling the query takes longer than it saves. */
	setting_pin("jit", "off");
	scan_rows(inspection);
	foreach (cell, inspection->checks)
		if (lfirst(cell) != NULL && check_is_on_set(lfirst(cell)))
			inspection->failed[foreach_current_index(cell)] =
				compare_rows(inspection, lfirst(cell));
	XactReadOnly = was_read_only;
	user_context_leave(saved_user);
}

/* winnow.check_table(relation, checks) */
SQL_FUNCTION(winnow_check_table)
{
	Inspection inspection = {0};
	List *warnings = NIL;
	ListCell *cell;

	call_require(fcinfo, 0);
	call_require(fcinfo, 1);
	inspection.relid = PG_GETARG_OID(0);
	inspection.list = PG_GETARG_JSONB_P(1);
	inspection.desc = relation_columns(inspection.relid);
	inspection.names = desc_names(inspection.desc);
	inspection.alias = quote_identifier(get_rel_name(inspection.relid));
	inspection.table = psprintf("%s AS %s", citus_fetched(inspection.relid), inspection.alias);
	inspection.checks = checks_from_json(inspection.list, inspection.names, &warnings);
	inspection.failed = palloc0(sizeof(int64) * list_length(inspection.checks));
	checks_warn(warnings);
	inspect(&inspection);

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, inspection.checks)
	{
		const CheckDef *check = lfirst(cell);

		if (check != NULL)
			call_return_row(fcinfo, ARGS(arg_text(check->path ? check->path : check->name),
			                             arg_text(check_kind_names[check->kind]),
			                             arg_int(inspection.failed[foreach_current_index(cell)])));
	}
	return 0;
}
