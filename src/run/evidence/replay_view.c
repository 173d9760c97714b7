/* Reading a rule's view for a replay: whether it can be trusted, and how to run it on one row. */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "catalog/value_map.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "run/evidence/replay_view.h"

/* The server's stable functions whose results change with more than the settings that a run pins.
 */
static const char *const fickle_functions[] = {
	"now", "transaction_timestamp", "statement_timestamp", "age", "current_setting", NULL};

/* What a view may read and still give the same whenever it is run. */
typedef struct Bounds
{
	Oid view;
	Oid table;
	bool allows_maps;
} Bounds;

/* How often a query reads a table, through other views too. */
typedef struct Readings
{
	Oid table;
	List *views; /* those that the walk is inside */
	int count;
} Readings;

/* Might a function give another result another day? */
static bool
function_is_open(Oid function, void *bounds)
{
	char volatility = func_volatile(function);

	if (volatility != PROVOLATILE_STABLE)
		return volatility == PROVOLATILE_VOLATILE;
	if (function < FirstUnpinnedObjectId)
		return choice_find(get_func_name(function), fickle_functions) >= 0;
	return get_func_namespace(function) != get_namespace_oid("winnow", false) ||
	       (function_is_look_up(function) && !((Bounds *) bounds)->allows_maps);
}

/* Finds a part of a query that looks past its bounds. */
static bool
find_open(Node *node, void *arg)
{
	const Bounds *bounds = arg;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_RELATION &&
		       ((RangeTblEntry *) node)->relid != bounds->table &&
		       ((RangeTblEntry *) node)->relid != bounds->view;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_open, arg, QTW_EXAMINE_RTES_BEFORE);
	return IsA(node, SQLValueFunction) || check_functions_in_node(node, function_is_open, arg) ||
	       expression_tree_walker(node, find_open, arg);
}

/* Might a view give other rows for the same table? */
bool
view_is_open(Oid view, Oid table, bool allows_maps)
{
	return find_open((Node *) view_query(view), &(Bounds){view, table, allows_maps});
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
		return query_tree_walker((Query *) node, count_readings, arg, QTW_EXAMINE_RTES_BEFORE);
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

/* The table's place in a query's own range table, or 0. */
static int
find_table(const Query *query, Oid table)
{
	ListCell *cell;

	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relid == table)
			return foreach_current_index(cell) + 1;
	return 0;
}

/* The expression of one of a view's columns. */
static Node *
output_of(const Query *query, int column)
{
	return (Node *) list_nth_node(TargetEntry, query->targetList, column)->expr;
}

/* Does a view name each row by that row's own key? */
static bool
names_own_rows(const Query *query, const RuleShape *shape, Oid table, int index)
{
	ListCell *column;
	ListCell *from;

	forboth (column, shape->naming, from, shape->naming_from)
	{
		const Var *key = (Var *) output_of(query, lfirst_int(from));

		if (!IsA(key, Var) || key->varno != index ||
		    key->varattno != get_attnum(table, desc_name(shape->table_columns, lfirst_int(column))))
			return false;
	}
	return true;
}

/* Does a view's verdict on one of the table's rows depend on no other? */
static bool
judges_rows_apart(Query *query, const RuleShape *shape, Oid table, int index)
{
	Readings readings = {table, list_make1_oid(shape->view), 0};

	count_readings((Node *) query, &readings);
	if (readings.count == 0)
		return true;
	return readings.count == 1 && index > 0 && !query->hasAggs && !query->hasWindowFuncs &&
	       query->groupClause == NIL && !query->hasDistinctOn && query->limitCount == NULL &&
	       query->limitOffset == NULL && rt_fetch(index, query->rtable)->tablesample == NULL &&
	       names_own_rows(query, shape, table, index);
}

/* The names of the table's columns that a view's conditions and new values read. */
static List *
columns_read(const Query *query, const RuleShape *shape, Oid table, int index)
{
	List *parts = list_make1(query->jointree);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->lateral)
			return desc_names(shape->table_columns);
	foreach (cell, shape->written_from)
		parts = lappend(parts, output_of(query, lfirst_int(cell)));
	foreach (cell, pull_vars_of_level((Node *) parts, 0))
	{
		const Var *var = lfirst(cell);

		if (var->varno == index && var->varattno <= 0)
			return desc_names(shape->table_columns);
		if (var->varno == index)
			names = lappend(names, get_attname(table, var->varattno, false));
	}
	return names;
}

/* Has a query read a name in the table's place. Its columns go by today's names. */
static void
read_instead(RangeTblEntry *read, const char *name)
{
	Relation table = table_open(read->relid, AccessShareLock);
	List *columns = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(table), i);

		columns =
			lappend(columns, makeString(pstrdup(attr->attisdropped ? "" : NameStr(attr->attname))));
	}
	table_close(table, NoLock);
	*read = (RangeTblEntry){.type = T_RangeTblEntry,
	                        .rtekind = RTE_CTE,
	                        .ctename = pstrdup(name),
	                        .alias = makeAlias(read->eref->aliasname, NIL),
	                        .eref = makeAlias(read->eref->aliasname, columns),
	                        .inFromCl = true};
}

/* Turns a target rule's view to one row. */
LoneView
lone_view(const RuleShape *shape, Oid table, const char *spool)
{
	Query *query = view_query(shape->view);
	int index = find_table(query, table);
	LoneView view = {0};

	if (!judges_rows_apart(query, shape, table, index))
		return (LoneView){.why_not =
		                      "reads other rows of the table, which is no longer as it was then"};
	if (index > 0)
	{
		view.reads = columns_read(query, shape, table, index);
		view.is_alone = list_length(query->jointree->fromlist) == 1 &&
		                IsA(linitial(query->jointree->fromlist), RangeTblRef);
		if (shape->place_from >= 0)
			list_nth_node(TargetEntry, query->targetList, shape->place_from)->expr =
				(Expr *) makeNullConst(TEXTOID, -1, InvalidOid);
		read_instead(rt_fetch(index, query->rtable), spool);
	}
	view.sql = pg_get_querydef(query, false);
	return view;
}
