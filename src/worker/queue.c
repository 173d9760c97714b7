/*
 * The queue of runs for background workers. A worker holds a job by its liveness lock, so the job
 * of one that has died is free again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/timestamp.h"

#include "interface/mail.h"
#include "interface/notify.h"
#include "pg/background.h"
#include "pg/deadline.h"
#include "pg/liveness_lock.h"
#include "pg/transaction.h"
#include "worker/queue.h"

#define WORKER_TITLE "winnow worker"

/* Long enough for a short parallel query to end, or for a worker on its way in to be seen. */
#define SUMMON_SECONDS 3
#define SUMMON_PAUSE_SECONDS 0.01

/* Of a row with a login. */
#define CAN_CONNECT                                                                                \
	"EXISTS (SELECT FROM pg_roles WHERE oid = login AND rolcanlogin "                              \
	"        AND has_database_privilege(oid, current_database(), 'CONNECT'))"

/* The role that a worker for the current user connects as. It can do no more than this session. */
static Oid
login_role(void)
{
	return store_run("SELECT FROM (SELECT $1) AS given (login) WHERE " CAN_CONNECT,
	                 ARGS(arg_role(GetUserId())))
	                   ->nrows > 0
	           ? GetUserId()
	           : GetAuthenticatedUserId();
}

/* Records a run as queued. */
static int64
record_queued(const Scope *scope, const RunOptions *options, int64 parent_id)
{
	RunRecord record = {.parent_id = parent_id,
	                    .scope = scope->text,
	                    .kind = scope_kind_names[scope->kind],
	                    .owner = scope->owner,
	                    .dry_run = options->dry_run,
	                    .status = RUN_QUEUED,
	                    .started_at = GetCurrentTimestamp()};

	if (options->run_id != 0)
	{
		store_run("UPDATE winnow._run SET status = 'queued', duration = NULL, error = NULL, "
		          "sqlstate = NULL, server_life = DEFAULT WHERE run_id = $1",
		          ARGS(arg_int(options->run_id)));
		return options->run_id;
	}
	if (options->rule != NULL)
		record.kind = "rule";
	else if (scope->kind == SCOPE_INTERFACE && scope->part != NULL)
		record.kind = "event";
	record_run_save(&record);
	return record.id;
}

/* Queues a run. */
int64
queue_add(const Scope *scope, const RunOptions *options, int64 parent_id)
{
	int64 run_id;

	/* The worker would be free of the restriction, and might connect as the one who imposed it. */
	if (InSecurityRestrictedOperation() && login_role() != GetUserId())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("a role that cannot log in cannot submit a run from within another role's"));
	run_id = record_queued(scope, options, parent_id);
	store_run(
		"INSERT INTO winnow._job (run_id, submitter, login, rule, skip_rules, continue_on_error, "
		"skip_if_no_rules) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		ARGS(arg_int(run_id), arg_role(GetUserId()), arg_role(login_role()),
	         arg_text(options->rule), arg_list(options->skip_rules),
	         arg_bool(options->continue_on_error), arg_bool(options->skip_if_no_rules)));
	return run_id;
}

/* Starts a worker that connects as a role. */
bool
queue_launch_as(Oid login)
{
	return background_launch("winnow_worker_main", WORKER_TITLE, login);
}

/*
 * Starts a worker for the current user, or finds one that is serving. The server frees a slot only
 * some time after its worker has stopped serving, so one look at a full pool settles nothing.
 */
bool
queue_find_worker(double seconds)
{
	double until = clock_seconds() + seconds;

	while (!queue_launch_as(login_role()) && !liveness_lock_is_held(LIVENESS_SERVING, 0))
	{
		if (clock_seconds() >= until)
			return false;
		transaction_pause(SUMMON_PAUSE_SECONDS, false);
	}
	return true;
}

