/* Users' SQL expressions, and the proof that one sees nothing but its row. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "nodes/nodeFuncs.h"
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
 * Might a function read a table, or have effects? Only C code is taken at its word: the server's
 * and ours when it is stable, any other when it is immutable.
 */
static bool
function_is_unproven(Oid function, void *why)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool proven;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	if (form->provolatile == PROVOLATILE_VOLATILE || form->proretset)
		proven = false;
	else if (function < FirstUnpinnedObjectId)
		proven = strstr(NameStr(form->proname), "_to_xml") == NULL; /* these read any table */
	else
		proven = (form->prolang == ClanguageId || form->prolang == INTERNALlanguageId) &&
		         (form->provolatile == PROVOLATILE_IMMUTABLE ||
		          form->pronamespace == get_namespace_oid("winnow", true));
	if (!proven)
		*(const char **) why = psprintf(
			"it calls %s(), which %s", NameStr(form->proname),
			form->provolatile == PROVOLATILE_VOLATILE ? "is volatile" : "could read a table");
	ReleaseSysCache(tuple);
	return !proven;
}

/* Finds the first node that is not on the allow-list. */
static bool
find_unproven(Node *node, void *arg)
{
	const char **why = arg;

	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			if (((Var *) node)->varattno > 0)
				return false;
			*why = "it uses the whole row or a system column";
			return true;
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
	const char *why = NULL;

	find_unproven(expression, &why);
	return why;
}

/* Is a function a user's own, in a language other than C? */
static bool
function_is_interpreted(Oid function, void *arg pg_attribute_unused())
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

/* Finds the first call of such a function. */
static bool
find_interpreted(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_interpreted, arg, 0);
	return check_functions_in_node(node, function_is_interpreted, arg) ||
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
