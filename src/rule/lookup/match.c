/* Compiling bound expressions, and the subqueries and matches in them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/ascii.h"
#include "pg/expression.h"
#include "rule/lookup/state.h"
#include "rule/lookup/tree.h"

/* Whose columns an expression has. */
typedef enum Sides
{
	SIDE_INNER = 1,
	SIDE_OUTER = 2
} Sides;

static Node *expand_subqueries(Node *node, void *lookups);

Match *
match_create(Lookups *lookups, MatchKind kind, Query *select)
{
	Match *match = palloc0(sizeof(Match));

	match->kind = kind;
	match->lookups = lookups;
	match->select = select;
	return match;
}

static Param *
add_parameter(Lookups *lookups, Match *match, Var *column, const Node *like)
{
	Parameter *parameter = palloc(sizeof(Parameter));

	*parameter = (Parameter){parameter_create(list_length(lookups->parameters) + 1, like), match,
	                         column, -1};
	lookups->parameters = lappend(lookups->parameters, parameter);
	return parameter->node;
}

/* The parameter for a column of a match or, given none, of the stage. */
Param *
bind_column(Lookups *lookups, Match *match, Var *column)
{
	ListCell *cell;

	foreach (cell, lookups->parameters)
	{
		const Parameter *known = lfirst(cell);

		if (known->match == match && equal(known->column, column))
			return known->node;
	}
	return add_parameter(lookups, match, column, (Node *) column);
}

static Node *
bind_inner(Node *node, void *arg)
{
	Match *match = arg;
	Var *column;

	if (!IsA(node, Var))
		return NULL;
	column = copyObjectImpl(node);
	column->varlevelsup = 0;
	return (Node *) bind_column(match->lookups, match, column);
}

static Node *
unbind_inner(Node *node, void *arg)
{
	const Match *match = arg;
	const Parameter *parameter = parameter_of(match->lookups, castNode(Param, node));

	Assert(parameter->match == match);
	return (Node *) parameter->column;
}

static Node *
unbind_stage(Node *node, void *lookups)
{
	const Parameter *parameter = parameter_of(lookups, castNode(Param, node));

	return parameter->match == NULL ? (Node *) parameter->column : NULL;
}

static int
sides_of(const Match *match, Node *expression)
{
	int sides = 0;
	ListCell *cell;

	foreach (cell, tree_parameters(expression))
		sides |=
			parameter_of(match->lookups, lfirst(cell))->match == match ? SIDE_INNER : SIDE_OUTER;
	return sides;
}

/*
 * Plans an expression as the planner would, for a chunk's row, and proves that it reads no other.
 */
Node *
plan_expression(Lookups *lookups, Node *expression)
{
	expression = tree_replace(expand_subqueries(expression, lookups), unbind_stage, lookups);
	expression = (Node *) expression_planner((Expr *) expression);
	lookups_doubt(lookups, expression_why_barrier(expression));
	convert_saop_to_hashed_saop(expression);
	return expression;
}

ExprState *
compile_planned(Lookups *lookups, Node *planned)
{
	if (lookups->verdict->barrier != NULL)
		return NULL;
	return ExecInitExprWithParams((Expr *) ascii_quicken(planned), lookups->hooks);
}

static ExprState *
compile_expression(Lookups *lookups, Node *expression)
{
	return compile_planned(lookups, plan_expression(lookups, expression));
}

/* The operands of AND, however it is nested. */
List *
split_conditions(Node *condition)
{
	List *conditions = NIL;
	ListCell *cell;

	if (!is_andclause(condition))
		return condition ? list_make1(condition) : NIL;
	foreach (cell, ((BoolExpr *) condition)->args)
		conditions = list_concat(conditions, split_conditions(lfirst(cell)));
	return conditions;
}

static bool
is_hashable(const Node *condition)
{
	const OpExpr *test = (const OpExpr *) condition;

	return is_opclause(condition) && list_length(test->args) == 2 && op_strict(test->opno) &&
	       op_hashjoinable(test->opno, exprType(linitial(test->args)));
}

/* A condition as "outer = inner", if it is such an equality. */
static OpExpr *
as_key(const Match *match, Node *condition)
{
	OpExpr *key;
	int left;
	int right;

	if (!is_hashable(condition))
		return NULL;
	key = copyObjectImpl(condition);
	left = sides_of(match, linitial(key->args));
	right = sides_of(match, lsecond(key->args));
	if (left == SIDE_OUTER && right == SIDE_INNER)
		return key;
	if (left != SIDE_INNER || right != SIDE_OUTER || !OidIsValid(get_commutator(key->opno)))
		return NULL;
	key->opno = get_commutator(key->opno);
	key->opfuncid = get_opcode(key->opno);
	key->args = list_make2(lsecond(key->args), linitial(key->args));
	return is_hashable((Node *) key) ? key : NULL;
}

/* Has a match compute a key from the outer row. Returns the key, as its probe is to name it. */
static Param *
add_key(Match *match, Node *outer)
{
	Param *key = parameter_create(list_length(match->keys) + 1, outer);

	match->keys = lappend(match->keys, compile_expression(match->lookups, outer));
	match->query.keys = lappend(match->query.keys, key);
	return key;
}

