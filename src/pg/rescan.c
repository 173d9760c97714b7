/*
 * A spool has no statistics and no index, and our tables fill faster than autovacuum analyzes them.
 * So the planner often expects one row where there are millions, and picks a nested loop. One that
 * probes an index is still linear, and the best plan for a few rows against a large table; any
 * other is quadratic.
 */
#include "postgres.h"

#include "nodes/plannodes.h"
#include "tcop/tcopprot.h"

#include "pg/query.h"
#include "pg/rescan.h"
#include "pg/spool.h"

/* Up to this many rows, no plan is slow enough to be worth planning twice. */
#define SHORT_SPOOL 64

/* A plan's inputs. */
static List *
inputs_of(const Plan *plan)
{
	if (IsA(plan, Append))
		return ((const Append *) plan)->appendplans;
	if (IsA(plan, SubqueryScan))
		return list_make1(((const SubqueryScan *) plan)->subplan);
	return list_make2(outerPlan(plan), innerPlan(plan));
}

/* Does a plan hold a quadratic loop? With repeated, it is itself the inner side of a loop. */
static bool
plan_rescans(const Plan *plan, bool repeated)
{
	ListCell *cell;

	if (plan == NULL)
		return false;
	if (IsA(plan, NamedTuplestoreScan))
		return repeated;
	if (IsA(plan, NestLoop))
		return ((const NestLoop *) plan)->nestParams == NIL ||
		       plan_rescans(outerPlan(plan), repeated) || plan_rescans(innerPlan(plan), true);
	foreach (cell, inputs_of(plan))
		if (plan_rescans(lfirst(cell), repeated))
			return true;
	return false;
}

/* Is any spool long? */
static bool
any_is_long(const List *spools)
{
	ListCell *cell;

	foreach (cell, spools)
		if (((const Spool *) lfirst(cell))->count > SHORT_SPOOL)
			return true;
	return false;
}

/* Plans a statement, to look at its joins. */
bool
statement_rescans(const char *sql, ParamListInfo parameters, const List *spools)
{
	List *queries;
	ListCell *cell;

	if (!any_is_long(spools))
		return false;
	queries = query_analyze(sql, parameters, spools_environment(spools));
	foreach (cell, pg_plan_queries(queries, sql, CURSOR_OPT_PARALLEL_OK, parameters))
	{
		const PlannedStmt *statement = lfirst(cell);
		ListCell *plan;

		foreach (plan, lappend(list_copy(statement->subplans), statement->planTree))
			if (plan_rescans(lfirst(plan), false))
				return true;
	}
	return false;
}
