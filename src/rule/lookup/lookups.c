/* Compiling a view's FROM and WHERE to nested loops, with the stage row outermost. */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "pg/ascii.h"
#include "pg/expression.h"
#include "rule/lookup/compat.h"
#include "rule/lookup/state.h"
#include "rule/lookup/tree.h"

/* The conditions of a FROM clause, not yet bound. */
typedef struct From
{
	List *inner; /* those of WHERE and of inner joins, which may be tested at any point */
	List *left;  /* for each join, a left join's own */
} From;

Lookups *
lookups_create(const Stage *stage, Query *view, int stage_index, Verdict *verdict)
{
	Lookups *lookups = palloc0(sizeof(Lookups));

	lookups->stage = stage;
	lookups->view = view;
	lookups->stage_index = stage_index;
	lookups->verdict = verdict;
	lookups->joined = palloc0(sizeof(Match *) * (list_length(view->rtable) + 1));
	lookups->memory = CurrentMemoryContext;
	evaluate_parameters_by(lookups);
	return lookups;
}

static Node *
bind_view_column(Node *node, void *arg)
{
	Lookups *lookups = arg;
	const Var *var = castNode(Var, node);
	const RangeTblEntry *entry = rt_fetch(var->varno, lookups->view->rtable);
	Match *join = lookups->joined[var->varno];
	Var *column = makeVar(1, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);

	if (entry->rtekind == RTE_JOIN && var->varattno > 0)
		return tree_replace(list_nth(entry->joinaliasvars, var->varattno - 1), bind_view_column,
		                    arg);
	if (join == NULL && var->varattno <= 0)
		lookups_refuse(lookups, "it uses the whole row or a system column");
	else if (join == NULL)
		column->varattno = lookups->stage->positions->attnums[var->varattno - 1];
	return (Node *) bind_column(lookups, join, column);
}

static Node *
bind_view(Lookups *lookups, Node *expression)
{
	return tree_replace(expression, bind_view_column, lookups);
}

static bool
has_stage(const Lookups *lookups, const Node *item)
{
	if (IsA(item, RangeTblRef))
		return ((const RangeTblRef *) item)->rtindex == lookups->stage_index;
	return has_stage(lookups, ((const JoinExpr *) item)->larg) ||
	       has_stage(lookups, ((const JoinExpr *) item)->rarg);
}

static void add_item(Lookups *lookups, From *from, Node *item, MatchKind kind, Node *on);

/* Adds both sides of a join, the stage's first. */
static void
add_join(Lookups *lookups, From *from, const JoinExpr *join)
{
	bool is_flipped = has_stage(lookups, join->rarg);
	Node *outer = is_flipped ? join->rarg : join->larg;
	Node *inner = is_flipped ? join->larg : join->rarg;

	add_item(lookups, from, outer, MATCH_JOIN, NULL);
	if (join->jointype == JOIN_INNER)
	{
		add_item(lookups, from, inner, MATCH_JOIN, NULL);
		from->inner = list_concat(from->inner, split_conditions(join->quals));
	}
	else if (join->jointype == (is_flipped ? JOIN_RIGHT : JOIN_LEFT) && IsA(inner, RangeTblRef))
		add_item(lookups, from, inner, MATCH_LEFT_JOIN, join->quals);
	else
		lookups_refuse(lookups, "its view has an outer join other than a left join to one table");
}

/* Adds an item of FROM. */
static void
add_item(Lookups *lookups, From *from, Node *item, MatchKind kind, Node *on)
{
	const RangeTblEntry *entry;
	Match *join;
	int index;

	if (IsA(item, JoinExpr))
	{
		add_join(lookups, from, (JoinExpr *) item);
		return;
	}
	index = castNode(RangeTblRef, item)->rtindex;
	if (index == lookups->stage_index)
		return;
	entry = rt_fetch(index, lookups->view->rtable);
	if (entry->lateral)
		lookups_refuse(lookups, "its view has a lateral join");
	join = lookups->joined[index] = match_create(lookups, kind, select_create());
	query_copy_entry(join->select, lookups->view, entry);
	select_add_from(join->select);
	lookups->joins = lappend(lookups->joins, join);
	from->left = lappend(from->left, on);
}

