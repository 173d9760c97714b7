/*
 * An area's targets side by side. Each becomes a job, and the area's own worker takes such jobs
 * too, so the area ends even if no other worker is free.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "ledger/progress.h"
#include "pg/text.h"
#include "pg/transaction.h"
#include "run/agenda.h"
#include "worker/worker.h"

#define LOOK_SECONDS 0.005
#define HELPER_SECONDS 0.5 /* to wait for a slot; once at a target, the area cannot ask again */

/* Queues the targets of a wave that have work, but for those that an earlier try has queued. */
static void
queue_wave(Run *area, const List *wave)
{
	RunOptions options = area->options;
	int queued = 0;
	ListCell *cell;

	options.run_id = 0;
	foreach (cell, wave)
	{
		const Target *target = lfirst(cell);

		area_reach(area, target);
		if (!target_has_work(target->name) ||
		    store_run("SELECT FROM winnow._run WHERE parent_run_id = $1 AND scope = $2",
		              ARGS(arg_int(area->record.id), arg_text(target->name)))
		            ->nrows > 0)
			continue;
		queue_add(target->scope, &options, area->record.id);
		queued++;
	}
	transaction_commit();
	for (int helper = 0; helper < Min(queued - 1, max_parallel_maintenance_workers); helper++)
		if (!queue_find_worker(HELPER_SECONDS))
			break;
}

/* Does the area have targets that are yet to end? */
static bool
has_jobs(const Run *area)
{
	return store_run("SELECT FROM winnow._live_job WHERE parent_run_id = $1 LIMIT 1",
	                 ARGS(arg_int(area->record.id)))
	           ->nrows > 0;
}

/*
 * Runs the area's jobs that have no worker, until all have ended. Returns a cancel that came first.
 */
static ErrorData *
work_off(Run *area)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow area", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	ErrorData *cancel = NULL;

	progress_step(0, "running targets");
	while (cancel == NULL && has_jobs(area))
	{
		Job *job;

		MemoryContextReset(memory);
		job = queue_take(area->record.id);
		if (job == NULL)
			cancel = transaction_sleep(LOOK_SECONDS, true);
		else
			job_run(job, area);
		if (job != NULL &&
		    store_run("SELECT FROM winnow._run WHERE run_id = $1 AND status = 'cancelled'",
		              ARGS(arg_int(job->options.run_id)))
		            ->nrows > 0)
			break;
	}
	MemoryContextSwitchTo(caller);
	return cancel;
}

/* Takes the area's counts and outcome from its targets' runs. */
static void
sum_targets(Run *area)
{
	SqlResult *runs =
		store_run("SELECT * FROM winnow._run WHERE parent_run_id = $1 ORDER BY run_id",
	              ARGS(arg_int(area->record.id)));
	List *saved = NIL;
	int failed = -1;

	area->record.counts = counts_stored("winnow._run WHERE parent_run_id = $1", area->record.id);
	for (int i = runs->nrows - 1; i >= 0; i--)
	{
		RunStatus status = choice_of("status", sql_text(runs, i, "status"), run_status_names);

		area->result.flawed = area->result.flawed || status == RUN_PARTIAL;
		if (status == RUN_SUCCEEDED || status == RUN_PARTIAL)
			saved = lcons(sql_text(runs, i, "scope"), saved);
		else if (!sql_is_null(runs, i, "error"))
			failed = i;
	}
	area->result.worked = saved != NIL;
	if (failed >= 0)
	{
		const char *code = sql_text(runs, failed, "sqlstate");

		area_fail(area, sql_text(runs, failed, "scope"),
		          message_create(code ? MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])
		                              : ERRCODE_INTERNAL_ERROR,
		                         "%s", sql_text(runs, failed, "error")),
		          saved);
	}
}

/* Runs an area, wave by wave. */
void
area_run_side_by_side(Run *area)
{
	ListCell *cell;

	foreach (cell, area_waves(area->scope))
	{
		const ErrorData *cancel;

		queue_wave(area, lfirst(cell));
		cancel = work_off(area);
		sum_targets(area);
		if (cancel != NULL && run_is_going(area))
			run_fail(area, &(LogPlace){0}, cancel);
		if (!run_is_going(area))
			return;
	}
}
