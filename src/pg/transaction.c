/* Committing in the middle of a procedure or a background worker. */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "pg/deadline.h"
#include "pg/subtransaction.h"
#include "pg/transaction.h"

#define LONGEST_NAP_SECONDS 3600

/* Stretches do not nest: whatever one calls is atomic. */
static MemoryContext stretch_memory;
static MemoryContext caller_memory;

/* The last transaction that must not commit, and why. */
static struct
{
	TransactionId xid;
	int sqlerrcode;
	const char *message;
} doom;

/* Is this a procedure that may commit? */
bool
call_may_commit(FunctionCallInfo fcinfo)
{
	return fcinfo->context != NULL && IsA(fcinfo->context, CallContext) &&
	       !castNode(CallContext, fcinfo->context)->atomic && !IsSubTransaction();
}

/* Starts a stretch of code that commits. */
void
transactions_begin(void)
{
	stretch_memory = AllocSetContextCreate(PortalContext ? PortalContext : TopMemoryContext,
	                                       "winnow transactions", ALLOCSET_DEFAULT_SIZES);
	caller_memory = MemoryContextSwitchTo(stretch_memory);
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* Ends the transaction, and starts the next with a snapshot of its own. */
static void
end_transaction(void (*end)(void))
{
	PopActiveSnapshot();
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	PG_TRY();
	{
		end();
	}
	PG_FINALLY();
	{
		SPI_finish();
	}
	PG_END_TRY();
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* Dooms the transaction. The first cause stands. */
void
transaction_doom(const ErrorData *error)
{
	if (doom.xid == GetTopTransactionId())
		return;
	doom.xid = GetTopTransactionId();
	doom.sqlerrcode = error->sqlerrcode;
	doom.message = MemoryContextStrdup(TopTransactionContext, error->message);
}

/* Rolls a doomed transaction back, and raises its error. */
static void
meet_doom(void)
{
	char *message = MemoryContextStrdup(stretch_memory, doom.message);

	SPI_rollback();
	ereport(ERROR, errcode(doom.sqlerrcode), errmsg_internal("%s", message),
	        errhint("Nothing of that work was saved."));
}

/* Commits. */
void
transaction_commit(void)
{
	bool is_doomed = TransactionIdIsValid(doom.xid) && doom.xid == GetTopTransactionIdIfAny();

	end_transaction(is_doomed ? meet_doom : SPI_commit);
}

/* The same, but returns the error of a commit that fails. The next transaction starts anyway. */
ErrorData *
transaction_try_commit(void)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		transaction_commit();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		PushActiveSnapshot(GetTransactionSnapshot());
	}
	PG_END_TRY();
	return error;
}

/* Ends the stretch, and frees what was allocated in it. The last transaction stays open. */
void
transactions_end(void)
{
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller_memory);
	MemoryContextDelete(stretch_memory);
}

/* Sleeps until the time is up or a signal comes, which it leaves for the caller to act on. */
static void
nap(double seconds)
{
	ResetLatch(MyLatch);
	if (!InterruptPending)
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		          (long) ceil(Min(seconds, LONGEST_NAP_SECONDS) * 1000), PG_WAIT_EXTENSION);
}

/*
 * Naps between two transactions. A procedure that called us would not survive that, so under one
 * there is a transaction, with no snapshot and no locks.
 */
static void
nap_outside(double seconds)
{
	MemoryContext memory = CurrentMemoryContext;
	bool is_called = SPI_inside_nonatomic_context();

	transaction_commit();
	HOLD_INTERRUPTS();
	PopActiveSnapshot();
	InvalidateCatalogSnapshot();
	if (!is_called)
		CommitTransactionCommand();
	nap(seconds);
	if (!is_called)
		StartTransactionCommand();
	MemoryContextSwitchTo(memory);
	PushActiveSnapshot(GetTransactionSnapshot());
	/* A transaction that SPI starts has the present time as its now(). */
	transaction_commit();
	RESUME_INTERRUPTS();
}

/* Acts on a signal. */
static bool
take_interrupt(void *arg pg_attribute_unused())
{
	CHECK_FOR_INTERRUPTS();
	return true;
}

/* Sleeps; see the header. */
ErrorData *
transaction_sleep(double seconds, bool may_commit)
{
	double until = clock_seconds() + seconds;
	ErrorData *error = NULL;

	for (double left = seconds; left > 0 && error == NULL; left = until - clock_seconds())
	{
		(may_commit ? nap_outside : nap)(left);
		if (InterruptPending)
			error = subtransaction_try(take_interrupt, NULL);
	}
	return error;
}

/* Sleeps, and raises a cancel. */
void
transaction_pause(double seconds, bool may_commit)
{
	ErrorData *error = transaction_sleep(seconds, may_commit);

	if (error != NULL)
		ReThrowError(error);
}