/* Takes from a list the conditions that need no join from a certain one on. */
static List *
take_ready(const Lookups *lookups, List **conditions, int njoined)
{
	List *later = list_copy_tail(lookups->joins, njoined);
	List *ready = NIL;
	List *waiting = NIL;
	ListCell *cell;

	foreach (cell, *conditions)
	{
		bool waits = false;
		ListCell *parameter;

		foreach (parameter, tree_parameters(lfirst(cell)))
			waits =
				waits || list_member_ptr(later, parameter_of(lookups, lfirst(parameter))->match);
		if (waits)
			waiting = lappend(waiting, lfirst(cell));
		else
			ready = lappend(ready, lfirst(cell));
	}
	*conditions = waiting;
	return ready;
}

/* Compiles the conditions on the stage row, and returns those that have no subquery. */
static ExprState *
compile_filter(Lookups *lookups, const List *conditions)
{
	List *plain = NIL;
	List *others = NIL;
	Node *filter;
	ListCell *cell;

	foreach (cell, conditions)
	{
		if (checkExprHasSubLink(lfirst(cell)))
			others = lappend(others, lfirst(cell));
		else
			plain = lappend(plain, lfirst(cell));
	}
	lookups->conditions = compile_conditions(lookups, others);
	filter = plan_expression(lookups, (Node *) make_ands_explicit(plain));
	if (lookups->verdict->barrier != NULL)
		return NULL;
	plain = conditions_order(make_ands_implicit(canonicalize_qual((Expr *) filter, false)));
	return ExecInitQual((List *) ascii_quicken((Node *) plain), NULL);
}

static void
compile_join(Lookups *lookups, Match *join, Node *on, const List *ready)
{
	bool is_left = join->kind == MATCH_LEFT_JOIN;

	if (!match_compile(join, is_left ? split_conditions(bind_view(lookups, on)) : ready))
		lookups_refuse(lookups, "its view has a join that is not on equality");
	else if (is_left)
		join->after = compile_conditions(lookups, ready);
}

ExprState *
lookups_compile_from(Lookups *lookups)
{
	const FromExpr *tree = lookups->view->jointree;
	From from = {NIL, NIL};
	ExprState *filter;
	ListCell *cell;

	foreach (cell, tree->fromlist)
		if (has_stage(lookups, lfirst(cell)))
			add_item(lookups, &from, lfirst(cell), MATCH_JOIN, NULL);
	foreach (cell, tree->fromlist)
		if (!has_stage(lookups, lfirst(cell)))
			add_item(lookups, &from, lfirst(cell), MATCH_JOIN, NULL);
	if (lookups->verdict->barrier != NULL)
		return NULL;
	from.inner = (List *) bind_view(
		lookups, (Node *) list_concat(from.inner, split_conditions(tree->quals)));
	filter = compile_filter(lookups, take_ready(lookups, &from.inner, 0));
	for (int i = 0; i < list_length(lookups->joins) && lookups->verdict->barrier == NULL; i++)
		compile_join(lookups, list_nth(lookups->joins, i), list_nth(from.left, i),
		             take_ready(lookups, &from.inner, i + 1));
	return filter;
}

ExprState *
lookups_compile_output(Lookups *lookups, Node *expression, int *column)
{
	*column = -1;
	if (lookups->verdict->barrier != NULL)
		return NULL;
	expression = plan_expression(lookups, bind_view(lookups, expression));
	if (!IsA(expression, Var))
		return compile_planned(lookups, expression);
	*column = ((Var *) expression)->varattno - 1;
	return NULL;
}

bool
lookups_finish(Lookups *lookups)
{
	ListCell *cell;

	foreach (cell, lookups->matches)
	{
		if (lookups->verdict->barrier != NULL)
			break;
		match_finish(lfirst(cell));
		prove_match(lfirst(cell));
	}
	return lookups->matches != NIL;
}

bool
lookups_select_rows(const Lookups *lookups)
{
	return lookups->joins != NIL || lookups->conditions != NIL;
}
