/* A pool of background workers that do tasks for one backend. */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "postmaster/bgworker.h"
#include "storage/condition_variable.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "exec/worker_pool.h"

/* Enough slots that the leader and the workers do not wait for each other's pauses. */
#define SLOTS_PER_WORKER 8
#define MIN_SLOTS 4
#define MAX_SLOTS 64

/* Waking a worker costs the leader a system call, so a few tasks gather first. */
#define TASKS_PER_SIGNAL 4

/* A container often has only 64 MB of shared memory. */
#define MAX_POOL_BYTES ((Size) 32 * 1024 * 1024)

/* How often a leader that takes no part looks whether its workers are still there. */
#define POLL_MILLISECONDS 10

typedef enum SlotState
{
	SLOT_LEADERS, /* free, or taken back */
	SLOT_READY,
	SLOT_BUSY,
	SLOT_DONE,
	SLOT_FAILED
} SlotState;

/*
 * The start of the shared segment. The setup, the snapshot, the settings and the slots' bytes
 * follow it.
 */
typedef struct Shared
{
	Oid database;
	PGPROC *leader;
	int leader_pid;
	int nslots;
	Size slot_bytes;
	Size snapshot_offset;
	Size settings_offset;
	Size slots_offset;
	ConditionVariable task_is_ready;
	ConditionVariable task_has_ended;
	pg_atomic_uint64 submitted;
	pg_atomic_uint32 took_part; /* workers */
	pg_atomic_uint32 is_stopping;
	pg_atomic_uint32 states[MAX_SLOTS];
} Shared;

#define SETUP_OFFSET MAXALIGN(sizeof(Shared))

struct WorkerPool
{
	dsm_segment *segment;
	Shared *shared;
	List *workers; /* of BackgroundWorkerHandle, in memory that outlasts an abort */
	uint64 submitted;
	uint64 taken;
};

/* In a worker: the state of the slot that it is working on, or NULL. */
static pg_atomic_uint32 *busy_slot;

static Message
slot_message(Shared *shared, uint64 task)
{
	return (Message){.bytes = (char *) shared + shared->slots_offset +
	                          task % shared->nslots * shared->slot_bytes,
	                 .capacity = shared->slot_bytes};
}

static pg_atomic_uint32 *
slot_state(Shared *shared, uint64 task)
{
	return &shared->states[task % shared->nslots];
}

/* Claims a slot that is ready. The exchange is a full memory barrier. */
static bool
claim(pg_atomic_uint32 *state, SlotState claimed)
{
	uint32 expected = SLOT_READY;

	return pg_atomic_read_u32(state) == SLOT_READY &&
	       pg_atomic_compare_exchange_u32(state, &expected, claimed);
}

/* Waits until the workers have gone, as our locks do not keep them out of a table that we drop. */
static void
await_workers(List *workers)
{
	ListCell *cell;

	HOLD_INTERRUPTS();
	foreach (cell, workers)
		WaitForBackgroundWorkerShutdown(lfirst(cell));
	RESUME_INTERRUPTS();
	list_free_deep(workers);
}

static void
terminate_workers(dsm_segment *segment pg_attribute_unused(), Datum workers)
{
	ListCell *cell;

	foreach (cell, (List *) DatumGetPointer(workers))
		TerminateBackgroundWorker(lfirst(cell));
	await_workers((List *) DatumGetPointer(workers));
}

/* Asks for some workers, and returns the handles of those that the server has room for. */
static List *
launch(const PoolRequest *request, dsm_segment *segment)
{
	BackgroundWorker worker = {.bgw_name = "pg_winnow transform",
	                           .bgw_type = "pg_winnow transform",
	                           .bgw_flags =
	                               BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_RecoveryFinished,
	                           .bgw_restart_time = BGW_NEVER_RESTART,
	                           .bgw_library_name = "pg_winnow",
	                           .bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment)),
	                           .bgw_notify_pid = MyProcPid};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle;
	List *workers = NIL;

	strlcpy(worker.bgw_function_name, request->function, BGW_MAXLEN);
	BecomeLockGroupLeader();
	while (list_length(workers) < request->nworkers &&
	       RegisterDynamicBackgroundWorker(&worker, &handle))
		workers = lappend(workers, handle);
	on_dsm_detach(segment, terminate_workers, PointerGetDatum(workers));
	MemoryContextSwitchTo(caller);
	return workers;
}

/*
 * A snapshot does not list its own transaction as running. To a worker, that would look ended and
 * not committed, and the worker would mark its rows as aborted. So it is added, as ExportSnapshot
 * does. With "suboverflowed", the worker finds its subtransactions in pg_subtrans.
 */
static SnapshotData
snapshot_for_workers(const SnapshotData *snapshot)
{
	TransactionId own = GetTopTransactionIdIfAny();
	SnapshotData copy = *snapshot;

	if (!TransactionIdIsValid(own) || !TransactionIdPrecedes(own, snapshot->xmax))
		return copy;
	copy.xip = palloc(sizeof(TransactionId) * (snapshot->xcnt + 1));
	for (uint32 i = 0; i < snapshot->xcnt; i++)
		copy.xip[i] = snapshot->xip[i];
	copy.xip[copy.xcnt++] = own;
	copy.suboverflowed = true;
	return copy;
}