/* No worker leaves while the liveness lock is held, so one that is serving now will see the job. */
void
queue_summon(void)
{
	bool is_worker = MyBgworkerEntry && strcmp(MyBgworkerEntry->bgw_type, WORKER_TITLE) == 0;

	liveness_lock_share(LIVENESS_SUBMITTING, 0, false);
	if (!queue_find_worker(is_worker ? 0 : SUMMON_SECONDS) && !is_worker)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		        errmsg("the run cannot be queued, as other work has all of the server's workers"),
		        errdetail("Nothing would start it once one is free."),
		        errhint("Try again later, use CALL winnow.run, or raise max_worker_processes."));
}

/* The oldest jobs: all that workers can be holding, and more. */
static SqlResult *
oldest_jobs(Oid login, int64 parent_id)
{
	return store_run(
		"SELECT *, " CAN_CONNECT " AS can_connect FROM winnow._live_job "
		"WHERE ($1 IS NULL OR login = $1) AND ($2 IS NULL OR parent_run_id = $2) "
		"ORDER BY run_id LIMIT $3",
		ARGS(arg_role(login), arg_id(parent_id), arg_int(3L * max_worker_processes + 1)));
}

/* The logins of the oldest jobs that have no worker. One that could never have a worker fails. */
static List *
waiting_logins(void)
{
	SqlResult *jobs = oldest_jobs(InvalidOid, 0);
	List *logins = NIL;

	for (int i = 0; i < jobs->nrows; i++)
	{
		int64 run_id = sql_int(jobs, i, "run_id");

		if (liveness_lock_is_held(LIVENESS_JOB, run_id))
			continue;
		if (sql_bool(jobs, i, "can_connect"))
			logins = lappend_oid(logins, (Oid) sql_int(jobs, i, "login"));
		else if (!XactReadOnly && liveness_lock_claim(LIVENESS_JOB, run_id, false))
			queue_finish(run_id,
			             message_create(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
			                            "the role that submitted it can no longer connect"));
	}
	return logins;
}

/* Starts workers for as long as the pool has any. */
int
queue_start_workers(void)
{
	List *logins = waiting_logins();
	int started = 0;

	while (started < list_length(logins) && queue_launch_as(list_nth_oid(logins, started)))
		started++;
	return started;
}

/* Whose turn it is. */
Oid
queue_next_login(void)
{
	List *logins = waiting_logins();

	return logins ? linitial_oid(logins) : InvalidOid;
}

/* Counts a try of a job that is claimed. NULL if it has ended meanwhile. */
static Job *
begin_try(int64 run_id)
{
	SqlResult *row =
		store_run("UPDATE winnow._job AS j SET tries = j.tries + 1 "
	              "FROM winnow._live_job AS l WHERE j.run_id = $1 AND l.run_id = $1 RETURNING l.*",
	              ARGS(arg_int(run_id)));
	Job *job;

	if (row->nrows == 0)
		return NULL;
	job = palloc(sizeof(Job));
	*job = (Job){sql_text(row, 0, "scope"),
	             {.dry_run = sql_bool(row, 0, "dry_run"),
	              .rule = sql_text(row, 0, "rule"),
	              .skip_rules = sql_list(row, 0, "skip_rules"),
	              .continue_on_error = sql_bool(row, 0, "continue_on_error"),
	              .skip_if_no_rules = sql_bool(row, 0, "skip_if_no_rules"),
	              .may_commit = true,
	              .run_id = run_id},
	             sql_int(row, 0, "parent_run_id"),
	             (Oid) sql_int(row, 0, "submitter"),
	             (int) sql_int(row, 0, "tries")};
	return job;
}

/*
 * Notes that a login was refused. A job that could never have a worker is left to waiting_logins.
 */
void
queue_note_refused(Oid login)
{
	SqlResult *jobs = oldest_jobs(login, 0);
	const ErrorData *error = message_create(
		ERRCODE_CONNECTION_FAILURE, "its worker could not connect; the server's log says why");

	for (int i = 0; i < jobs->nrows; i++)
	{
		int64 run_id = sql_int(jobs, i, "run_id");
		const Job *job;

		if (!sql_bool(jobs, i, "can_connect") || !liveness_lock_claim(LIVENESS_JOB, run_id, false))
			continue;
		job = begin_try(run_id);
		if (job != NULL && job->tries + 1 >= MAX_TRIES)
			queue_finish(run_id, error);
		else if (job != NULL)
			record_log(run_id, "warning", &(LogPlace){0}, error);
	}
}

