/* Telling the rules whose result for one row can depend on the table's other rows. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "rule/cross_row.h"

/* How often a query reads a table, through other views too. */
typedef struct Readings
{
	Oid table;
	List *views; /* those that the walk is inside */
	int count;
	Bitmapset *attnums;   /* that are read, less FirstLowInvalidHeapAttributeNumber */
	bool calls_user_code; /* which may read any */
} Readings;

/* Has a user's function the table's name in its text? What a body reads cannot be known better. */
static bool
function_names_table(Oid function, void *readings)
{
	return function >= FirstNormalObjectId &&
	       store_run(
			   "SELECT FROM pg_proc WHERE oid = $1 "
			   "AND strpos(lower(coalesce(pg_get_function_sqlbody(oid), prosrc)), lower($2)) > 0",
			   ARGS(arg_datum(OIDOID, ObjectIdGetDatum(function)),
	                arg_text(get_rel_name(((const Readings *) readings)->table))))
	               ->nrows > 0;
}

static bool
function_may_read(Oid function, void *arg pg_attribute_unused())
{
	return function >= FirstNormalObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

/* The parser has noted the columns that a query reads, for the check of privileges. */
static void
note_columns(Readings *readings, const Query *query)
{
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->relid != readings->table)
			continue;
#if PG_VERSION_NUM >= 160000
		readings->attnums = bms_add_members(
			readings->attnums, getRTEPermissionInfo(query->rteperminfos, entry)->selectedCols);
#else
		readings->attnums = bms_add_members(readings->attnums, entry->selectedCols);
#endif
	}
}

/* Counts a query's readings of the table. On 15, a view names itself as OLD and NEW. */
static bool
count_readings(Node *node, void *arg)
{
	Readings *readings = arg;
	Oid relid;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		note_columns(readings, (Query *) node);
		return query_tree_walker((Query *) node, count_readings, arg, QTW_EXAMINE_RTES_BEFORE);
	}
	readings->calls_user_code =
		readings->calls_user_code || check_functions_in_node(node, function_may_read, NULL);
	readings->count += check_functions_in_node(node, function_names_table, readings);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, count_readings, arg);
	relid = ((RangeTblEntry *) node)->relid;
	readings->count += relid == readings->table;
	if (get_rel_relkind(relid) == RELKIND_VIEW && !list_member_oid(readings->views, relid))
	{
		readings->views = lappend_oid(readings->views, relid);
		count_readings((Node *) view_query(relid), arg);
		readings->views = list_delete_last(readings->views);
	}
	return false;
}

static Readings
find_readings(Oid view, Oid table)
{
	Readings readings = {.table = table, .views = list_make1_oid(view)};

	count_readings((Node *) view_query(view), &readings);
	return readings;
}

int
view_count_readings(Oid view, Oid table)
{
	return find_readings(view, table).count;
}

Bitmapset *
view_columns_unread(Oid view, const Stage *stage)
{
	Readings readings = find_readings(view, stage->relid);
	Bitmapset *unread = NULL;

	if (readings.calls_user_code ||
	    bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, readings.attnums))
		return NULL;
	for (int i = 0; i < stage->positions->maplen; i++)
		if (stage->positions->attnums[i] > 0 &&
		    !bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, readings.attnums))
			unread = bms_add_member(unread, stage->positions->attnums[i] - 1);
	return bms_del_member(unread, stage->columns->natts - 1);
}

int
query_find_table(const Query *query, Oid table)
{
	ListCell *cell;

	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relid == table)
			return foreach_current_index(cell) + 1;
	return 0;
}

/* Does a view name each row by that row's own key? */
static bool
names_own_rows(const Query *query, const RuleShape *shape, Oid table, int index)
{
	ListCell *column;
	ListCell *from;

	forboth (column, shape->naming, from, shape->naming_from)
	{
		const Var *key =
			(Var *) list_nth_node(TargetEntry, query->targetList, lfirst_int(from))->expr;

		if (!IsA(key, Var) || key->varno != index ||
		    key->varattno != get_attnum(table, desc_name(shape->table_columns, lfirst_int(column))))
			return false;
	}
	return true;
}

bool
view_treats_rows_apart(const Query *query, const RuleShape *shape, Oid table)
{
	int readings = view_count_readings(shape->view, table);
	int index = query_find_table(query, table);

	if (readings == 0)
		return true;
	return readings == 1 && index > 0 && !query->hasAggs && !query->hasWindowFuncs &&
	       query->groupClause == NIL && !query->hasDistinctOn && query->limitCount == NULL &&
	       query->limitOffset == NULL && rt_fetch(index, query->rtable)->tablesample == NULL &&
	       names_own_rows(query, shape, table, index);
}
