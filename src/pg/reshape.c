/*
 * The two usual ways to find repeated rows are slow as the planner takes them. A window sorts its
 * partitions by the locale's rules, and NOT IN reads its subquery again for each row once that
 * exceeds work_mem.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "pg/reshape.h"

/* The clauses by which a query's windows partition their rows on an entry's text. */
static List *
partitions_on_text(const Query *query, const TargetEntry *entry)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach (cell, query->windowClause)
	{
		SortGroupClause *clause = get_sortgroupref_clause_noerr(
			entry->ressortgroupref, lfirst_node(WindowClause, cell)->partitionClause);

		if (clause != NULL && clause->sortop == TextLessOperator)
			clauses = lappend(clauses, clause);
	}
	return clauses;
}

/* Is an entry there for nothing but partitions on its text? */
static bool
serves_only_partitions(const Query *query, const TargetEntry *entry)
{
	List *others = list_concat_copy(query->sortClause, query->distinctClause);
	ListCell *cell;

	foreach (cell, query->windowClause)
		others = list_concat(others, lfirst_node(WindowClause, cell)->orderClause);
	return entry->resjunk && get_sortgroupref_clause_noerr(entry->ressortgroupref, others) == NULL;
}

/* Under a deterministic collation, texts are equal only if their bytes are. */
static void
partition_by_bytes(Query *query, TargetEntry *entry)
{
	List *clauses = partitions_on_text(query, entry);
	Oid collation = exprCollation((Node *) entry->expr);
	CollateExpr *bytewise;
	ListCell *cell;

	if (clauses == NIL || !OidIsValid(collation) || !get_collation_isdeterministic(collation) ||
	    contain_volatile_functions((Node *) entry->expr))
		return;
	bytewise = makeNode(CollateExpr);
	bytewise->arg = copyObject(entry->expr);
	bytewise->collOid = C_COLLATION_OID;
	bytewise->location = -1;
	if (!serves_only_partitions(query, entry))
	{
		entry =
			makeTargetEntry(NULL, (AttrNumber) (list_length(query->targetList) + 1), NULL, true);
		query->targetList = lappend(query->targetList, entry);
	}
	entry->expr = (Expr *) bytewise;
	foreach (cell, clauses)
		lfirst_node(SortGroupClause, cell)->tleSortGroupRef =
			assignSortGroupRef(entry, query->targetList);
}

/* Puts the subquery's column in the place of the parameter that stands for it. */
static Node *
column_for_parameter(Node *node, void *context)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK)
		return (Node *) makeVar(1, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
	return expression_tree_mutator(node, column_for_parameter, context);
}

/* NOT EXISTS (SELECT FROM (a link's subquery) WHERE a condition). */
static Expr *
has_no_row(const SubLink *link, Expr *condition)
{
	ParseState *parse = make_parsestate(NULL);
	Query *inner = (Query *) copyObject(link->subselect);
	Query *outer = makeNode(Query);
	RangeTblRef *from = makeNode(RangeTblRef);
	SubLink *exists = makeNode(SubLink);

	IncrementVarSublevelsUp((Node *) inner, 1, 1);
	from->rtindex =
		addRangeTableEntryForSubquery(parse, inner, makeAlias("listed", NIL), false, true)
			->p_rtindex;
	outer->commandType = CMD_SELECT;
	outer->rtable = parse->p_rtable;
	outer->jointree = makeFromExpr(list_make1(from), (Node *) condition);
	exists->subLinkType = EXISTS_SUBLINK;
	exists->subselect = (Node *) outer;
	exists->location = -1;
	return make_notclause((Expr *) exists);
}

static Expr *
null_test(Expr *value, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = copyObject(value);
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

/* Is it "value IN (subquery)" by a plain equality, with the same subquery for every row? */
static bool
is_plain_in(Node *node)
{
	const SubLink *link = (SubLink *) node;
	const OpExpr *test;

	if (!IsA(node, SubLink) || link->subLinkType != ANY_SUBLINK || !is_opclause(link->testexpr))
		return false;
	test = (OpExpr *) link->testexpr;
	return op_hashjoinable(test->opno, exprType(linitial(test->args))) && op_strict(test->opno) &&
	       !checkExprHasSubLink(link->testexpr) && !contain_vars_of_level(link->subselect, 1) &&
	       !contain_volatile_functions(node);
}

/*
 * NOT IN holds if no listed value equals the row's, none is NULL, and the row's own is not NULL
 * unless the list is empty. The first is an anti-join, and the subqueries of the others run once.
 */
static Node *
not_in_as_anti_join(const SubLink *link)
{
	OpExpr *test = (OpExpr *) copyObject(link->testexpr);
	Expr *has_value = null_test(linitial(test->args), IS_NOT_NULL);

	IncrementVarSublevelsUp((Node *) test, 1, 0);
	test = (OpExpr *) column_for_parameter((Node *) test, NULL);
	return (Node *) make_andclause(list_make3(
		has_no_row(link, (Expr *) test), has_no_row(link, null_test(lsecond(test->args), IS_NULL)),
		make_orclause(list_make2(has_value, has_no_row(link, NULL)))));
}

/* Reshapes the terms of a WHERE clause, in which NULL counts as false. */
static Node *
reshape_condition(Node *condition)
{
	ListCell *cell;

	if (is_notclause(condition) && is_plain_in((Node *) get_notclausearg(condition)))
		return not_in_as_anti_join((SubLink *) get_notclausearg(condition));
	foreach (cell, is_andclause(condition) ? ((BoolExpr *) condition)->args : NIL)
		lfirst(cell) = reshape_condition(lfirst(cell));
	return condition;
}

static bool
reshape_subqueries(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, reshape_subqueries, context);
	query_reshape((Query *) node);
	return false;
}

void
query_reshape(Query *query)
{
	bool has_plain_windows = query->hasWindowFuncs && !query->hasAggs && !query->hasTargetSRFs &&
	                         query->groupClause == NIL && query->groupingSets == NIL;
	ListCell *cell;

	query_tree_walker(query, reshape_subqueries, NULL, 0);
	foreach (cell, has_plain_windows ? list_copy(query->targetList) : NIL)
		partition_by_bytes(query, lfirst(cell));
	if (query->jointree != NULL)
		query->jointree->quals = reshape_condition(query->jointree->quals);
}
