/* Locks that tell other processes what this one is doing. An abort, or its death, releases them. */
#ifndef WINNOW_LIVENESS_LOCK_H
#define WINNOW_LIVENESS_LOCK_H

/* pg_locks shows it as objsubid. Scopes have 0, and live runs 1. */
typedef enum LivenessLock
{
	LIVENESS_PROGRESS = 50, /* the id is the handle of a session's progress */
	LIVENESS_JOB,           /* a worker has taken the run with this id */
	LIVENESS_SUBMITTING,    /* a transaction has queued a run, and not ended */
	LIVENESS_SERVING,       /* a worker will look at the queue again */
	LIVENESS_NOTIFYING,     /* a transaction has written a notification, and not ended */
	LIVENESS_MAILING        /* a worker is retrying mail */
} LivenessLock;

/* Many processes may share a lock, but only one can claim it. */
extern void liveness_lock_share(LivenessLock kind, int64 id, bool across_commits);
extern bool liveness_lock_claim(LivenessLock kind, int64 id, bool across_commits);
extern void liveness_lock_release(LivenessLock kind, int64 id, bool across_commits);

/* By another process. */
extern bool liveness_lock_is_held(LivenessLock kind, int64 id);

#endif
