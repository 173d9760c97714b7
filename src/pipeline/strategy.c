/* Where each step of a plan runs. */
#include "postgres.h"

#include "access/table.h"
#include "storage/lmgr.h"

#include "check/key_of.h"
#include "pg/text.h"
#include "pipeline/strategy.h"

const char *const strategy_names[] = {"workers", "leader", "merge", "sql"};

/*
 * Would a view give another session the same rows? It must read nothing that this one has written.
 */
static bool
view_is_portable(const RowView *view)
{
	bool is_portable = view->is_portable;
	ListCell *cell;

	foreach (cell, view->tables)
	{
		Relation table = table_open(lfirst_oid(cell), AccessShareLock);

		is_portable = is_portable && !CheckRelationLockedByMe(table, RowExclusiveLock, true);
		table_close(table, NoLock);
	}
	return is_portable;
}

/* A move writes, and a time limit has to be spent in one place. */
static bool
rule_is_portable(const PlannedRule *planned)
{
	return planned->rule->type != RULE_MOVE && planned->rule->time_limit == 0 &&
	       view_is_portable(planned->local->view);
}

static bool
push_is_portable(const RowView *view, const Push *push)
{
	return view != NULL && view_is_portable(view) && !key_of_reads_own_target(push->binding) &&
	       validator_is_portable(push->validator, push->checks->typed);
}

WorkerShare
worker_share(const Transform *transform, int64 batch_id)
{
	WorkerShare share = {.transform = transform, .batch_id = batch_id};
	int count = list_length(transform->rules);

	while (share.nrules < count && rule_is_portable(list_nth(transform->rules, share.nrules)))
		share.nrules++;
	share.pushes = share.nrules == count && push_is_portable(transform->view, transform->push);
	return share;
}

/* Once the leader has taken a chunk over, it keeps it until the end of the pass. */
List *
plan_strategies(const RulePlan *plan, const Push *push, bool has_workers)
{
	List *strategies = NIL;
	bool is_shared = has_workers;
	ListCell *cell;

	foreach (cell, plan->rules)
	{
		const PlannedRule *planned = lfirst(cell);

		is_shared = planned->local ? is_shared && rule_is_portable(planned) : has_workers;
		if (planned->local != NULL)
			strategies = lappend_int(strategies, is_shared ? STRATEGY_WORKERS : STRATEGY_LEADER);
		else
			strategies =
				lappend_int(strategies, planned->is_merged ? STRATEGY_MERGE : STRATEGY_SQL);
	}
	if (push == NULL)
		return strategies;
	if (plan->push_view == NULL)
		return lappend_int(strategies, STRATEGY_SQL);
	return lappend_int(strategies, is_shared && push_is_portable(plan->push_view, push)
	                                   ? STRATEGY_WORKERS
	                                   : STRATEGY_LEADER);
}

char *
strategies_describe(const List *strategies)
{
	StringInfo words = makeStringInfo();

	for (int first = 0, end = 0; first < list_length(strategies); first = end)
	{
		while (end < list_length(strategies) &&
		       list_nth_int(strategies, end) == list_nth_int(strategies, first))
			end++;
		append_separator(words, ", ");
		appendStringInfoString(words, strategy_names[list_nth_int(strategies, first)]);
		if (end - first > 1)
			appendStringInfo(words, " (%d)", end - first);
	}
	return words->data;
}
