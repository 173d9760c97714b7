/*
 * A pass. The leader reads each chunk and, once the input has proved large, submits it to a pool of
 * workers. It takes the chunks back in order, and does whatever part of the transform is left.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "utils/snapmgr.h"

#include "exec/worker_pool.h"
#include "ledger/place.h"
#include "pipeline/pass.h"
#include "pipeline/task.h"

/* A slot holds a task and an answer of about four times its size, with room for wider rows. */
#define SLOT_GROWTH 7
#define MIN_SLOT_BYTES ((Size) 512 * 1024)

struct Pass
{
	PassPlan plan;
	Feed *feed;
	RowForms *rows;
	FindingSink *sink;
	bool has_unsent; /* the feed's current chunk has been neither submitted nor transformed */
	bool is_drained;
	int64 last_row; /* for assertions */

	/* For workers. */
	bool may_start;
	Snapshot snapshot;
	Size task_bytes; /* of the first chunk */
	int64 nchunks;
	WorkerShare share;
	TaskChunks chunks;
	WorkerPool *pool;
};

Pass *
pass_begin(const PassPlan *plan, Feed *feed, RowForms *rows, FindingSink *sink)
{
	Pass *pass = palloc(sizeof(Pass));

	*pass = (Pass){.plan = *plan,
	               .feed = feed,
	               .rows = rows,
	               .sink = sink,
	               .snapshot = RegisterSnapshot(GetActiveSnapshot()),
	               .may_start = plan->nworkers > 0 && plan->only == 0};
	if (plan->transform.errors != NULL)
		plan->transform.errors->sink = sink;
	transform_begin(&plan->transform);
	return pass;
}

/* The size that the feed's current chunk has as a task. */
static Size
measure_task(const Feed *feed)
{
	Message task = {0};

	message_write(&task, task_write, feed);
	pfree(task.bytes);
	return task.position;
}

/* Is the input expected to be large enough to pay for workers, or has it turned out so? */
static bool
is_worth_workers(Pass *pass)
{
	double enough = (double) min_parallel_table_scan_size * BLCKSZ;

	/* A small input, which is most, is not even measured. */
	if (++pass->nchunks == 1 && pass->feed->expected_bytes < enough)
		return false;
	if (pass->task_bytes == 0)
		pass->task_bytes = measure_task(pass->feed);
	return Max(pass->feed->expected_bytes, (double) pass->task_bytes * (double) pass->nchunks) >=
	       enough;
}

static void
start_workers(Pass *pass)
{
	Message setup = {0};

	pass->may_start = false;
	pass->share = worker_share(&pass->plan.transform, pass->plan.batch_id);
	if (pass->share.nrules == 0 && !pass->share.pushes)
		return;
	message_write(&setup, task_write_setup, &pass->share);
	pass->chunks = task_chunks_create(pass->rows->staged->desc);
	pass->pool =
		pool_start(&(PoolRequest){TRANSFORM_WORKER, &setup, pass->snapshot, pass->plan.nworkers,
	                              Max(pass->task_bytes * SLOT_GROWTH, MIN_SLOT_BYTES)});
}

/* Reads until the pool is full, or a chunk has to be transformed where it is. */
static void
read_ahead(Pass *pass)
{
	while (!pass->has_unsent && !pass->is_drained && !(pass->pool && pool_is_full(pass->pool)))
	{
		pass->is_drained = !pass->feed->next(pass->feed);
		if (pass->is_drained)
			return;
		if (pass->may_start && is_worth_workers(pass))
			start_workers(pass);
		pass->has_unsent = pass->pool == NULL || !pool_submit(pass->pool, task_write, pass->feed);
	}
}

/* Takes the oldest task back. Returns whether a worker has done its share of it. */
static bool
take_task(Pass *pass)
{
	Message task;
	bool is_answered = pool_take(pass->pool, &task);

	task_read(&task, &pass->chunks, pass->rows);
	if (is_answered)
		task_read_answer(&task, &pass->share, &pass->chunks, pass->rows, pass->sink);
	return is_answered;
}

static void
take_unsent(Pass *pass)
{
	pass->has_unsent = false;
	pass->rows->read = pass->feed->read;
	chunk_reset(pass->rows->staged);
	chunk_share(pass->rows->staged, pass->feed->rows);
}

static bool
has_row(const Chunk *chunk, int64 number)
{
	for (int row = 0; row < chunk->nrows; row++)
		if (chunk_row_number(chunk, row) == number)
			return true;
	return false;
}

/* Transforms the current chunk from one of the rules on. Returns whether it was pushed. */
static bool
transform_here(const Pass *pass, int first_rule)
{
	const Transform *transform = &pass->plan.transform;
	Chunk *staged = pass->rows->staged;
	bool is_wanted = pass->plan.only == 0 || has_row(staged, pass->plan.only);
	int nrows = staged->nrows;

	transform_rules(transform, first_rule, list_length(transform->rules), staged, is_wanted);
	transform_reject_wide(staged, pass->sink);
	if (staged->formed_width == 0 || staged->nrows < nrows ||
	    first_rule < list_length(transform->rules))
		transform_form(transform, staged);
	if (transform->view == NULL || !is_wanted)
		return false;
	transform_push(transform, pass->rows, pass->sink);
	return true;
}

#ifdef USE_ASSERT_CHECKING
/* Do the current rows come in order, and after those before them? */
static bool
rows_rise(Pass *pass)
{
	const Chunk *staged = pass->rows->staged;

	for (int row = 0; row < staged->nrows; row++)
	{
		if (chunk_row_number(staged, row) <= pass->last_row)
			return false;
		pass->last_row = chunk_row_number(staged, row);
	}
	return true;
}

/* Has a later form of a chunk only rows of an earlier one, in the same order? */
static bool
rows_are_among(const Chunk *later, const Chunk *earlier)
{
	int found = 0;

	for (int row = 0; row < earlier->nrows && found < later->nrows; row++)
		found += chunk_row_number(earlier, row) == chunk_row_number(later, found);
	return found == later->nrows;
}
#endif

bool
pass_next(Pass *pass, bool *is_pushed)
{
	bool is_answered = false;

	place_leave();
	read_ahead(pass);
	if (pass->pool != NULL && !pool_is_empty(pass->pool))
		is_answered = take_task(pass);
	else if (pass->has_unsent)
		take_unsent(pass);
	else
		return false;
	if (!is_answered)
		transform_hash(&pass->plan.transform, pass->rows);
	*is_pushed = (is_answered && pass->share.pushes) ||
	             transform_here(pass, is_answered ? pass->share.nrules : 0);
	Assert(rows_rise(pass));
	Assert(pass->rows->read == NULL || pass->rows->read->nrows == 0 ||
	       rows_are_among(pass->rows->staged, pass->rows->read));
	Assert(!*is_pushed || rows_are_among(pass->rows->pushed, pass->rows->staged));
	Assert(!*is_pushed || pass->rows->typed->nrows == pass->rows->pushed->nrows);
	return true;
}

int
pass_end(Pass *pass, Counts *counts)
{
	int nworkers = pass->pool ? pool_stop(pass->pool) : 0;
	ListCell *cell;

	UnregisterSnapshot(pass->snapshot);
	pass->feed->close(pass->feed);
	transform_end(&pass->plan.transform);
	foreach (cell, pass->plan.transform.rules)
	{
		PlannedRule *planned = lfirst(cell);

		place_enter("rule", planned->step->name);
		plan_account(planned, planned->local->effect, counts);
	}
	place_leave();
	return nworkers;
}
