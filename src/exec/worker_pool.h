/*
 * A pool of background workers that do tasks for one backend, the leader. A task is a message in a
 * slot of shared memory, and a worker appends its answer to it. The leader takes the tasks back in
 * order, and does for itself any that no worker has done. So a worker that fails, or never starts,
 * costs only time, and an error is always raised by the leader.
 *
 * Unlike parallel workers, these leave the leader free to write and to start subtransactions. They
 * have its settings and its snapshot, but in transactions of their own, so they do not see what it
 * has written. They join its lock group, because it holds exclusive locks on tables whose
 * definitions they need.
 */
#ifndef WINNOW_WORKER_POOL_H
#define WINNOW_WORKER_POOL_H

#include "utils/snapshot.h"

#include "exec/message.h"

typedef struct WorkerPool WorkerPool;

typedef struct PoolRequest
{
	const char *function; /* the library's entry point, which calls pool_worker_main */
	const Message *setup; /* for each worker to prepare from */
	Snapshot snapshot;
	int nworkers;
	Size slot_bytes;
} PoolRequest;

/* Returns NULL if no worker is free, or the slots would take too much memory. An abort stops it. */
extern WorkerPool *pool_start(const PoolRequest *request);

/* Is every slot in use? Is none? */
extern bool pool_is_full(const WorkerPool *pool);
extern bool pool_is_empty(const WorkerPool *pool);

/* Has a function write a task in the next slot. Returns false if it did not fit. */
extern bool pool_submit(WorkerPool *pool, MessageWriter writer, const void *arg);

/*
 * Takes the oldest task back, to be read from its start, and returns whether a worker's answer
 * follows it. The message is valid until the next call of pool_submit.
 */
extern bool pool_take(WorkerPool *pool, Message *task);

/* Waits until the workers have gone, and returns how many of them did a task. */
extern int pool_stop(WorkerPool *pool);

/* What a worker does. It is connected as a superuser, in a read-only transaction. */
typedef struct PoolWork
{
	void *(*prepare)(Message *setup);
	void (*do_task)(void *prepared, Message *task);
} PoolWork;

extern void pool_worker_main(Datum arg, const PoolWork *work);

#endif
