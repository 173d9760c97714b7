/* Locks that tell other processes what this one is doing. An abort, or its death, puts them out. */
#ifndef WINNOW_BEACON_H
#define WINNOW_BEACON_H

/* pg_locks shows it as objsubid. Scopes have 0, and live runs 1. */
typedef enum Beacon
{
	BEACON_PROGRESS = 50, /* the id is the handle of a session's progress */
	BEACON_JOB,           /* a worker has taken the run with this id */
	BEACON_SUBMITTING,    /* a transaction has queued a run, and not ended */
	BEACON_SERVING,       /* a worker will look at the queue again */
	BEACON_NOTIFYING,     /* a transaction has written a notification, and not ended */
	BEACON_MAILING        /* a worker is retrying mail */
} Beacon;

/* Many may light one beacon; only one can claim it. */
extern void beacon_light(Beacon beacon, int64 id, bool across_commits);
extern bool beacon_claim(Beacon beacon, int64 id, bool across_commits);
extern void beacon_put_out(Beacon beacon, int64 id, bool across_commits);

/* By another process. */
extern bool beacon_is_lit(Beacon beacon, int64 id);

#endif
