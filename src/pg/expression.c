/* Users' SQL expressions, and the proof that one sees nothing but its row. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/expression.h"

typedef struct Fragment
{
	const char *what;
	const char *sql;
} Fragment;

typedef struct Proof
{
	bool is_for_rule;
	const char *why; /* it has failed */
} Proof;

typedef struct Condition
{
	Node *clause;
	Cost cost;
	int order;
} Condition;

/* Points a syntax error at the user's text, not at the call that carried it. */
static void
locate_error(void *arg)
{
	const Fragment *fragment = arg;
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(fragment->sql);
	}
	errcontext("%s", fragment->what);
}

/* Refuses anything but one expression. The line break ends a trailing comment. */
char *
expression_enclose(const char *what, const char *sql)
{
	Fragment fragment = {what, sql};
	ErrorContextCallback context = {error_context_stack, locate_error, &fragment};
	char *enclosed = psprintf(strstr(sql, "--") ? "(%s\n)" : "(%s)", sql);

	/* Alone, it must balance its parentheses; enclosed, it cannot be a list or have clauses. */
	error_context_stack = &context;
	raw_parser(sql, RAW_PARSE_PLPGSQL_EXPR);
	fragment.sql = enclosed;
	raw_parser(enclosed, RAW_PARSE_PLPGSQL_EXPR);
	error_context_stack = context.previous;
	return enclosed;
}

/*
 * Why a function might read a table or have effects, or NULL. The server's and ours are taken at
 * their word when they are stable; any other when it is immutable and, unless labels are trusted,
 * written in C.
 */
static const char *
function_why_unproven(Oid function, bool trusts_labels)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool is_volatile;
	bool is_ours;
	bool proven;
	const char *why = NULL;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	is_volatile = form->provolatile == PROVOLATILE_VOLATILE;
	is_ours =
		function < FirstNormalObjectId || form->pronamespace == get_namespace_oid("winnow", true);
	if (is_volatile)
		proven = false;
	else if (function < FirstUnpinnedObjectId)
		proven = strstr(NameStr(form->proname), "_to_xml") == NULL; /* these read any table */
	else if (form->prolang == ClanguageId || form->prolang == INTERNALlanguageId)
		proven = form->provolatile == PROVOLATILE_IMMUTABLE || is_ours;
	else
		proven = form->provolatile == PROVOLATILE_IMMUTABLE && trusts_labels;
	if (!proven)
		why = psprintf("it calls %s(), which %s%s", NameStr(form->proname),
		               is_volatile ? "is volatile" : "could read a table",
		               trusts_labels && !is_ours && function_is_interpreted(function)
		                   ? "; declare it IMMUTABLE if it depends on its arguments alone"
		                   : "");
	ReleaseSysCache(tuple);
	return why;
}

const char *
function_why_barrier(Oid function)
{
	return function_why_unproven(function, true);
}

static bool
function_is_unproven(Oid function, void *arg)
{
	Proof *proof = arg;

	proof->why = function_why_unproven(function, proof->is_for_rule);
	return proof->why != NULL;
}

/* Finds the first node that is not on the allow-list. */
static bool
find_unproven(Node *node, void *arg)
{
	Proof *proof = arg;
	const char **why = &proof->why;

	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			if (((Var *) node)->varattno > 0)
				return false;
			*why = "it uses the whole row or a system column";
			return true;
		case T_Param:
			if (!proof->is_for_rule)
				*why = "it has a kind of expression that only SQL can run";
			return !proof->is_for_rule;
		case T_SubLink:
		case T_SubPlan:
			*why = "it has a subquery";
			return true;
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BooleanTest:
		case T_BoolExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CaseWhen:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_CollateExpr:
		case T_Const:
		case T_DistinctExpr:
		case T_FieldSelect:
		case T_FuncExpr:
		case T_List:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_RowExpr:
		case T_ScalarArrayOpExpr:
		case T_SQLValueFunction:
		case T_SubscriptingRef:
			return check_functions_in_node(node, function_is_unproven, arg) ||
			       expression_tree_walker(node, find_unproven, arg);
		default:
			*why = "it has a kind of expression that only SQL can run";
			return true;
	}
}

/* NULL if a planned expression depends on its row alone; else why that is unproven. */
const char *
expression_why_not_local(Node *expression)
{
	Proof proof = {.is_for_rule = false};

	find_unproven(expression, &proof);
	return proof.why;
}

const char *
expression_why_barrier(Node *expression)
{
	Proof proof = {.is_for_rule = true};

	find_unproven(expression, &proof);
	return proof.why;
}

const char *
query_why_not_plain(const Query *query)
{
	if (query->hasAggs || query->groupClause != NIL || query->havingQual != NULL ||
	    query->groupingSets != NIL)
		return "its view groups rows";
	if (query->hasWindowFuncs)
		return "its view has a window function";
	if (query->cteList != NIL)
		return "its view has WITH";
	if (query->setOperations != NULL || query->hasTargetSRFs)
		return "its view can give several rows for one";
	if (query->distinctClause != NIL || query->sortClause != NIL || query->limitCount != NULL ||
	    query->limitOffset != NULL || query->rowMarks != NIL)
		return "its view has DISTINCT, ORDER BY, LIMIT or a locking clause";
	return NULL;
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
List *
conditions_order(List *clauses)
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
		conditions[i] = (Condition){
			clause,
			contain_var_clause(clause) || pull_paramids((Expr *) clause) != NULL ? cost.per_tuple
																				 : -1,
			equality ? count + i : i};
	}
	qsort(conditions, count, sizeof(Condition), compare_conditions);
	for (int i = 0; i < count; i++)
		lfirst(list_nth_cell(clauses, i)) = conditions[i].clause;
	return clauses;
}

/* Is a function a user's own, in a language other than C? */
bool
function_is_interpreted(Oid function)
{
	HeapTuple tuple;
	Oid language;

	if (function < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language != ClanguageId && language != INTERNALlanguageId;
}

static bool
check_interpreted(Oid function, void *arg pg_attribute_unused())
{
	return function_is_interpreted(function);
}

/* Finds the first call of such a function. */
static bool
find_interpreted(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_interpreted, arg, 0);
	return check_functions_in_node(node, check_interpreted, arg) ||
	       expression_tree_walker(node, find_interpreted, arg);
}

/* Does an expression or a query call a user's own function? */
bool
expression_calls_user_code(Node *expression)
{
	return find_interpreted(expression, NULL);
}

/* The columns that an expression on one table reads. */
List *
expression_columns(Node *expression)
{
	Bitmapset *used = NULL;
	List *columns = NIL;

	pull_varattnos(expression, 1, &used);
	for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
		columns = lappend_int(columns, member + FirstLowInvalidHeapAttributeNumber - 1);
	return columns;
}
