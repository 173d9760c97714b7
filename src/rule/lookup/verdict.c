/* Whether another session could run a view. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "catalog/value_map.h"
#include "pg/citus.h"
#include "pg/expression.h"
#include "pg/text.h"
#include "rule/lookup/verdict.h"

/* These are parallel safe only because the server gives its own workers the leader's start time. */
static const char *const clock_functions[] = {"now", "transaction_timestamp", "statement_timestamp",
                                              "age", NULL};

void
verdict_add_table(Verdict *verdict, Oid relid)
{
	verdict->tables = list_append_unique_oid(verdict->tables, relid);
	if (get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE ||
	    get_rel_persistence(relid) == RELPERSISTENCE_TEMP || citus_has_table(relid))
		verdict->is_portable = false;
}

/* Ours are marked unsafe for their subtransactions, which our own workers may have. */
static bool
function_needs_session(Oid function, void *arg pg_attribute_unused())
{
	bool is_immutable = func_volatile(function) == PROVOLATILE_IMMUTABLE;

	if (function < FirstUnpinnedObjectId && !is_immutable &&
	    choice_find(get_func_name(function), clock_functions) >= 0)
		return true;
	if (func_parallel(function) == PROPARALLEL_SAFE)
		return false;
	if (is_immutable)
		return function_is_interpreted(function);
	return get_func_namespace(function) != get_namespace_oid("winnow", false) ||
	       strcmp(get_func_name(function), "try_cast") != 0;
}

/* Notes the table of a call of winnow.look_up. One with row security may depend on the session. */
static void
add_value_map(Verdict *verdict, const Const *map)
{
	Oid relid =
		IsA(map, Const) && !map->constisnull ? DatumGetObjectId(map->constvalue) : InvalidOid;

	if (OidIsValid(relid))
		verdict_add_table(verdict, relid);
	if (get_rel_relkind(relid) != RELKIND_RELATION || has_subclass(relid) ||
	    check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		verdict->is_portable = false;
}

static bool
add_calls(Node *node, void *arg)
{
	Verdict *verdict = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, add_calls, arg, 0);
	if (IsA(node, FuncExpr) && function_is_look_up(((FuncExpr *) node)->funcid))
		add_value_map(verdict, linitial(((FuncExpr *) node)->args));
	else if (IsA(node, SQLValueFunction) ||
	         check_functions_in_node(node, function_needs_session, NULL))
		verdict->is_portable = false;
	return expression_tree_walker(node, add_calls, arg);
}

void
verdict_add_calls(Verdict *verdict, Node *tree)
{
	verdict->calls_user_code = verdict->calls_user_code || expression_calls_user_code(tree);
	add_calls(tree, verdict);
}
