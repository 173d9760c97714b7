/* Committing in the middle of a procedure or a background worker. */
#ifndef WINNOW_TRANSACTION_H
#define WINNOW_TRANSACTION_H

#include "fmgr.h"

/* Is this a procedure that a top-level CALL lets commit? */
extern bool call_may_commit(FunctionCallInfo fcinfo);

/* Between these two, transaction_commit may be called, and the current memory context lasts. */
extern void transactions_begin(void);
extern void transactions_end(void);

/* No user context, subtransaction or spool may be open. */
extern void transaction_commit(void);
extern ErrorData *transaction_try_commit(void);

/* Makes the commit of this transaction fail with an error. */
extern void transaction_doom(const ErrorData *error);

/*
 * Sleeps. If it may commit it does, and has no transaction open meanwhile. The first returns the
 * cancel that woke it, or NULL; the second raises it.
 */
extern ErrorData *transaction_sleep(double seconds, bool may_commit);
extern void transaction_pause(double seconds, bool may_commit);

#endif
