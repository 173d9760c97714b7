/*
 * How far runs have got. Each session has a shared segment, whose handle a liveness lock gives
 * away.
 */
#include "postgres.h"

#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "ledger/duty.h"
#include "ledger/progress.h"
#include "pg/args.h"
#include "pg/liveness_lock.h"
#include "pg/text.h"

#define MAX_DEPTH 8
#define STEP_BYTES 256

typedef struct Progress
{
	int64 run_id;
	int64 parent_id;
	Oid owner;
	TimestampTz started_at;
	char scope[2 * NAMEDATALEN];
	char step[STEP_BYTES];
	TimestampTz step_started_at;
	double step_seconds; /* where that is known beforehand */
	int64 rows;
	int64 expected_rows;
} Progress;

/* A session's runs, outermost first. Only that session writes it. */
typedef struct Board
{
	slock_t mutex;
	int depth;
	Progress runs[MAX_DEPTH];
} Board;

static Board *board;
static dsm_handle board_handle;

/* Makes this session's board, unless the server has no segment to spare. */
static bool
board_open(void)
{
	dsm_segment *segment;

	if (board != NULL)
		return true;
	segment = dsm_create(sizeof(Board), DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (segment == NULL)
		return false;
	dsm_pin_mapping(segment);
	board_handle = dsm_segment_handle(segment);
	board = memset(dsm_segment_address(segment), 0, sizeof(Board));
	SpinLockInit(&board->mutex);
	return true;
}

/* Puts a run at a depth, as the innermost. */
static void
board_put(int depth, const Progress *progress)
{
	SpinLockAcquire(&board->mutex);
	board->runs[depth] = *progress;
	board->depth = depth + 1;
	SpinLockRelease(&board->mutex);
}

/* Takes off the runs that have ended, by an error too. Returns how many are left. */
static int
board_prune(void)
{
	int depth = board->depth;

	while (depth > 0 && !record_run_is_mine(board->runs[depth - 1].run_id))
		depth--;
	SpinLockAcquire(&board->mutex);
	board->depth = depth;
	SpinLockRelease(&board->mutex);
	return depth;
}

/* Shows a run that has started. */
void
progress_begin(const RunRecord *run, bool across_commits)
{
	Progress progress = {run->id, run->parent_id, run->owner, run->started_at, .step = "starting"};
	int depth;

	if (!board_open())
		return;
	depth = board_prune();
	if (depth == MAX_DEPTH)
		return;
	strlcpy(progress.scope, run->scope, sizeof(progress.scope));
	board_put(depth, &progress);
	liveness_lock_share(LIVENESS_PROGRESS, board_handle, across_commits);
}

/* Shows this session's runs again, after an abort that they have outlived. */
void
progress_resume(void)
{
	if (board != NULL)
		liveness_lock_share(LIVENESS_PROGRESS, board_handle, true);
}

/* Stops showing a run that has been released. */
void
progress_end(bool across_commits)
{
	if (board != NULL && board_prune() == 0)
		liveness_lock_release(LIVENESS_PROGRESS, board_handle, across_commits);
}

/* Starts a step. */
static void
start_step(const char *step, double expected_rows, double seconds)
{
	Progress progress;

	if (board == NULL || board_prune() == 0)
		return;
	progress = board->runs[board->depth - 1];
	strlcpy(progress.step, step, pg_mbcliplen(step, (int) strlen(step), STEP_BYTES - 1) + 1);
	progress.step_started_at = GetCurrentTimestamp();
	progress.step_seconds = seconds;
	progress.rows = 0;
	progress.expected_rows = (int64) Min(expected_rows, 1e15);
	board_put(board->depth - 1, &progress);
}

/* Starts a step that works on rows. */
void
progress_step(double expected_rows, const char *format, ...)
{
	va_list args;
	char *step;

	va_start(args, format);
	step = vformat(format, args);
	va_end(args);
	start_step(step, expected_rows, 0);
	pfree(step);
}

/* Starts a wait. */
void
progress_wait(double seconds, const char *step)
{
	start_step(step, 0, seconds);
}

/* Counts rows of the step. */
void
progress_add(int64 rows)
{
	if (board == NULL || board->depth == 0)
		return;
	SpinLockAcquire(&board->mutex);
	board->runs[board->depth - 1].rows += rows;
	SpinLockRelease(&board->mutex);
}

/* A copy of a session's board; an empty one if the session has gone. */
static Board *
board_copy(dsm_handle handle)
{
	Board *copy = palloc0(sizeof(Board));
	dsm_segment *mapped = dsm_find_mapping(handle);
	dsm_segment *segment = mapped ? mapped : dsm_attach(handle);
	Board *shared;

	if (segment == NULL)
		return copy;
	shared = dsm_segment_address(segment);
	SpinLockAcquire(&shared->mutex);
	memcpy(copy, shared, sizeof(Board));
	SpinLockRelease(&shared->mutex);
	if (mapped == NULL)
		dsm_detach(segment);
	return copy;
}

/* Returns a run's row. The rate and the time left are those of its step. */
static void
return_progress(FunctionCallInfo fcinfo, const Progress *run, int pid)
{
	double spent = (double) (GetCurrentTimestamp() - run->step_started_at) / USECS_PER_SEC;
	double rate = (double) run->rows / Max(spent, 1e-6);
	double left = run->step_seconds - spent;
	SqlArg time_left;

	if (run->rows > 0)
		left = (double) (run->expected_rows - run->rows) / rate;
	time_left = arg_seconds(Min(left, 1e9));
	time_left.isnull = left < 0;
	call_return_row(fcinfo, ARGS(arg_int(run->run_id), arg_id(run->parent_id), arg_text(run->scope),
	                             arg_datum(INT4OID, Int32GetDatum(pid)), arg_text(run->step),
	                             arg_int(run->rows), arg_id(run->expected_rows),
	                             {FLOAT8OID, Float8GetDatum(rate), run->rows == 0}, time_left,
	                             arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(run->started_at))));
}

/* winnow._progress */
SQL_FUNCTION(winnow_progress)
{
	SqlResult *locks = store_run("SELECT pid, objid FROM winnow._locks WHERE objsubid = $1",
	                             ARGS(arg_int(LIVENESS_PROGRESS)));

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < locks->nrows; i++)
	{
		const Board *other = board_copy((dsm_handle) sql_int(locks, i, "objid"));

		for (int depth = 0; depth < other->depth; depth++)
			if (duty_held(other->runs[depth].owner, DUTY_ANY))
				return_progress(fcinfo, &other->runs[depth], (int) sql_int(locks, i, "pid"));
	}
	PG_RETURN_VOID();
}
