/* A background worker: it runs the jobs of one login until there are none. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "interface/interface.h"
#include "pg/background.h"
#include "pg/liveness_lock.h"
#include "pg/transaction.h"
#include "worker/worker.h"

#define FIRST_PAUSE_SECONDS 0.001
#define LONGEST_PAUSE_SECONDS 0.025

PGDLLEXPORT void winnow_worker_main(Datum arg);

/* Starts a new transaction after an error, and returns the error. */
static ErrorData *
recover(MemoryContext memory)
{
	ErrorData *error;

	MemoryContextSwitchTo(memory);
	error = CopyErrorData();
	FlushErrorState();
	AbortOutOfAnyTransaction();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(memory);
	return error;
}

/* Drops what a job's rules have left in the session, as the end of a session of its own would. */
static void
clear_session(void)
{
	SetCurrentRoleId(InvalidOid, false);
	ResetTempTableNamespace();
	DropAllPreparedStatements();
	ResetSequenceCaches();
	LockReleaseAll(USER_LOCKMETHOD, true);
}

/* Runs a job. An error that its run did not record, such as a scope that is gone, ends the run. */
static void
run_guarded(Job *job)
{
	MemoryContext memory = CurrentMemoryContext;
	int64 run_id = job->options.run_id;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		job->options.run_area = area_run_side_by_side;
		job_run(job, NULL);
	}
	PG_CATCH();
	{
		error = recover(memory);
	}
	PG_END_TRY();
	/* A cancel that comes too late is not meant for the next job. */
	QueryCancelPending = false;
	if (error != NULL && liveness_lock_claim(LIVENESS_JOB, run_id, false))
		queue_finish(run_id, error);
	clear_session();
	transaction_commit();
	background_outlive_death(false);
	pgstat_report_activity(STATE_IDLE, NULL);
}

/* If it is another login's turn, finds it a worker, by giving up this one's slot if need be. */
static void
make_way(void)
{
	Oid login = queue_next_login();

	if (OidIsValid(login) && login != GetAuthenticatedUserId() && !queue_launch_as(login))
		background_hand_over(login);
}

/*
 * May the worker leave? It releases its liveness lock before it looks, so a submitter cannot be
 * missed.
 */
static bool
may_leave(void)
{
	liveness_lock_release(LIVENESS_SERVING, 0, true);
	return !liveness_lock_is_held(LIVENESS_SUBMITTING, 0) && !OidIsValid(queue_next_login());
}

/* Serves the queue. */
static void
serve_queue(void)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow job", ALLOCSET_DEFAULT_SIZES);
	double pause = FIRST_PAUSE_SECONDS;

	for (MemoryContextSwitchTo(memory);; MemoryContextReset(memory))
	{
		Job *job;

		liveness_lock_share(LIVENESS_SERVING, 0, true);
		job = queue_take(0);
		if (job != NULL)
			run_guarded(job);
		make_way();
		if (job != NULL)
			continue;
		if (may_leave())
			return;
		liveness_lock_share(LIVENESS_SERVING, 0, true);
		/* A submitter may be counting on this worker. */
		background_outlive_death(true);
		transaction_sleep(pause, true);
		background_outlive_death(false);
		pause = Min(pause * 2, LONGEST_PAUSE_SECONDS);
	}
}

/* Stands in for a worker that could not connect. It runs no job, having a superuser's rights. */
static void
stand_in(Oid refused)
{
	Oid login;

	while (liveness_lock_is_held(LIVENESS_SUBMITTING, 0))
		transaction_sleep(LONGEST_PAUSE_SECONDS, true);
	queue_note_refused(refused);
	login = queue_next_login();
	if (OidIsValid(login))
		background_hand_over(login);
}

/* A worker's work. */
static void
serve(void)
{
	/* The login's default must not strand a run that its submitter could write. */
	SetConfigOption("default_transaction_read_only", "off", PGC_USERSET, PGC_S_OVERRIDE);
	transaction_commit();
	if (OidIsValid(background_refused_login()))
		stand_in(background_refused_login());
	else
		serve_queue();
}

/* The entry point of a worker. */
void
winnow_worker_main(Datum arg pg_attribute_unused())
{
	background_main(serve);
}
