/* Passing validations, and trying again after one that asks for it. */
#ifndef WINNOW_GATE_H
#define WINNOW_GATE_H

#include "catalog/validation.h"
#include "run/run.h"

/* The results of one try. They are kept apart from the ledger, so that a rollback leaves them. */
typedef struct Gates
{
	MemoryContext memory;
	List *results; /* of GateRecord */
} Gates;

/*
 * Runs validations in order, as the current user. One that is to abort or to be retried raises
 * ERRCODE_RUN_STOPPED and sets run->halt. Returns false if a pre one says that the work is
 * complete.
 */
extern bool gates_pass(Gates *gates, Run *run, const List *validations);
extern void gates_record(Gates *gates, const Run *run);

/*
 * Given the error that ended a try of the run's work, and once that try is rolled back: if a
 * validation asked for a retry, waits for it and returns true. Otherwise *error is the final one.
 * Inside an atomic group that is left to whoever made the atomic group.
 */
extern bool gates_await_retry(Run *run, const LogPlace *place, ErrorData **error);

/* Would that wait? */
extern bool gates_will_retry(const Run *run);

/* Is a retry asked for, and this run's to make? A rehearsal waits for nothing. */
extern bool retry_is_ours(const Run *run);

/* Calls run_atomically for as long as validations ask for retries. */
extern void gates_retry_atomically(Run *run, void (*work)(Run *run));

#endif
