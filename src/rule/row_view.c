/* Proving that a view reads one stage row at a time, and compiling it. */
#include "postgres.h"

#include "access/attmap.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "catalog/value_map.h"
#include "pg/ascii.h"
#include "pg/census.h"
#include "pg/citus.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "rule/row_view.h"

/* A view's query, and how its references to the stage become positions in a chunk. */
typedef struct Reading
{
	Query *query;
	int stage_index;
	AttrMap *positions;
	const char *barrier;
} Reading;

typedef struct Condition
{
	Node *clause;
	Cost cost;
	int order;
} Condition;

/* Why a query is more than a filter and a projection of one table, or NULL. */
static const char *
why_not_plain(const Query *query)
{
	if (query->hasAggs || query->groupClause != NIL || query->havingQual != NULL ||
	    query->groupingSets != NIL)
		return "its view groups rows";
	if (query->hasWindowFuncs)
		return "its view has a window function";
	if (query->hasSubLinks || query->cteList != NIL)
		return "its view has a subquery";
	if (query->setOperations != NULL || query->hasTargetSRFs)
		return "its view can give several rows for one";
	if (query->distinctClause != NIL || query->sortClause != NIL || query->limitCount != NULL ||
	    query->limitOffset != NULL || query->rowMarks != NIL)
		return "its view has DISTINCT, ORDER BY, LIMIT or a locking clause";
	if (list_length(query->jointree->fromlist) != 1 ||
	    !IsA(linitial(query->jointree->fromlist), RangeTblRef))
		return "its view has a join";
	return NULL;
}

