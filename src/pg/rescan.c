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
#include "pg/user_context.h"

/* Up to this many rows, no plan is slow enough to be worth planning twice. */
#define SHORT_SPOOL 64

/* A few times what the planner charges for finding a row by a unique index. */
#define LOOKUP_COST 10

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

static bool
any_rescans(const List *statements)
{
	ListCell *cell;

	foreach (cell, statements)
	{
		const PlannedStmt *statement = lfirst(cell);
		ListCell *plan;

		foreach (plan, lappend(list_copy(statement->subplans), statement->planTree))
			if (plan_rescans(lfirst(plan), false))
				return true;
	}
	return false;
}

/* Plans a statement, to look at its joins. */
bool
statement_rescans(const char *sql, ParamListInfo parameters, const List *spools)
{
	return any_is_long(spools) &&
	       any_rescans(pg_plan_queries(query_analyze(sql, parameters, spools_environment(spools)),
	                                   sql, CURSOR_OPT_PARALLEL_OK, parameters));
}

/*
 * Left alone, the planner hashes the whole table, again for each statement of a large load, and the
 * rows are written in no order. The settings are undone before the plan runs, as they are not meant
 * for a trigger's queries.
 */
SPIPlanPtr
statement_by_lookups(const char *sql, const List *spools)
{
	const Spool *rows = list_length(spools) == 1 ? linitial(spools) : NULL;
	SavedUserContext planning;
	SPIPlanPtr prepared;
	CachedPlan *plan;
	const Plan *tree;
	bool looks_up;

	if (rows == NULL || !rows->names_rows || !any_is_long(spools))
		return NULL;
	planning = user_context_enter_path(NULL);
	setting_pin("enable_hashjoin", "off");
	setting_pin("enable_mergejoin", "off");
	setting_pin("random_page_cost", "1");
	setting_pin("jit", "off");
	prepared = SPI_prepare(sql, 0, NULL);
	plan = SPI_plan_get_cached_plan(prepared);
	user_context_leave(planning);
	tree = list_length(plan->stmt_list) == 1 ? linitial_node(PlannedStmt, plan->stmt_list)->planTree
	                                         : NULL;
	looks_up = tree != NULL && tree->total_cost <= LOOKUP_COST * (double) rows->count &&
	           !any_rescans(plan->stmt_list);
	ReleaseCachedPlan(plan, NULL);
	return looks_up ? prepared : NULL;
}
