/*
 * Running a query on our tables with spools in the place of some of them. The parser looks for a
 * spool only under a name with no schema, so the schema is taken off those names in the parse tree.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/overlay.h"
#include "pg/spool.h"

static bool
unqualify_tables(Node *node, QueryEnvironment *overlay)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeVar))
	{
		RangeVar *table = (RangeVar *) node;

		if (table->schemaname != NULL && strcmp(table->schemaname, "winnow") == 0 &&
		    get_ENR(overlay, table->relname) != NULL)
			table->schemaname = NULL;
	}
	return raw_expression_tree_walker(node, unqualify_tables, overlay);
}

static PlannedStmt *
plan_query(const char *sql, ParamListInfo parameters, const List *overlay,
           QueryEnvironment *environment)
{
	RawStmt *parsed = linitial_node(RawStmt, pg_parse_query(sql));
	List *queries;

	if (!IsA(parsed->stmt, SelectStmt))
		PreventCommandIfReadOnly(CreateCommandName(parsed->stmt));
	unqualify_tables(parsed->stmt, spools_environment(overlay));
	queries = parameters == NULL
	              ? pg_analyze_and_rewrite_fixedparams(parsed, sql, NULL, 0, environment)
	              : pg_analyze_and_rewrite_withcb(parsed, sql, parameters->parserSetup,
	                                              parameters->parserSetupArg, environment);
	return pg_plan_query(linitial_node(Query, queries), sql, 0, parameters);
}

uint64
overlay_run(const char *sql, ParamListInfo parameters, const List *overlay, const List *spools,
            DestReceiver *receiver)
{
	QueryEnvironment *environment = spools_environment(list_concat_copy(overlay, spools));
	bool was_read_only = XactReadOnly;
	QueryDesc *query;
	uint64 count;

	/* An abort restores this too. */
	XactReadOnly = true;
	PushActiveSnapshot(GetTransactionSnapshot());
	query =
		CreateQueryDesc(plan_query(sql, parameters, overlay, environment), sql, GetActiveSnapshot(),
	                    InvalidSnapshot, receiver, parameters, environment, 0);
	ExecutorStart(query, 0);
	executor_run(query);
	count = query->estate->es_processed;
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	XactReadOnly = was_read_only;
	return count;
}