/* Takes a job. */
Job *
queue_take(int64 parent_id)
{
	SqlResult *jobs = oldest_jobs(parent_id ? InvalidOid : GetAuthenticatedUserId(), parent_id);

	for (int i = 0; i < jobs->nrows; i++)
	{
		int64 run_id = sql_int(jobs, i, "run_id");
		Job *job;

		if (!liveness_lock_claim(LIVENESS_JOB, run_id, true))
			continue;
		job = begin_try(run_id);
		if (job != NULL)
		{
			background_outlive_death(true);
			transaction_commit();
			return job;
		}
		liveness_lock_release(LIVENESS_JOB, run_id, true);
	}
	return NULL;
}

/* Ends a run that has not ended by itself. */
static bool
end_run(int64 run_id, const ErrorData *error)
{
	RunStatus status = run_status_of(error);

	if (store_run(
			"UPDATE winnow._run SET status = $2, error = $3, sqlstate = $4, "
			"duration = clock_timestamp() - started_at "
			"WHERE run_id = $1 AND (status IN ('queued', 'running') OR status = 'waiting' AND $5)",
			ARGS(arg_int(run_id), arg_text(run_status_names[status]),
	             arg_text(record_error_text(error)), arg_text(unpack_sql_state(error->sqlerrcode)),
	             arg_bool(status == RUN_CANCELLED)))
	        ->processed == 0)
		return false;
	record_log(run_id, "error", &(LogPlace){0}, error);
	if (status != RUN_CANCELLED)
	{
		notify_failure(run_id, record_error_text(error));
		mail_start();
	}
	return true;
}

/* Cancels the targets of an area's run that are still jobs. */
static bool
cancel_children(int64 run_id)
{
	SqlResult *children = store_run("SELECT run_id FROM winnow._live_job WHERE parent_run_id = $1",
	                                ARGS(arg_int(run_id)));

	for (int i = 0; i < children->nrows; i++)
		queue_cancel(sql_int(children, i, "run_id"));
	return children->nrows > 0;
}

/* Ends a job. */
void
queue_finish(int64 run_id, const ErrorData *error)
{
	if (error != NULL)
		end_run(run_id, error);
	store_run("DELETE FROM winnow._job WHERE run_id = $1", ARGS(arg_int(run_id)));
	cancel_children(run_id);
}

/* Cancels a run: by a signal if some process has it, which then sees to the runs inside it. */
bool
queue_cancel(int64 run_id)
{
	const ErrorData *error = message_create(ERRCODE_QUERY_CANCELED, "%s cancelled the run",
	                                        GetUserNameFromId(GetUserId(), false));
	bool is_free;

	/* Workers stay, in case this transaction does not commit. */
	liveness_lock_share(LIVENESS_SUBMITTING, 0, false);
	is_free = liveness_lock_claim(LIVENESS_JOB, run_id, false);
	if (is_free && queue_has(run_id))
	{
		queue_finish(run_id, error);
		return true;
	}
	if (store_run("SELECT FROM winnow._run WHERE run_id = $1 AND status = 'waiting' "
	              "FOR NO KEY UPDATE SKIP LOCKED",
	              ARGS(arg_int(run_id)))
	        ->nrows > 0)
		return end_run(run_id, error);
	return store_run(
			   "SELECT pg_cancel_backend(pid) FROM (SELECT DISTINCT pid FROM winnow._locks "
			   "WHERE objid = ($1 & 4294967295)::oid AND objsubid IN (1, $2) AND mode = 'ExclusiveLock' "
			   "AND pid <> pg_backend_pid()) AS holders",
			   ARGS(arg_int(run_id), arg_int(LIVENESS_JOB)))
	           ->nrows > 0;
}

/* Is a run in the queue's care? */
bool
queue_has(int64 run_id)
{
	return store_run("SELECT FROM winnow._live_job WHERE run_id = $1", ARGS(arg_int(run_id)))
	           ->nrows > 0;
}
