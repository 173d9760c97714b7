/* Seeing which tables some work runs statements on, through the executor's hook. */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/lsyscache.h"

#include "pg/table_watch.h"

static TableWatch *current_watch;

/* The hook stays once it is set, since a library that is loaded later may call it in turn. */
static bool is_hooked;
static ExecutorStart_hook_type next_hook;

static void
look_at(TableWatch *watch, const List *range_table)
{
	ListCell *cell;

	foreach (cell, range_table)
	{
		Oid relid = lfirst_node(RangeTblEntry, cell)->relid;

		watch->was_read = watch->was_read || list_member_oid(watch->watched, relid);
		if (!OidIsValid(relid) || !list_member_oid(watch->refused, relid))
			continue;
		watch->was_refused = true;
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("table \"%s\" cannot be read here", get_rel_name(relid)));
	}
}

static void
start_executor(QueryDesc *query, int flags)
{
	if (current_watch != NULL)
		look_at(current_watch, query->plannedstmt->rtable);
	(next_hook ? next_hook : standard_ExecutorStart)(query, flags);
}

void
table_watch_run(TableWatch *watch, void (*work)(void *arg), void *arg)
{
	TableWatch *outer = current_watch;

	if (!is_hooked)
	{
		next_hook = ExecutorStart_hook;
		ExecutorStart_hook = start_executor;
		is_hooked = true;
	}
	current_watch = watch;
	PG_TRY();
	{
		work(arg);
	}
	PG_FINALLY();
	{
		current_watch = outer;
	}
	PG_END_TRY();
}
