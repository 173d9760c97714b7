/* Query trees for look-ups. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"

#include "rule/lookup/tree.h"

typedef struct Replacing
{
	Replacement replacement;
	void *arg;
	Index depth;
} Replacing;

static Node *
replace_node(Node *node, void *arg)
{
	Replacing *replacing = arg;
	Node *result = NULL;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
	{
		replacing->depth++;
		result = (Node *) query_tree_mutator((Query *) node, replace_node, arg, 0);
		replacing->depth--;
		return result;
	}
	if ((IsA(node, Var) && ((Var *) node)->varlevelsup == replacing->depth) ||
	    (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN))
		result = copyObjectImpl(replacing->replacement(node, replacing->arg));
	if (result == NULL)
		return expression_tree_mutator(node, replace_node, arg);
	IncrementVarSublevelsUp(result, (int) replacing->depth, 0);
	return result;
}

Node *
tree_replace(Node *expression, Replacement replacement, void *arg)
{
	return replace_node(expression, &(Replacing){replacement, arg, 0});
}

static Node *
collect_parameter(Node *node, void *arg)
{
	List **found = arg;

	if (IsA(node, Param))
		*found = list_append_unique(*found, node);
	return NULL;
}

List *
tree_parameters(Node *expression)
{
	List *found = NIL;

	tree_replace(expression, collect_parameter, (void *) &found);
	return found;
}

Param *
parameter_create(int id, const Node *like)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = id;
	parameter->paramtype = exprType(like);
	parameter->paramtypmod = exprTypmod(like);
	parameter->paramcollid = exprCollation(like);
	parameter->location = -1;
	return parameter;
}

Query *
select_create(void)
{
	Query *select = makeNode(Query);

	select->commandType = CMD_SELECT;
	select->canSetTag = true;
	select->jointree = makeFromExpr(NIL, NULL);
	return select;
}

void
select_add_column(Query *select, Node *expression)
{
	int number = list_length(select->targetList) + 1;

	select->hasSubLinks |= checkExprHasSubLink(expression);
	select->targetList =
		lappend(select->targetList, makeTargetEntry(copyObjectImpl(expression), (AttrNumber) number,
	                                                psprintf("c%d", number), false));
}

void
select_add_condition(Query *select, Node *condition)
{
	select->hasSubLinks |= checkExprHasSubLink(condition);
	select->jointree->quals = make_and_qual(select->jointree->quals, copyObjectImpl(condition));
}

void
select_add_from(Query *select)
{
	RangeTblRef *item = makeNode(RangeTblRef);

	item->rtindex = list_length(select->rtable);
	select->jointree->fromlist = lappend(select->jointree->fromlist, item);
}

List *
select_add_subquery(Query *select, Query *subquery, bool is_lateral)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	List *columns = NIL;
	ListCell *cell;

	select->rtable = lappend(select->rtable, entry);
	select_add_from(select);
	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = copyObjectImpl(subquery);
	entry->lateral = is_lateral;
	entry->inFromCl = true;
	entry->alias = makeAlias(psprintf("subquery%d", list_length(select->rtable)), NIL);
	foreach (cell, subquery->targetList)
	{
		TargetEntry *column = lfirst(cell);

		if (column->resjunk)
			continue;
		columns = lappend(columns, makeVarFromTargetEntry(list_length(select->rtable), column));
		entry->alias->colnames =
			lappend(entry->alias->colnames, makeString(psprintf("c%d", column->resno)));
	}
	entry->eref = copyObjectImpl(entry->alias);
	return columns;
}

Node *
bigint_constant(int64 value)
{
	return (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
	                          FLOAT8PASSBYVAL);
}

Query *
select_rewrite(const Query *select)
{
	Query *copy = copyObjectImpl(select);

	AcquireRewriteLocks(copy, true, false);
	return linitial(QueryRewrite(copy));
}
