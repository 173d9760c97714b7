/* The queue of runs for background workers. */
#ifndef WINNOW_QUEUE_H
#define WINNOW_QUEUE_H

#include "run/run.h"

#define MAX_TRIES 3

typedef struct Job
{
	const char *scope;
	RunOptions options; /* with the run's id */
	int64 parent_id;    /* the area's run, for one of its targets */
	Oid submitter;
	int tries; /* before this one */
} Job;

/*
 * Queues a run for the current user: a new one, or the one that the options name. Returns its id.
 */
extern int64 queue_add(const Scope *scope, const RunOptions *options, int64 parent_id);

/* Sees to it that a worker will come for what this transaction has queued, or refuses. */
extern void queue_summon(void);

/* Will another worker look at the queue? It waits this long for a slot. */
extern bool queue_find_worker(double seconds);

/* Starts a worker for a login; false if the pool is full. */
extern bool queue_launch_as(Oid login);

/* Starts workers for the jobs that have none. Returns how many. */
extern int queue_start_workers(void);

/* The login of the oldest job that has no worker, or InvalidOid. */
extern Oid queue_next_login(void);

/*
 * Takes the oldest job that has no worker, of this process's login and, given one, of a parent;
 * NULL if there is none. It commits, so that a death counts as a try.
 */
extern Job *queue_take(int64 parent_id);

/* Counts a try for the waiting jobs of a login that could not connect. The last one fails them. */
extern void queue_note_refused(Oid login);

/* Ends a job. Given an error, its run ends with that, unless it has ended by itself. */
extern void queue_finish(int64 run_id, const ErrorData *error);

/* Cancels a run and those inside it. Returns whether there was anything to cancel. */
extern bool queue_cancel(int64 run_id);

/* Is the run queued, with a worker, or to be retried? */
extern bool queue_has(int64 run_id);

#endif
