/* The record of a run's events, and what later events may read of it. */
#ifndef WINNOW_EVENT_LOG_H
#define WINNOW_EVENT_LOG_H

#include "catalog/interface.h"
#include "pg/variables.h"
#include "run/run.h"

/* How one event went. */
typedef struct Entry
{
	RunStatus status; /* queued if it has not been tried */
	int tries;
	TimestampTz started_at;
	int64 child_id; /* the run of its scope */
	int64 rows;
	SqlArg output; /* a jsonb object, or null */
	const ErrorData *error;
	const char *exit;
	List *inputs;
} Entry;

/* validation_results and workflow_context. Their argument is the Run. */
extern const Variable event_log_variables[];
extern SqlArg event_log_context(const void *run);

/* Gives an entry's status, child and exit. */
extern Entry event_log_read(const Run *run, const Event *event);
extern void event_log_write(const Run *run, const Event *event, const Entry *entry);

/* Sets the run's counts and outcome so far from the events that have finished. */
extern void event_log_recount(Run *run);

/* When a run that has events on record started; else 0. */
extern TimestampTz event_log_started_at(int64 run_id);

static inline bool
entry_is_finished(const Entry *entry)
{
	return entry->status == RUN_SUCCEEDED || entry->status == RUN_PARTIAL ||
	       entry->status == RUN_SKIPPED;
}

#endif
