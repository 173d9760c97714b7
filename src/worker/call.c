/* winnow.submit, winnow.wait and winnow.cancel. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/memutils.h"

#include "interface/interface.h"
#include "pg/args.h"
#include "pg/deadline.h"
#include "pg/liveness_lock.h"
#include "pg/transaction.h"
#include "run/request.h"
#include "worker/queue.h"

#define FIRST_PAUSE_SECONDS 0.002
#define LONGEST_PAUSE_SECONDS 0.025
#define CARE_SECONDS 0.5

/* winnow.submit */
SQL_FUNCTION(winnow_submit)
{
	const Scope *scope = scope_get(call_required_text(fcinfo, 0));
	RunOptions options = request_options(fcinfo);
	int64 run_id;

	request_verify_any(scope, &options);
	run_id = queue_add(scope, &options, 0);
	queue_summon();
	PG_RETURN_INT64(run_id);
}

/* winnow.start_queued */
SQL_FUNCTION(winnow_start_queued)
{
	PG_RETURN_INT32(queue_start_workers());
}

/* winnow._has_worker. A standby cannot see the primary's locks. */
SQL_FUNCTION(winnow_has_worker)
{
	PG_RETURN_BOOL(RecoveryInProgress() || liveness_lock_is_held(LIVENESS_SERVING, 0));
}

/* The run that a function's first argument names, which the current user must be allowed to see. */
static int64
own_run(FunctionCallInfo fcinfo)
{
	call_require(fcinfo, 0);
	/* One that has not committed anything shows only there. */
	if (sql_run_kept("SELECT FROM winnow.monitor WHERE run_id OPERATOR(pg_catalog.=) $1",
	                 ARGS(arg_passed(fcinfo, 0, INT8OID)))
	        ->nrows == 0)
		run_row(PG_GETARG_INT64(0));
	return PG_GETARG_INT64(0);
}

/* winnow.cancel */
SQL_FUNCTION(winnow_cancel)
{
	int64 run_id = own_run(fcinfo);
	SqlResult *run = store_run("SELECT owner FROM winnow._run WHERE run_id = $1 "
	                           "UNION ALL SELECT owner FROM winnow.monitor JOIN winnow._scope "
	                           "ON name = split_part(scope, '.', 1) WHERE run_id = $1 LIMIT 1",
	                           ARGS(arg_int(run_id)));

	if (run->nrows == 0)
		PG_RETURN_BOOL(false);
	duty_require((Oid) sql_int(run, 0, "owner"), DUTY_OPERATOR, "cancel a run");
	PG_RETURN_BOOL(queue_cancel(run_id));
}

/* Is the run yet to end, or its worker yet to let go of it? */
static bool
is_live(int64 run_id)
{
	return queue_has(run_id) || record_run_is_alive(run_id) ||
	       liveness_lock_is_held(LIVENESS_JOB, run_id);
}

/* Refuses a wait that could never end. */
static void
refuse_wait(int64 run_id, const char *why)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	        errmsg("cannot wait for run " INT64_FORMAT " %s", run_id, why),
	        errhint("Commit first, and wait in a transaction of its own, at READ COMMITTED."));
}

/* Refuses to wait where the run's end could not be seen. */
static void
require_separate(int64 run_id)
{
	if (record_run_is_mine(run_id) ||
	    store_run("SELECT FROM winnow._live_job WHERE run_id = $1 "
	              "AND submitted_in = pg_current_xact_id_if_assigned()",
	              ARGS(arg_int(run_id)))
	            ->nrows > 0)
		refuse_wait(run_id, "in the transaction that submitted it");
	if (IsolationUsesXactSnapshot())
		refuse_wait(run_id, "at an isolation level above READ COMMITTED");
}

/* Finds the run a worker if it has none, and looks for a deadlock that the server cannot see. */
static void
care_for(int64 run_id)
{
	if (queue_has(run_id) && !liveness_lock_is_held(LIVENESS_JOB, run_id))
		queue_start_workers();
	if (store_run(
			"SELECT FROM winnow._locks WHERE objsubid = 1 AND objid::bigint = ANY (winnow._family($1)) "
			"AND pg_backend_pid() = ANY (pg_blocking_pids(pid))",
			ARGS(arg_int(run_id)))
	        ->nrows > 0)
		refuse_wait(run_id, "while it waits for a lock that this transaction holds");
}

/* The seconds that winnow.wait is given; negative for no limit. */
static double
timeout_of(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(1))
		return -1;
	return Max(
		0, sql_seconds(store_run("SELECT $1 AS timeout", ARGS(arg_passed(fcinfo, 1, INTERVALOID))),
	                   0, "timeout"));
}

/* winnow.wait */
SQL_FUNCTION(winnow_wait)
{
	int64 run_id = own_run(fcinfo);
	double timeout = timeout_of(fcinfo);
	double started = clock_seconds();
	double cared = started;
	double pause = FIRST_PAUSE_SECONDS;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	if (is_live(run_id))
		require_separate(run_id);
	for (; is_live(run_id) && (timeout < 0 || clock_seconds() - started < timeout);
	     MemoryContextReset(memory))
	{
		if (clock_seconds() - cared > CARE_SECONDS)
		{
			care_for(run_id);
			cared = clock_seconds();
		}
		transaction_pause(pause, false);
		pause = Min(pause * 2, LONGEST_PAUSE_SECONDS);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return run_row(run_id);
}
