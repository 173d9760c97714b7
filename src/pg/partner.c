/* A background worker that computes for one backend. */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/partner.h"

/* Room for a few dozen chunks, so that neither side waits on the other's pauses. */
#define QUEUE_BYTES ((Size) 4 * 1024 * 1024)

/* The start of the shared segment. The orders follow, and then the queue. */
typedef struct Shared
{
	Oid database;
	PGPROC *leader;
	int leader_pid;
	Size queue_offset;
	pg_atomic_uint64 received; /* messages */
	char orders[FLEXIBLE_ARRAY_MEMBER];
} Shared;

struct Partner
{
	dsm_segment *segment;
	shm_mq_handle *queue;
	BackgroundWorkerHandle *worker;
};

/* In the worker. */
static Shared *shared_with_leader;
static shm_mq_handle *outbox;
static uint64 sent;
static bool is_sending;

/* Waits until a worker has gone. Our locks do not keep it out of a table that we go on to drop. */
static void
await_end(BackgroundWorkerHandle *worker)
{
	WaitForBackgroundWorkerShutdown(worker);
	pfree(worker);
}

/* After an abort, the worker is not to go on. */
static void
on_detach(dsm_segment *segment pg_attribute_unused(), Datum handle)
{
	TerminateBackgroundWorker((BackgroundWorkerHandle *) DatumGetPointer(handle));
	HOLD_INTERRUPTS();
	await_end((BackgroundWorkerHandle *) DatumGetPointer(handle));
	RESUME_INTERRUPTS();
}

/* Asks for a worker. Its handle has to outlast an abort's clean-up of memory. */
static BackgroundWorkerHandle *
launch(const char *function, dsm_segment *segment)
{
	BackgroundWorker worker = {.bgw_name = "pg_winnow reader",
	                           .bgw_type = "pg_winnow reader",
	                           .bgw_flags =
	                               BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_RecoveryFinished,
	                           .bgw_restart_time = BGW_NEVER_RESTART,
	                           .bgw_library_name = "pg_winnow",
	                           .bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment)),
	                           .bgw_notify_pid = MyProcPid};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle = NULL;

	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	if (RegisterDynamicBackgroundWorker(&worker, &handle))
		on_dsm_detach(segment, on_detach, PointerGetDatum(handle));
	MemoryContextSwitchTo(caller);
	return handle;
}

/* Starts a partner. */
Partner *
partner_start(const char *function, const StringInfoData *orders)
{
	Size offset = MAXALIGN(offsetof(Shared, orders) + orders->len);
	dsm_segment *segment =
		IsUnderPostmaster ? dsm_create(offset + QUEUE_BYTES, DSM_CREATE_NULL_IF_MAXSEGMENTS) : NULL;
	BackgroundWorkerHandle *handle;
	Partner *partner;
	Shared *shared;
	shm_mq *queue;

	if (segment == NULL)
		return NULL;
	shared = dsm_segment_address(segment);
	*shared = (Shared){.database = MyDatabaseId,
	                   .leader = MyProc,
	                   .leader_pid = MyProcPid,
	                   .queue_offset = offset};
	pg_atomic_init_u64(&shared->received, 0);
	memcpy(shared->orders, orders->data, orders->len);
	queue = shm_mq_create((char *) shared + offset, QUEUE_BYTES);
	shm_mq_set_receiver(queue, MyProc);
	BecomeLockGroupLeader();
	handle = launch(function, segment);
	if (handle == NULL)
	{
		dsm_detach(segment);
		return NULL;
	}
	partner = palloc(sizeof(Partner));
	*partner = (Partner){segment, shm_mq_attach(queue, segment, handle), handle};
	return partner;
}

/* Waits for a message. */
const char *
partner_receive(Partner *partner)
{
	Size length;
	void *message;

	pg_atomic_add_fetch_u64(&((Shared *) dsm_segment_address(partner->segment))->received, 1);
	return shm_mq_receive(partner->queue, &length, &message, false) == SHM_MQ_SUCCESS ? message
	                                                                                  : NULL;
}

/*
 * Lets a partner go. It ends when it finds the queue closed, but may be deep in a scan that has
 * nothing to send. Unlike termination, a cancel gets it out of that with no line in the log.
 */
void
partner_stop(Partner *partner)
{
	pid_t pid;

	cancel_on_dsm_detach(partner->segment, on_detach, PointerGetDatum(partner->worker));
	dsm_detach(partner->segment);
	if (GetBackgroundWorkerPid(partner->worker, &pid) == BGWH_STARTED)
		kill(pid, SIGINT);
	await_end(partner->worker);
}

/* Sends a message. None can follow one that an error broke off: it would be taken for its rest. */
void
partner_send(const StringInfoData *message)
{
	if (is_sending)
		proc_exit(0);
	is_sending = true;
	if (shm_mq_send(outbox, message->len, message->data, false, true) != SHM_MQ_SUCCESS)
		proc_exit(0);
	is_sending = false;
	sent++;
}

/* How many messages the backend has yet to ask for. */
int64
partner_lead(void)
{
	return (int64) (sent - pg_atomic_read_u64(&shared_with_leader->received));
}

/* The life of a partner. */
void
partner_main(Datum arg, void (*serve)(const char *orders))
{
	dsm_segment *segment;
	Shared *shared;
	shm_mq *queue;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	segment = dsm_attach(DatumGetUInt32(arg));
	if (segment == NULL)
		return;
	shared_with_leader = shared = dsm_segment_address(segment);
	queue = (shm_mq *) ((char *) shared + shared->queue_offset);
	shm_mq_set_sender(queue, MyProc);
	outbox = shm_mq_attach(queue, segment, NULL);
	if (!BecomeLockGroupMember(shared->leader, shared->leader_pid))
		return;

	BackgroundWorkerInitializeConnectionByOid(shared->database, InvalidOid, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "on", PGC_USERSET, PGC_S_OVERRIDE);
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	serve(shared->orders);
	AbortOutOfAnyTransaction();
}
