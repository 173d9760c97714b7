/* Runs: their start and end, their locks and their log. */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/timestamp.h"

#include "ledger/progress.h"
#include "pg/liveness_lock.h"
#include "pg/subtransaction.h"
#include "pg/transaction.h"
#include "run/in_doubt.h"
#include "run/unit.h"

/* Ends the run's work with an error. */
void
run_fail(Run *run, const LogPlace *place, const ErrorData *error)
{
	run_log(run, "error", place, error);
	run->record.error = log_last_message(run->notes.pending_log);
	run->record.status = run_status_of(error);
}

/* The status of work that an error has ended. */
RunStatus
run_status_of(const ErrorData *error)
{
	if (error->sqlerrcode == ERRCODE_RUN_STOPPED)
		return RUN_STOPPED;
	return error->sqlerrcode == ERRCODE_QUERY_CANCELED ? RUN_CANCELLED : RUN_FAILED;
}

/* Lets a failed run go on. */
ErrorData *
run_take_error(Run *run)
{
	ErrorData *error = run->record.error;

	run->notes.pending_log = list_delete_last(run->notes.pending_log);
	run->record.error = NULL;
	run->record.status = RUN_RUNNING;
	return error;
}

/* Dooms the work since the last commit, as its record could not be written. */
void
run_lose_record(const Run *run, ErrorData *error)
{
	while (run->parent != NULL)
		run = run->parent;
	if (!run->options.may_commit)
		ReThrowError(error);
	transaction_doom(error);
}

/* The error for a scope that another has locked. */
static ErrorData *
scope_in_use(const Scope *scope)
{
	ErrorData *error =
		message_create(ERRCODE_OBJECT_IN_USE, "%s \"%s\" is already being run or changed",
	                   scope_kind_names[scope->kind], scope->name);

	error->hint = "Try again when that has ended.";
	return error;
}

/*
 * A commit that fails is an abort, which frees even a session's locks. Takes those of a run and of
 * the runs round it again. Returns the error for a scope that another has taken meanwhile, or NULL.
 */
static ErrorData *
retake_locks(Run *run)
{
	ErrorData *error = run->parent ? retake_locks(run->parent) : NULL;

	record_run_hold(&run->record, true);
	progress_resume();
	if (MyBgworkerEntry != NULL && run->options.run_id != 0)
		liveness_lock_claim(LIVENESS_JOB, run->record.id, true);
	if (!run->state.locked || scope_try_lock(run->scope, true))
		return error;
	run->state.locked = false;
	return scope_in_use(run->scope);
}

/* Saves the record and the log, and commits if it may. Returns the error of a commit that fails. */
static ErrorData *
save_run(Run *run)
{
	bool committed = run->options.may_commit;
	ErrorData *error;

	record_run_save(&run->record);
	log_write(run->notes.pending_log, run->record.id);
	error = committed ? transaction_try_commit() : NULL;
	if (error != NULL)
		return error;
	run->notes.pending_log = NIL;
	for (; run != NULL && committed; run = run->parent)
		run->state.committed = run->record.counts;
	return NULL;
}

/* Fails a run whose commit failed, as when another server refuses its part or is gone. */
static void
lose_commit(Run *run, const ErrorData *cause)
{
	ErrorData *error = message_create(
		cause->sqlerrcode, "the work of \"%s\" could not be committed", run->scope->text);

	for (Run *each = run; each != NULL; each = each->parent)
	{
		Counts counts = each->state.committed;

		counts.read = each->record.counts.read;
		counts.added = each->record.counts.added;
		counts.rolled_back += counts_without_fate(&counts);
		each->record.counts = counts;
	}
	error->detail = cause->message;
	error->hint =
		cause->hint
			? cause->hint
			: "A foreign server may have committed its part. With a key, running again is safe; otherwise see winnow.resolve_commit.";
	if (run->record.error == NULL)
		run_fail(run, &(LogPlace){0}, error);
}

/* Saves the record and the log, and commits. Inside an atomic group, all of that waits. */
ErrorData *
run_checkpoint(Run *run)
{
	ErrorData *error = run->group ? NULL : save_run(run);

	if (error == NULL)
		return NULL;
	retake_locks(run);
	lose_commit(run, error);
	in_doubt_forget(run);
	error = save_run(run);
	if (error != NULL)
		ReThrowError(error);
	return run->record.error;
}

/* Saves the log. If a lost connection fails the commit, the next one has no such connection. */
ErrorData *
run_checkpoint_log(Run *run)
{
	ErrorData *error;

	if (run->group != NULL || save_run(run) == NULL)
		return NULL;
	error = retake_locks(run);
	return error ? error : run_checkpoint(run);
}

