/* Trying again after a validation that asks for it. */
#include "postgres.h"

#include "ledger/progress.h"
#include "pg/transaction.h"
#include "run/gate.h"

/* How often one validation has had the run retried. */
typedef struct Retries
{
	uint32 validation;
	int count;
} Retries;

/* The count for the validation that halted the run, or NULL if it has not done so before. */
static Retries *
find_retries(const Run *run)
{
	ListCell *cell;

	foreach (cell, run->state.retries)
		if (((Retries *) lfirst(cell))->validation == run->result.halt.validation)
			return lfirst(cell);
	return NULL;
}

/* How often that validation has had it retried. */
static int
retries_so_far(const Run *run)
{
	const Retries *retries = find_retries(run);

	return retries ? retries->count : 0;
}

/* Counts one more retry. */
static void
count_retry(Run *run)
{
	MemoryContext caller = MemoryContextSwitchTo(run->memory);
	Retries *retries = find_retries(run);

	if (retries == NULL)
	{
		retries = palloc0(sizeof(Retries));
		retries->validation = run->result.halt.validation;
		run->state.retries = lappend(run->state.retries, retries);
	}
	retries->count++;
	MemoryContextSwitchTo(caller);
}

bool
retry_is_ours(const Run *run)
{
	return run->result.halt.kind == HALT_RETRY && run->group == NULL && !run->options.dry_run;
}

/* Is there a retry left to make? */
bool
gates_will_retry(const Run *run)
{
	return retry_is_ours(run) && (run->result.halt.max_retries == UNLIMITED_RETRIES ||
	                              retries_so_far(run) < run->result.halt.max_retries);
}

/* Waits for a retry; see the header. */
bool
gates_await_retry(Run *run, const LogPlace *place, ErrorData **error)
{
	Halt halt = run->result.halt;
	ErrorData *line;

	if (!retry_is_ours(run))
		return false;
	if (!gates_will_retry(run))
	{
		run->result.halt.kind = HALT_ABORT;
		(*error)->message =
			psprintf("%s, and its retries (%d) have run out", (*error)->message, halt.max_retries);
		return false;
	}
	count_retry(run);
	line = message_create(ERRCODE_RUN_STOPPED, "waiting %g s for retry %d: %s", halt.retry_interval,
	                      retries_so_far(run), (*error)->message);
	run->result.halt.kind = HALT_NONE;
	run_log(run, "warning", place, line);
	progress_wait(halt.retry_interval, line->message);
	*error = run_checkpoint(run);
	if (*error == NULL)
		*error = transaction_sleep(halt.retry_interval, run_may_commit(run));
	return *error == NULL;
}
