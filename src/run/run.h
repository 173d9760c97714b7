/* Runs: their start and end, their locks and their log. */
#ifndef WINNOW_RUN_H
#define WINNOW_RUN_H

#include "utils/resowner.h"

#include "catalog/target.h"
#include "ledger/record.h"
#include "pipeline/context.h"

typedef struct Run Run;

typedef struct RunOptions
{
	bool dry_run;
	const char *rule;
	List *skip_rules;
	bool continue_on_error;
	bool skip_if_no_rules;
	bool reprocess;              /* read the open rejects, in place of origins and batches */
	bool may_commit;             /* the caller is between transactions_begin and transactions_end */
	int64 run_id;                /* of a run that is already recorded, as a queued one is; else 0 */
	void (*run_area)(Run *area); /* in place of one target after another, where it may commit */
} RunOptions;

typedef enum HaltKind
{
	HALT_NONE,
	HALT_ABORT,
	HALT_RETRY
} HaltKind;

/* What the validation that stopped a run asks for. */
typedef struct Halt
{
	HaltKind kind;
	uint32 validation; /* a hash, to count its retries by */
	double retry_interval;
	int max_retries;
} Halt;

/*
 * An atomic group: work whose changes stand or fall as one, over several units or runs: a dry run,
 * or an area whose targets replace each other's parents. Nothing inside it commits, and its record
 * waits for its end.
 */
typedef struct AtomicGroup
{
	ResourceOwner keeper;
	MemoryContext memory;
	List *units;
	struct RejectShelf *shelf; /* for their rejects, once there is a unit */
	List *runs;                /* that ended inside it */
	List *emptied;             /* of Emptied: the targets that were emptied ahead of their units */
} AtomicGroup;

/* What a run keeps track of while it goes. */
typedef struct RunState
{
	bool locked;
	bool claimed;         /* it is its scope's last run */
	bool began_unwritten; /* its transaction had written nothing */
	int nunits;           /* that have been created */
	Counts committed;     /* the counts at the last commit */
	List *retries;        /* see retry.c */
	List *reached;        /* the names of the targets that an area's run has got to */
} RunState;

/* What a run has come to, beside its record. */
typedef struct RunResult
{
	Datum repeated_row; /* of winnow.runs, for an earlier run that a purge may take at any time */
	bool worked;        /* some unit of it ended well */
	bool flawed;        /* rows were rejected, or batches cancelled */
	Halt halt;
} RunResult;

struct Run
{
	RunRecord record;
	RunOptions options;
	const Scope *scope;
	Run *parent;
	AtomicGroup *group;
	MemoryContext memory;
	RunState state;
	RunNotes notes;
	RunResult result;
};

/* Runs a scope to its end, and returns the run. It raises for a bad request, or a cancel, only. */
extern Run *run_scope(const char *text, const RunOptions *options, Run *parent);

/* Would a run of an area, a target or a source read anything? */
extern bool scope_has_work(const Scope *scope, const RunOptions *options);

/* The scope's last run, if that was skipped and there is still no work; else NULL. */
extern Run *run_repeat_idle(const Scope *scope, const RunOptions *options,
                            bool (*has_work)(const Scope *scope, const RunOptions *options));

/* Runs a target on behalf of its area, whose run may be in another process. */
extern Run *run_area_target(const Scope *target, const RunOptions *options, Run *area);

/* Ends an area's run as one of its targets' did, and says which stay. */
extern void area_reach(Run *area, const Target *target);
extern void area_fail(Run *area, const char *target, const ErrorData *cause, const List *saved);

/* Records a run and takes its scope's lock. If another has that, the run has already failed. */
extern Run *run_begin(const Scope *scope, const char *kind, const RunOptions *options, Run *parent);
extern void run_end(Run *run);

/* Notes it as its scope's last run. run_begin does so; do it again after a rollback. */
extern void run_note_as_last(const Run *run);

/*
 * Calls work inside an atomic group. Its changes are kept if the run is a real one and goes well.
 */
extern void run_atomically(Run *run, void (*work)(Run *run));

/*
 * Saves the run's record so far, and commits if it may. Returns NULL, or the error that failed the
 * run.
 */
extern ErrorData *run_checkpoint(Run *run);

/* The same between a unit's tries, where there is nothing to lose if the commit fails. */
extern ErrorData *run_checkpoint_log(Run *run);

/* Makes sure that work whose record could not be written is not committed. */
extern void run_lose_record(const Run *run, ErrorData *error);

/* Ends the run's work with an error, which it logs. The status follows from the error. */
extern void run_fail(Run *run, const LogPlace *place, const ErrorData *error);
extern RunStatus run_status_of(const ErrorData *error);

/* Undoes run_fail, which must be the last thing that was logged, and returns the error. */
extern ErrorData *run_take_error(Run *run);

/* Tells the client how a run went, and raises if it did not end well. */
extern void run_announce(const Run *run);
extern void run_raise(const Run *run);

/* The run's row of winnow.runs. */
extern Datum run_row(int64 run_id);
extern Datum run_find_row(int64 run_id);
extern Datum run_result(const Run *run);

/* Notes a line for the log. It is written later, where no rollback can take it. */
static inline void
run_log(Run *run, const char *level, const LogPlace *place, const ErrorData *message)
{
	run->notes.pending_log = log_append(run->notes.pending_log, run->memory, level, place, message);
}

static inline bool
run_is_going(const Run *run)
{
	return run->record.status == RUN_RUNNING;
}

static inline bool
run_may_commit(const Run *run)
{
	return run->options.may_commit && run->group == NULL;
}

#endif
