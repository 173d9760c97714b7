/*
 * Running a query of ours on the server behind postgres_fdw, which sends no call of a function such
 * as pg_get_expr. So the query takes the place of the one in a foreign scan's plan. That uses the
 * connection which also writes the rows; a second one could wait for the locks of the first.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/snapmgr.h"

#include "pg/foreign_table.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/remote_query.h"
#include "pg/snapshot.h"

/* A foreign table that only gives the result its shape. */
static Oid
create_shape(Oid server, TupleDesc columns)
{
	List *definitions = NIL;

	for (int i = 0; i < columns->natts; i++)
		definitions = lappend(definitions,
		                      makeColumnDef(desc_name(columns, i),
		                                    TupleDescAttr(columns, i)->atttypid, -1, InvalidOid));
	return foreign_create_transient(
		&(RemoteName){server, "pg_catalog", "pg_class"}, definitions,
		list_make1(makeDefElem("use_remote_estimate", (Node *) makeString("false"), -1)),
		GetUserId());
}

/* The first of a scan's private items is its query: see FdwScanPrivateIndex in postgres_fdw.c. */
static void
replace_query(Plan *plan, const char *sql)
{
	List *items = IsA(plan, ForeignScan) ? ((ForeignScan *) plan)->fdw_private : NIL;

	if (items == NIL || !IsA(linitial(items), String) ||
	    strncmp(strVal(linitial(items)), "SELECT ", strlen("SELECT ")) != 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot read another server's catalog through this version of postgres_fdw"));
	linitial(items) = makeString(pstrdup(sql));
}

static SqlResult *
run_plan(PlannedStmt *plan, const char *sql, TupleDesc columns)
{
	QueryDesc *query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
	                                   None_Receiver, NULL, NULL, 0);
	SqlResult *result = palloc0(sizeof(SqlResult));

	ExecutorStart(query, 0);
	for (TupleTableSlot *row = ExecProcNode(query->planstate); !TupIsNull(row);
	     row = ExecProcNode(query->planstate))
		result->rows = lappend(result->rows, ExecCopySlotHeapTuple(row));
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	result->desc = columns;
	result->nrows = list_length(result->rows);
	return result;
}

SqlResult *
remote_query(Oid server, TupleDesc columns, const char *sql)
{
	const char *scan = psprintf("TABLE %s", relation_qualified(create_shape(server, columns)));
	PlannedStmt *plan;
	SqlResult *result;

	snapshot_push();
	plan = query_plan(scan, NULL);
	replace_query(plan->planTree, sql);
	result = run_plan(plan, scan, columns);
	PopActiveSnapshot();
	return result;
}