/* Why reading the stage rows from memory would skip something that SQL would do, or NULL. */
static const char *
why_not_direct(const Workbench *bench, Oid view, const RangeTblEntry *read)
{
	Oid viewed = source_is_shard(bench->source) ? bench->source->whole_stage : bench->stage;
	Relation stage;
	bool plain;

	if (read->rtekind != RTE_RELATION || read->relid != viewed || read->tablesample != NULL)
		return "its view reads something other than the stage table";
	stage = table_open(bench->stage, NoLock);
	plain = !stage->rd_rel->relrowsecurity && !stage->rd_rel->relhassubclass &&
	        stage->rd_rules == NULL &&
	        (stage->trigdesc == NULL ||
	         (citus_has_table(bench->stage) && !table_has_reactions(bench->stage)));
	table_close(stage, NoLock);
	if (!plain)
		return "the stage table has a trigger, a rule, a policy or a child";
	if (pg_class_aclcheck(view, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
	    pg_class_aclcheck(bench->stage, relation_owner(view), ACL_SELECT) != ACLCHECK_OK)
		return "a right to read it is missing";
	return NULL;
}

/* Reads a view's query. */
static Reading
read_view(const Workbench *bench, Oid relid)
{
	Relation view = table_open(relid, AccessShareLock);
	Reading reading = {0};

	/* Copy the query: the relcache owns it, and an invalidation may free it mid-run. */
	reading.query = copyObjectImpl(get_view_query(view));
	table_close(view, NoLock);
	reading.barrier = why_not_plain(reading.query);
	if (reading.barrier != NULL)
		return reading;
	reading.stage_index = linitial_node(RangeTblRef, reading.query->jointree->fromlist)->rtindex;
	reading.barrier =
		why_not_direct(bench, relid, rt_fetch(reading.stage_index, reading.query->rtable));
	reading.positions = bench->positions;
	return reading;
}

/* Plans an expression as the planner would, proves it local and points it at a chunk's columns. */
static Node *
localize(Reading *reading, Node *expression)
{
	bool whole_row;

	expression = (Node *) expression_planner((Expr *) expression);
	if (reading->barrier == NULL)
		reading->barrier = expression_why_not_local(expression);
	if (reading->barrier != NULL)
		return expression;
	convert_saop_to_hashed_saop(expression);
	return map_variable_attnos(expression, reading->stage_index, 0, reading->positions, InvalidOid,
	                           &whole_row);
}

/* Cheapest first, then as the planner lists them. */
static int
compare_conditions(const void *a, const void *b)
{
	const Condition *left = a;
	const Condition *right = b;

	if (left->cost != right->cost)
		return left->cost < right->cost ? -1 : 1;
	return left->order - right->order;
}

/*
 * Orders a filter's conditions as a scan would, so that one which can throw meets the same rows in
 * a pass as in SQL: constant ones first, then by cost, with equalities last among equals.
 */
static List *
order_conditions(List *clauses)
{
	int count = list_length(clauses);
	Condition *conditions = palloc(sizeof(Condition) * count);

	for (int i = 0; i < count; i++)
	{
		Node *clause = list_nth(clauses, i);
		bool equality = is_opclause(clause) && list_length(((OpExpr *) clause)->args) == 2 &&
		                op_mergejoinable(((OpExpr *) clause)->opno, exprType(get_leftop(clause)));
		QualCost cost;

		cost_qual_eval_node(&cost, clause, NULL);
		conditions[i] = (Condition){clause, contain_var_clause(clause) ? cost.per_tuple : -1,
		                            equality ? count + i : i};
	}
	qsort(conditions, count, sizeof(Condition), compare_conditions);
	for (int i = 0; i < count; i++)
		lfirst(list_nth_cell(clauses, i)) = conditions[i].clause;
	return clauses;
}

/* The expression of one of a view's columns. */
static Node *
output_expression(const Reading *reading, int column)
{
	return (Node *) list_nth_node(TargetEntry, reading->query->targetList, column)->expr;
}

/* Is a view's _row the stage row's own? */
static bool
keeps_row_number(const Workbench *bench, Reading *reading, Oid view)
{
	const Node *number =
		localize(reading, output_expression(reading, get_attnum(view, ROW_NUMBER) - 1));

	return IsA(number, Var) && ((const Var *) number)->varattno == bench->columns->natts;
}

/* Is it an ordinary table, whose committed rows are the same to any session of a role? */
static bool
table_is_shared(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_RELATION &&
	       get_rel_persistence(relid) != RELPERSISTENCE_TEMP && !has_subclass(relid) &&
	       check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED && !citus_has_table(relid);
}

/* Puts in place of each look-up its value, where any session would read the same value map. */
static Node *
skip_look_ups(Node *node, void *arg)
{
	RowView *compiled = arg;
	const FuncExpr *call = (const FuncExpr *) node;
	const Const *map;

	if (node == NULL || !IsA(node, FuncExpr) || !function_is_look_up(call->funcid))
		return expression_tree_mutator(node, skip_look_ups, arg);
	map = linitial(call->args);
	if (!IsA(map, Const) || map->constisnull || !table_is_shared(DatumGetObjectId(map->constvalue)))
		return node;
	compiled->looks_up = true;
	return skip_look_ups(lsecond(call->args), arg);
}

/* Compiles a view's query, or says why it is a barrier. */
static RowView *
compile(Reading reading, const List *outputs)
{
	RowView *compiled = palloc0(sizeof(RowView));
	List *expressions = NIL;
	Node *filter = NULL;

	if (reading.barrier == NULL)
		filter = localize(&reading, reading.query->jointree->quals);
	for (int i = 0; i < list_length(outputs) && reading.barrier == NULL; i++)
		expressions = lappend(
			expressions, localize(&reading, output_expression(&reading, list_nth_int(outputs, i))));
	compiled->barrier = reading.barrier;
	if (compiled->barrier != NULL)
		return compiled;

	compiled->is_portable = !contain_mutable_functions(skip_look_ups(
								(Node *) list_make2(filter, expressions), compiled)) &&
	                        !expression_calls_user_code((Node *) reading.query);
	compiled->filter = ascii_quicken(ExecInitQual(
		order_conditions(make_ands_implicit(canonicalize_qual((Expr *) filter, false))), NULL));
	compiled->noutputs = list_length(outputs);
	compiled->outputs = palloc0(sizeof(ExprState *) * compiled->noutputs);
	compiled->copies = palloc(sizeof(int) * compiled->noutputs);
	for (int i = 0; i < compiled->noutputs; i++)
	{
		Node *expression = list_nth(expressions, i);

		if (IsA(expression, Var))
			compiled->copies[i] = ((Var *) expression)->varattno - 1;
		else
			compiled->outputs[i] = ascii_quicken(ExecInitExpr((Expr *) expression, NULL));
	}
	return compiled;
}

/* Compiles a view that names the stage's rows by their numbers. */
RowView *
row_view_compile(const Workbench *bench, Oid view, const List *outputs)
{
	Reading reading = read_view(bench, view);

	if (reading.barrier == NULL && !keeps_row_number(bench, &reading, view))
		reading.barrier = "its view computes _row";
	return compile(reading, outputs);
}

/* Compiles one that need not. */
RowView *
row_view_compile_unnumbered(const Workbench *bench, Oid view, const List *outputs)
{
	return compile(read_view(bench, view), outputs);
}

/*
 * The stage columns that some of a view's columns, or its condition, read; all of them, where that
 * is not plain.
 */
Bitmapset *
view_columns_read(const Workbench *bench, Oid view, const List *outputs)
{
	Reading reading = read_view(bench, view);
	Bitmapset *attnums = NULL;
	Bitmapset *columns = NULL;
	ListCell *cell;

	if (reading.barrier != NULL)
		return bms_add_range(NULL, 0, bench->columns->natts - 1);
	foreach (cell, outputs)
		pull_varattnos(output_expression(&reading, lfirst_int(cell)), reading.stage_index,
		               &attnums);
	pull_varattnos(reading.query->jointree->quals, reading.stage_index, &attnums);
	for (int i = 0; i < bench->positions->maplen; i++)
		if (bench->positions->attnums[i] > 0 &&
		    (bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, attnums) ||
		     bms_is_member(-FirstLowInvalidHeapAttributeNumber, attnums)))
			columns = bms_add_member(columns, bench->positions->attnums[i] - 1);
	return columns;
}
