/* The record of runs, of the inputs that they read and of their steps. */
#ifndef WINNOW_LEDGER_RECORD_H
#define WINNOW_LEDGER_RECORD_H

#include "access/tupdesc.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "exec/writer.h"
#include "ledger/log.h"

/* A limit, a validation or a policy ended the work; nothing is broken. */
#define ERRCODE_RUN_STOPPED MAKE_SQLSTATE('W', 'N', '0', '0', '1')

typedef struct Counts
{
	/* The input's side: read + added is the sum of the others, which are the rows' fates. */
	int64 read;
	int64 added;
	int64 deleted;
	int64 moved;
	int64 merged; /* folded into another row */
	int64 rejected;
	int64 unchanged;
	int64 loaded;
	int64 unexplained;
	int64 rolled_back; /* would have had another fate, had their unit been saved */

	/* The table's side: what was done to its rows, by whatever step. */
	int64 inserted;
	int64 updated;
	int64 removed;
	bool table_unmeasured; /* so those three are stored as nulls */
} Counts;

typedef enum RunStatus
{
	RUN_QUEUED,
	RUN_RUNNING,
	RUN_SKIPPED,
	RUN_SUCCEEDED,
	RUN_PARTIAL,
	RUN_WAITING,
	RUN_STOPPED,
	RUN_FAILED,
	RUN_CANCELLED,
	RUN_INTERRUPTED
} RunStatus;

extern const char *const run_status_names[];

typedef struct RunRecord
{
	int64 id;
	int64 parent_id;
	const char *scope;
	const char *kind;
	Oid owner;
	bool dry_run;
	RunStatus status;
	TimestampTz started_at;
	TimestampTz ended_at;
	Counts counts;
	ErrorData *error;

	/* A shard's run has no ledger, and leaves here what would supersede rejects. */
	Spool *seen_rows;
} RunRecord;

/* Is this the part of a run that a Citus worker does for one shard? */
static inline bool
run_is_on_shard(const RunRecord *run)
{
	return run->seen_rows != NULL;
}

typedef struct Step
{
	int priority; /* negative for none */
	const char *name;
	const char *type;
	const char *recon;
	const char *status;
	int pass; /* 0 for a barrier */
	int64 rows;
	int64 change;
	double seconds;
	const char *error;
} Step;

typedef struct InputRecord
{
	int64 id;
	const char *target;
	const char *source; /* empty for the target's own rules */
	int64 batch_id;
	bool saved;
	bool has_rejects;
	bool has_superseded; /* earlier rejects */
	bool found_empty;    /* the table had no rows just before it */
	bool is_blameless;   /* it stopped its unit, but there is nothing wrong with its batch */
	double seconds;
	int checks;
	Counts counts;
	const char *strategy; /* how the rows went, in words; NULL if it got no further */
	int workers;          /* the worker processes that took part */
	List *steps;
	TupleDesc columns; /* as read, with _row last; NULL if it got no further */
	TupleDesc fields;  /* as pushed */
} InputRecord;

/* The result of a validation. */
typedef struct GateRecord
{
	const char *scope;
	const char *object;
	const char *timing;
	const char *disposition;
	bool passed;
	int64 rows;
	double seconds;
	SqlArg sample; /* jsonb */
} GateRecord;

extern void counts_add(Counts *sum, const Counts *counts);
extern int64 counts_without_fate(const Counts *counts);

/* The sums of some runs or inputs, given as a FROM clause in which $1 is a run's id. */
extern Counts counts_stored(const char *from, int64 run_id);

/* Records a run as running, under a new id unless it has one. It counts as alive until released. */
extern void record_run_start(RunRecord *run, bool across_commits);
extern void record_run_save(RunRecord *run);
extern void record_run_hold(const RunRecord *run, bool across_commits);
extern void record_run_release(const RunRecord *run, bool across_commits);

/* Raises unless the current user may see the run. */
extern void record_run_require(int64 run_id);

/* Is a run in progress: in this session, and in any? */
extern bool record_run_is_mine(int64 run_id);
extern bool record_run_is_alive(int64 run_id);

extern Writer *ledger_writer(const char *table);
extern void record_input_reserve(InputRecord *input);
extern void record_input(const RunRecord *run, InputRecord *input);
extern void record_gate(int64 run_id, const GateRecord *gate);

#endif
