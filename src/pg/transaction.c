/* Committing in the middle of a procedure or a background worker. */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "utils/snapmgr.h"

#include "pg/transaction.h"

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
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* Commits, and starts the next transaction with a snapshot of its own. */
void
transaction_commit(void)
{
	PopActiveSnapshot();
	SPI_commit();
	PushActiveSnapshot(GetTransactionSnapshot());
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
	SPI_finish();
}
