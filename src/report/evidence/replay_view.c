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
#include "report/evidence/replay_view.h"
#include "rule/cross_row.h"

/*
 * The server's stable functions whose results change with more than the settings that a run pins.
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
		parts =
			lappend(parts, list_nth_node(TargetEntry, query->targetList, lfirst_int(cell))->expr);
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
	int index = query_find_table(query, table);
	LoneView view = {0};

	if (!view_treats_rows_apart(query, shape, table))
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
