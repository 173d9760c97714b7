/* Work that may fail without ending the transaction. */
#ifndef WINNOW_SUBTRANSACTION_H
#define WINNOW_SUBTRANSACTION_H

/* Returns whether what it changed is to be kept. */
typedef bool (*SubtransactionFunction)(void *arg);

/*
 * Runs a function in a subtransaction. Returns NULL, or the error that ended it, a cancel included:
 * the caller rethrows what it does not mean to handle. Memory that the function allocated stays.
 */
extern ErrorData *subtransaction_try(SubtransactionFunction function, void *arg);

#endif
