/* The messages by which workers do their share of a transform. */
#ifndef WINNOW_TASK_H
#define WINNOW_TASK_H

#include "exec/message.h"
#include "pipeline/feed.h"
#include "pipeline/strategy.h"

/* The name of the function at which a worker starts. */
#define TRANSFORM_WORKER "winnow_transform_worker"

/* The chunks that a process reads a task into. */
typedef struct TaskChunks
{
	Chunk *read;
	Chunk *before; /* the rows that an observed rule changed */
	Chunk *after;
} TaskChunks;

/* These two are MessageWriters, of a WorkerShare and of a Feed's current chunks. */
extern void task_write_setup(Message *setup, const void *arg);
extern void task_write(Message *task, const void *arg);

extern TaskChunks task_chunks_create(TupleDesc columns);

/* Sets rows->read and fills rows->staged, as the feed had them. */
extern void task_read(Message *task, const TaskChunks *chunks, RowForms *rows);

/* After that, takes a worker's answer: its rows, its findings, and the effects of its rules. */
extern void task_read_answer(Message *task, const WorkerShare *share, const TaskChunks *chunks,
                             RowForms *rows, FindingSink *sink);

#endif