void
run_note_as_last(const Run *run)
{
	store_run("UPDATE winnow._scope SET last_run_id = $2 WHERE name = $1",
	          ARGS(arg_text(run->scope->name), arg_int(run->record.id)));
}

/* Under a snapshot from before the scope's previous run, this cannot be done. */
static bool
touch_scope(void *run)
{
	run_note_as_last(run);
	return true;
}

/*
 * Tries for the scope's lock. An atomic group is recorded after its rollback, so that must not free
 * it.
 */
static bool
try_lock(const Run *run)
{
	ResourceOwner owner = CurrentResourceOwner;
	bool locked;

	CurrentResourceOwner = run->group ? run->group->keeper : owner;
	locked = scope_try_lock(run->scope, run_may_commit(run));
	CurrentResourceOwner = owner;
	return locked;
}

/* Takes the scope for this run alone, or fails the run. */
static void
claim_scope(Run *run)
{
	const Scope *scope = run->scope;
	const char *kind = scope_kind_names[scope->kind];
	ErrorData *error = NULL;

	run->state.locked = !target_is_running(scope->name) && try_lock(run);
	if (!run->state.locked)
		error = scope_in_use(scope);
	/* Now the run shows, and whatever came before the lock is in the next snapshot. */
	if (run_may_commit(run))
		transaction_commit();
	if (error == NULL)
		error = subtransaction_try(touch_scope, run);
	run->state.claimed = error == NULL;
	if (error != NULL && error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE)
	{
		error =
			message_create(error->sqlerrcode, "%s \"%s\" has been run since this transaction began",
		                   kind, scope->name);
		error->hint = "Try again in a new transaction.";
	}
	if (error != NULL)
		run_fail(run, &(LogPlace){.target = scope->kind == SCOPE_TARGET ? scope->name : NULL},
		         error);
}

/* Starts a run's counts from the units that a worker saved before it died. */
static void
count_earlier_tries(Run *run)
{
	Counts *counts = &run->record.counts;

	*counts = counts_stored("winnow._input WHERE run_id = $1", run->record.id);
	run->state.committed = *counts;
	run->result.worked = counts->read > 0;
	run->result.flawed = counts->rejected > 0;
}

/* Starts a run. */
Run *
run_begin(const Scope *scope, const char *kind, const RunOptions *options, Run *parent)
{
	Run *run = palloc0(sizeof(Run));

	run->record = (RunRecord){.id = options->run_id,
	                          .parent_id = parent ? parent->record.id : 0,
	                          .scope = scope->text,
	                          .kind = kind,
	                          .owner = scope->owner,
	                          .dry_run = options->dry_run};
	run->options = *options;
	run->scope = scope;
	run->parent = parent;
	run->group = parent ? parent->group : NULL;
	run->memory = CurrentMemoryContext;
	run->state.began_unwritten = !TransactionIdIsValid(GetTopTransactionIdIfAny());
	if (options->run_id != 0)
		count_earlier_tries(run);
	record_run_start(&run->record, run_may_commit(run));
	progress_begin(&run->record, run_may_commit(run));
	claim_scope(run);
	return run;
}

/* Passes a run's outcome on to the run that it is part of. */
static void
inform_parent(const Run *run)
{
	Run *parent = run->parent;

	parent->result.halt = run->result.halt;
	parent->result.worked = parent->result.worked || run->result.worked;
	parent->result.flawed = parent->result.flawed || run->result.flawed;
	if (run->group == NULL)
		counts_add(&parent->record.counts, &run->record.counts);
}

/* Ends a run. A lock that is not held across commits stays until the caller's transaction ends. */
void
run_end(Run *run)
{
	if (run_is_going(run) && run->result.flawed)
		run->record.status = RUN_PARTIAL;
	else if (run_is_going(run))
		run->record.status = run->result.worked ? RUN_SUCCEEDED : RUN_SKIPPED;
	run->record.ended_at = GetCurrentTimestamp();
	if (run->parent != NULL)
		inform_parent(run);
	if (run->group != NULL)
		run->group->runs = lappend(run->group->runs, run);
	else if (run->parent != NULL)
		record_run_save(&run->parent->record);
	run_checkpoint(run);
	record_run_release(&run->record, run_may_commit(run));
	progress_end(run_may_commit(run));
	if (run->state.locked && run_may_commit(run))
		scope_unlock(run->scope);
}