/* Sorts a match's conditions by their parts in the search. Does nothing unless there is a key. */
bool
match_compile(Match *match, const List *conditions)
{
	List *gate = NIL;
	List *residual = NIL;
	List *own = NIL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		int sides = sides_of(match, lfirst(cell));
		OpExpr *key = as_key(match, lfirst(cell));

		if (key != NULL)
			match->query.operators = lappend(match->query.operators, key);
		else if (sides == SIDE_OUTER)
			gate = lappend(gate, lfirst(cell));
		else if (sides & SIDE_OUTER)
			residual = lappend(residual, lfirst(cell));
		else
			own = lappend(own, lfirst(cell));
	}
	if (match->query.operators == NIL)
		return false;
	foreach (cell, own)
		select_add_condition(match->select, tree_replace(lfirst(cell), unbind_inner, match));
	foreach (cell, match->query.operators)
	{
		OpExpr *key = lfirst(cell);

		key->args = list_make2(add_key(match, linitial(key->args)),
		                       tree_replace(lsecond(key->args), unbind_inner, match));
		select_add_column(match->select, lsecond(key->args));
	}
	match->gate = compile_conditions(match->lookups, gate);
	match->residual = compile_conditions(match->lookups, residual);
	match->lookups->matches = lappend(match->lookups->matches, match);
	return true;
}

/* Completes a match's queries, once all that uses its columns is compiled. */
void
match_finish(Match *match)
{
	LookupQuery *query = &match->query;
	ListCell *cell;

	match->key_values = palloc(sizeof(Datum) * list_length(match->keys));
	match->key_nulls = palloc(sizeof(bool) * list_length(match->keys));
	if (match->residual != NIL)
		match->scratch =
			AllocSetContextCreate(CurrentMemoryContext, "winnow match", ALLOCSET_DEFAULT_SIZES);
	query->probe = copyObjectImpl(match->select);
	if (query->operators == NIL)
		return;
	query->whole = match->select;
	query->drops_copies = match->kind != MATCH_VALUE;
	foreach (cell, query->operators)
		select_add_condition(query->probe, lfirst(cell));
	if (match->kind == MATCH_EXISTS && match->residual == NIL)
		query->probe->limitCount = bigint_constant(1);
}

/* Makes a match give a value. Returns the parameter that evaluates it. */
static Node *
give_value(Match *match, Node *value, const SubLink *sublink)
{
	match->value = compile_expression(match->lookups, value);
	get_typlenbyval(exprType(value), &match->value_length, &match->value_is_by_value);
	return (Node *) add_parameter(match->lookups, match, NULL, (const Node *) sublink);
}

static Node *
key_for_parameter(Node *node, void *parameters)
{
	ListCell *cell;

	foreach (cell, (List *) parameters)
		if (equal(lfirst(cell), node))
			return (Node *) parameter_create(foreach_current_index(cell) + 1, node);
	return NULL;
}

/* Leaves a subquery of any kind to the executor, once for each set of the outer values in it. */
static Node *
memoize(Lookups *lookups, SubLink *sublink)
{
	Match *match = match_create(lookups, MATCH_VALUE, select_create());
	List *outer = tree_parameters((Node *) sublink);
	Var *result = makeVar(1, 1, exprType((Node *) sublink), exprTypmod((Node *) sublink),
	                      exprCollation((Node *) sublink), 0);
	Param *column = bind_column(lookups, match, result);
	ListCell *cell;

	foreach (cell, outer)
		add_key(match, lfirst(cell));
	select_add_column(match->select, tree_replace((Node *) sublink, key_for_parameter, outer));
	parameter_of(lookups, column)->position = 0;
	lookups->matches = lappend(lookups->matches, match);
	return give_value(match, (Node *) column, sublink);
}

/* Does a LIMIT let at least one row through? */
static bool
keeps_a_row(Node *limit)
{
	const Const *count = (const Const *) eval_const_expressions(NULL, limit);

	return IsA(count, Const) && (count->constisnull || DatumGetInt64(count->constvalue) > 0);
}

/* A subquery with nothing but its FROM, if it only filters that, and that has no outer column. */
static Query *
plain_from(const SubLink *sublink)
{
	Query *select = copyObjectImpl(sublink->subselect);

	if (sublink->subLinkType == EXISTS_SUBLINK &&
	    (select->limitCount == NULL || keeps_a_row(select->limitCount)))
	{
		select->sortClause = select->distinctClause = NIL;
		select->hasDistinctOn = false;
		select->limitCount = NULL;
	}
	if (query_why_not_plain(select) != NULL)
		return NULL;
	select->targetList = NIL;
	select->jointree->quals = NULL;
	return tree_parameters((Node *) select) == NIL ? select : NULL;
}