/* Makes the shared segment, or returns NULL. */
static dsm_segment *
create_segment(const PoolRequest *request)
{
	SnapshotData snapshot = snapshot_for_workers(request->snapshot);
	Size slot_bytes = MAXALIGN(request->slot_bytes);
	Size wanted = Min(SLOTS_PER_WORKER * ((Size) request->nworkers + 1), MAX_SLOTS);
	Size nslots = Min(wanted, MAX_POOL_BYTES / slot_bytes);
	Size snapshot_offset = SETUP_OFFSET + MAXALIGN(request->setup->position);
	Size settings_offset = snapshot_offset + MAXALIGN(EstimateSnapshotSpace(&snapshot));
	Size slots_offset = settings_offset + MAXALIGN(EstimateGUCStateSpace());
	dsm_segment *segment = NULL;
	Shared *shared;

	if (nslots >= MIN_SLOTS)
		segment = dsm_create(slots_offset + nslots * slot_bytes, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (segment == NULL)
		return NULL;
	shared = dsm_segment_address(segment);
	*shared = (Shared){.database = MyDatabaseId,
	                   .leader = MyProc,
	                   .leader_pid = MyProcPid,
	                   .nslots = (int) nslots,
	                   .slot_bytes = slot_bytes,
	                   .snapshot_offset = snapshot_offset,
	                   .settings_offset = settings_offset,
	                   .slots_offset = slots_offset};
	ConditionVariableInit(&shared->task_is_ready);
	ConditionVariableInit(&shared->task_has_ended);
	pg_atomic_init_u64(&shared->submitted, 0);
	pg_atomic_init_u32(&shared->took_part, 0);
	pg_atomic_init_u32(&shared->is_stopping, 0);
	for (int i = 0; i < MAX_SLOTS; i++)
		pg_atomic_init_u32(&shared->states[i], SLOT_LEADERS);
	memcpy((char *) shared + SETUP_OFFSET, request->setup->bytes, request->setup->position);
	SerializeSnapshot(&snapshot, (char *) shared + snapshot_offset);
	SerializeGUCState(slots_offset - settings_offset, (char *) shared + settings_offset);
	return segment;
}

WorkerPool *
pool_start(const PoolRequest *request)
{
	dsm_segment *segment = IsUnderPostmaster ? create_segment(request) : NULL;
	WorkerPool *pool;

	if (segment == NULL)
		return NULL;
	pool = palloc(sizeof(WorkerPool));
	*pool = (WorkerPool){segment, dsm_segment_address(segment), launch(request, segment), 0, 0};
	if (pool->workers != NIL)
		return pool;
	dsm_detach(segment);
	return NULL;
}

bool
pool_is_full(const WorkerPool *pool)
{
	return pool->submitted - pool->taken == (uint64) pool->shared->nslots;
}

bool
pool_is_empty(const WorkerPool *pool)
{
	return pool->submitted == pool->taken;
}

bool
pool_submit(WorkerPool *pool, MessageWriter writer, const void *arg)
{
	Shared *shared = pool->shared;
	Message task = slot_message(shared, pool->submitted);

	Assert(!pool_is_full(pool));
	writer(&task, arg);
	if (task.overflowed)
		return false;
	pg_atomic_exchange_u32(slot_state(shared, pool->submitted), SLOT_READY);
	pg_atomic_exchange_u64(&shared->submitted, ++pool->submitted);
	if (pool->submitted % TASKS_PER_SIGNAL == 0)
		ConditionVariableSignal(&shared->task_is_ready);
	return true;
}

static bool
any_worker_is_left(const WorkerPool *pool)
{
	ListCell *cell;
	pid_t pid;

	foreach (cell, pool->workers)
		if (GetBackgroundWorkerPid(lfirst(cell), &pid) != BGWH_STOPPED)
			return true;
	return false;
}

/* Is a task the leader's again: ended by a worker, or else claimed before any has begun it? */
static bool
try_to_take(const WorkerPool *pool, pg_atomic_uint32 *state)
{
	if (pg_atomic_read_u32(state) >= SLOT_DONE)
		return true;
	return (parallel_leader_participation || !any_worker_is_left(pool)) &&
	       claim(state, SLOT_LEADERS);
}

bool
pool_take(WorkerPool *pool, Message *task)
{
	Shared *shared = pool->shared;
	pg_atomic_uint32 *state = slot_state(shared, pool->taken);

	Assert(!pool_is_empty(pool));
	if (!parallel_leader_participation)
		ConditionVariableSignal(&shared->task_is_ready);
	while (!try_to_take(pool, state))
		ConditionVariableTimedSleep(&shared->task_has_ended, POLL_MILLISECONDS, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
	*task = slot_message(shared, pool->taken++);
	return pg_atomic_exchange_u32(state, SLOT_LEADERS) == SLOT_DONE;
}

/* A worker may still be preparing. A cancel ends that with no line in the server's log. */
int
pool_stop(WorkerPool *pool)
{
	int took_part = (int) pg_atomic_read_u32(&pool->shared->took_part);
	ListCell *cell;
	pid_t pid;

	pg_atomic_exchange_u32(&pool->shared->is_stopping, 1);
	ConditionVariableBroadcast(&pool->shared->task_is_ready);
	foreach (cell, pool->workers)
		if (GetBackgroundWorkerPid(lfirst(cell), &pid) == BGWH_STARTED)
			kill(pid, SIGINT);
	cancel_on_dsm_detach(pool->segment, terminate_workers, PointerGetDatum(pool->workers));
	await_workers(pool->workers);
	dsm_detach(pool->segment);
	return took_part;
}

/*
 * Waits for a task and claims it; false if the pool is stopping. A worker takes the newest, so that
 * the leader, if it has time to spare, finds the oldest untouched and need not wait for it.
 */
static bool
await_task(Shared *shared, uint64 *task)
{
	while (pg_atomic_read_u32(&shared->is_stopping) == 0)
	{
		uint64 submitted = pg_atomic_read_u64(&shared->submitted);

		for (uint64 age = 1; age <= Min(submitted, (uint64) shared->nslots); age++)
			if (claim(slot_state(shared, submitted - age), SLOT_BUSY))
			{
				ConditionVariableCancelSleep();
				*task = submitted - age;
				return true;
			}
		ConditionVariableSleep(&shared->task_is_ready, PG_WAIT_EXTENSION);
	}
	ConditionVariableCancelSleep();
	return false;
}

static void
end_task(Shared *shared, SlotState outcome)
{
	pg_atomic_exchange_u32(busy_slot, outcome);
	busy_slot = NULL;
	ConditionVariableSignal(&shared->task_has_ended);
}

/* However a worker ends, its task goes back to the leader. */
static void
give_task_back(dsm_segment *segment, Datum arg pg_attribute_unused())
{
	ConditionVariableCancelSleep();
	if (busy_slot != NULL)
		end_task(dsm_segment_address(segment), SLOT_FAILED);
}

/*
 * Takes the leader's settings and starts a transaction under its snapshot, as a parallel worker
 * does.
 */
static void
begin_transaction(Shared *shared)
{
	Oid superuser = GetUserId();

	StartTransactionCommand();
	RestoreGUCState((char *) shared + shared->settings_offset);
	CommitTransactionCommand();
	SetUserIdAndSecContext(superuser, 0);
	SetConfigOption("default_transaction_isolation", "repeatable read", PGC_USERSET,
	                PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "on", PGC_USERSET, PGC_S_OVERRIDE);
	StartTransactionCommand();
	RestoreTransactionSnapshot(RestoreSnapshot((char *) shared + shared->snapshot_offset),
	                           shared->leader);
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
serve(Shared *shared, const PoolWork *work)
{
	Message setup = {.bytes = (char *) shared + SETUP_OFFSET,
	                 .capacity = shared->snapshot_offset - SETUP_OFFSET};
	bool took_part = false;
	void *prepared;

	begin_transaction(shared);
	prepared = work->prepare(&setup);
	for (uint64 number; await_task(shared, &number);)
	{
		Message task = slot_message(shared, number);

		busy_slot = slot_state(shared, number);
		work->do_task(prepared, &task);
		if (!task.overflowed && !took_part)
			pg_atomic_add_fetch_u32(&shared->took_part, 1);
		took_part = took_part || !task.overflowed;
		end_task(shared, task.overflowed ? SLOT_FAILED : SLOT_DONE);
	}
}

/* Connects with cancels held back, since the server would log one that came during start-up. */
static bool
join_leader(const Shared *shared)
{
	if (!BecomeLockGroupMember(shared->leader, shared->leader_pid))
		return false;
	HOLD_CANCEL_INTERRUPTS();
	BackgroundWorkerInitializeConnectionByOid(shared->database, InvalidOid, 0);
	RESUME_CANCEL_INTERRUPTS();
	return true;
}

void
pool_worker_main(Datum arg, const PoolWork *work)
{
	dsm_segment *segment;
	Shared *shared;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	segment = dsm_attach(DatumGetUInt32(arg));
	shared = segment ? dsm_segment_address(segment) : NULL;
	if (shared == NULL || pg_atomic_read_u32(&shared->is_stopping) != 0 || !join_leader(shared))
		return;
	on_dsm_detach(segment, give_task_back, 0);
	PG_TRY();
	{
		serve(shared, work);
		HOLD_INTERRUPTS();
	}
	PG_CATCH();
	{
		/* If the error is the data's, the leader will meet it too. */
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(TopMemoryContext);
		if (message_level_is_interesting(DEBUG1))
			EmitErrorReport();
		FlushErrorState();
	}
	PG_END_TRY();
	AbortOutOfAnyTransaction();
}
