/* Running one job of the queue. */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"

#include "interface/interface.h"
#include "pg/liveness_lock.h"
#include "pg/transaction.h"
#include "worker/worker.h"

/* Is a target's job of no use any more, as its area's run has ended or is about to? */
static bool
area_has_stopped(const Job *job)
{
	return !queue_has(job->parent_id) ||
	       store_run("SELECT FROM winnow._run WHERE parent_run_id = $1 AND error IS NOT NULL",
	                 ARGS(arg_int(job->parent_id)))
	               ->nrows > 0;
}

/* Starts a job's run, or its next try, with the submitter's rights. */
static void
start_run(Job *job, Run *area)
{
	if (job->tries > 0)
		record_log(
			job->options.run_id, "warning", &(LogPlace){0},
			message_create(0, "its worker died; this is try %d of %d", job->tries + 1, MAX_TRIES));
	SetCurrentRoleId(job->submitter, superuser_arg(job->submitter));
	pgstat_report_activity(STATE_RUNNING, psprintf("winnow run " INT64_FORMAT " of %s",
	                                               job->options.run_id, job->scope));
	if (job->parent_id != 0)
		run_area_target(scope_get(job->scope), &job->options, area);
	else
		run_any(job->scope, &job->options);
}

/* Runs a job. A target whose area has stopped is not run at all, as in the foreground. */
void
job_run(Job *job, Run *area)
{
	int64 run_id = job->options.run_id;
	const ErrorData *error = NULL;

	if (job->tries >= MAX_TRIES)
		error = message_create(ERRCODE_CRASH_SHUTDOWN, "its worker died %d times", job->tries);
	else if (job->parent_id != 0 && job->tries == 0 && area_has_stopped(job))
		store_run("DELETE FROM winnow._run WHERE run_id = $1", ARGS(arg_int(run_id)));
	else
		start_run(job, area);
	queue_finish(run_id, error);
	transaction_commit();
	liveness_lock_release(LIVENESS_JOB, run_id, true);
}