/* Compiles EXISTS or a scalar subquery. */
static Node *
expand_plain(Lookups *lookups, SubLink *sublink)
{
	const Query *subquery = (const Query *) sublink->subselect;
	bool is_exists = sublink->subLinkType == EXISTS_SUBLINK;
	Match *match =
		match_create(lookups, is_exists ? MATCH_EXISTS : MATCH_VALUE, plain_from(sublink));
	Node *value;

	if (match->select == NULL ||
	    !match_compile(
			match, split_conditions(tree_replace(subquery->jointree->quals, bind_inner, match))))
		return memoize(lookups, sublink);
	if (is_exists)
		return (Node *) add_parameter(lookups, match, NULL, (Node *) sublink);
	value = (Node *) linitial_node(TargetEntry, subquery->targetList)->expr;
	return give_value(match, tree_replace(value, bind_inner, match), sublink);
}

static Node *
column_for_output(Node *node, void *columns)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK)
		return copyObjectImpl(list_nth(columns, ((Param *) node)->paramid - 1));
	return expression_tree_mutator(node, column_for_output, columns);
}

/* Is it IN, with a subquery that has no outer column? */
static bool
is_plain_in(const Node *node)
{
	const SubLink *sublink = (const SubLink *) node;
	ListCell *cell;

	if (!IsA(node, SubLink) || sublink->subLinkType != ANY_SUBLINK)
		return false;
	foreach (cell, split_conditions(sublink->testexpr))
		if (!is_hashable(lfirst(cell)))
			return false;
	return tree_parameters(sublink->subselect) == NIL;
}

/* The comparisons of IN, with the columns of its subquery in the FROM of *select. */
static List *
comparisons_of(const SubLink *in, Query **select)
{
	List *comparisons = split_conditions(copyObjectImpl(in->testexpr));
	List *columns;
	ListCell *cell;

	*select = select_create();
	columns = select_add_subquery(*select, (Query *) in->subselect, false);
	foreach (cell, comparisons)
	{
		List *operands = lfirst_node(OpExpr, cell)->args;

		lsecond(operands) = column_for_output(lsecond(operands), columns);
	}
	return comparisons;
}

static Expr *
exists_where(const Query *from, Expr *condition)
{
	SubLink *exists = makeNode(SubLink);

	exists->subLinkType = EXISTS_SUBLINK;
	exists->subselect = copyObjectImpl(from);
	exists->location = -1;
	select_add_condition((Query *) exists->subselect, (Node *) condition);
	return (Expr *) exists;
}

/* That one side of some comparison is null. */
static Expr *
any_is_null(const List *comparisons, int side)
{
	List *tests = NIL;
	ListCell *cell;

	foreach (cell, comparisons)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = list_nth(lfirst_node(OpExpr, cell)->args, side);
		test->nulltesttype = IS_NULL;
		test->location = -1;
		tests = lappend(tests, test);
	}
	return list_length(tests) == 1 ? linitial(tests) : make_orclause(tests);
}

/* The condition that IN is true. */
static Expr *
in_as_exists(const SubLink *in)
{
	Query *from;
	List *comparisons = comparisons_of(in, &from);

	return exists_where(from, make_ands_explicit(comparisons));
}

/*
 * IN is true if a row matches. If none does, it is false unless some row meets a null. It is then
 * null for one column; for several, the executor tells.
 */
static Node *
expand_in(Lookups *lookups, SubLink *in)
{
	Query *from;
	List *comparisons = comparisons_of(in, &from);
	Expr *meets_null = make_orclause(list_make2(
		make_andclause(list_make2(any_is_null(comparisons, 0), exists_where(from, NULL))),
		exists_where(from, any_is_null(comparisons, 1))));
	Node *otherwise =
		list_length(comparisons) == 1 ? makeBoolConst(false, true) : memoize(lookups, in);

	return (Node *) make_orclause(list_make2(
		expand_subqueries((Node *) in_as_exists(in), lookups),
		make_andclause(list_make2(expand_subqueries((Node *) meets_null, lookups), otherwise))));
}

/* Puts parameters in the place of an expression's subqueries. */
static Node *
expand_subqueries(Node *node, void *lookups)
{
	SubLink *sublink = (SubLink *) node;

	if (node == NULL || !IsA(node, SubLink))
		return expression_tree_mutator(node, expand_subqueries, lookups);
	if (sublink->subLinkType == EXISTS_SUBLINK || sublink->subLinkType == EXPR_SUBLINK)
		return expand_plain(lookups, sublink);
	return is_plain_in(node) ? expand_in(lookups, sublink) : memoize(lookups, sublink);
}

/* Compiles conditions, for which null is as good as false. As in SQL, subqueries come last. */
List *
compile_conditions(Lookups *lookups, const List *conditions)
{
	List *plain = NIL;
	List *costly = NIL;
	List *compiled = NIL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		Node *condition = lfirst(cell);

		if (is_plain_in(condition))
			condition = (Node *) in_as_exists((SubLink *) condition);
		if (checkExprHasSubLink(condition))
			costly = lappend(costly, plan_expression(lookups, condition));
		else
			plain = lappend(plain, plan_expression(lookups, condition));
	}
	foreach (cell, list_concat(conditions_order(plain), costly))
		compiled = lappend(compiled, compile_planned(lookups, lfirst(cell)));
	return compiled;
}
