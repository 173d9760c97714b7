/* The record of runs, of the inputs that they read and of their steps. */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/timestamp.h"

#include "exec/writer.h"
#include "ledger/duty.h"
#include "ledger/record.h"
#include "pg/args.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/render.h"

#define COUNT_COLUMNS                                                                               \
	"rows_read, rows_added, rows_deleted, rows_moved, rows_rejected, rows_unchanged, rows_loaded, " \
	"unexplained, rows_rolled_back, rows_merged, rows_inserted, rows_updated, rows_removed"
#define COUNT_PARAMETERS "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13"
#define COUNT_ARGS(c)                                                                              \
	arg_int((c).read), arg_int((c).added), arg_int((c).deleted), arg_int((c).moved),               \
		arg_int((c).rejected), arg_int((c).unchanged), arg_int((c).loaded),                        \
		arg_int((c).unexplained), arg_int((c).rolled_back), arg_int((c).merged),                   \
		arg_measured(&(c), (c).inserted), arg_measured(&(c), (c).updated),                         \
		arg_measured(&(c), (c).removed)

const char *const run_status_names[] = {"queued",    "running",     "skipped", "succeeded",
                                        "partial",   "waiting",     "stopped", "failed",
                                        "cancelled", "interrupted", NULL};

static SqlArg
arg_measured(const Counts *counts, int64 count)
{
	return (SqlArg){INT8OID, Int64GetDatum(count), counts->table_unmeasured};
}

void
counts_add(Counts *sum, const Counts *counts)
{
	sum->read += counts->read;
	sum->added += counts->added;
	sum->deleted += counts->deleted;
	sum->moved += counts->moved;
	sum->rejected += counts->rejected;
	sum->unchanged += counts->unchanged;
	sum->loaded += counts->loaded;
	sum->unexplained += counts->unexplained;
	sum->rolled_back += counts->rolled_back;
	sum->merged += counts->merged;
	sum->inserted += counts->inserted;
	sum->updated += counts->updated;
	sum->removed += counts->removed;
	sum->table_unmeasured |= counts->table_unmeasured;
}

/* The rows that came in and have no fate yet. */
int64
counts_without_fate(const Counts *counts)
{
	return counts->read + counts->added - counts->deleted - counts->moved - counts->merged -
	       counts->rejected - counts->unchanged - counts->loaded - counts->unexplained -
	       counts->rolled_back;
}

/* Sums the counts of rows of the ledger. */
Counts
counts_stored(const char *from, int64 run_id)
{
	SqlResult *rows = store_run(
		psprintf("SELECT " COUNT_COLUMNS ", rows_inserted IS NULL AS unmeasured FROM %s", from),
		ARGS(arg_int(run_id)));
	Counts sum = {0};

	for (int i = 0; i < rows->nrows; i++)
		counts_add(&sum, &(Counts){.read = sql_int(rows, i, "rows_read"),
		                           .added = sql_int(rows, i, "rows_added"),
		                           .deleted = sql_int(rows, i, "rows_deleted"),
		                           .moved = sql_int(rows, i, "rows_moved"),
		                           .merged = sql_int(rows, i, "rows_merged"),
		                           .rejected = sql_int(rows, i, "rows_rejected"),
		                           .unchanged = sql_int(rows, i, "rows_unchanged"),
		                           .loaded = sql_int(rows, i, "rows_loaded"),
		                           .unexplained = sql_int(rows, i, "unexplained"),
		                           .rolled_back = sql_int(rows, i, "rows_rolled_back"),
		                           .inserted = sql_int(rows, i, "rows_inserted"),
		                           .updated = sql_int(rows, i, "rows_updated"),
		                           .removed = sql_int(rows, i, "rows_removed"),
		                           .table_unmeasured = sql_bool(rows, i, "unmeasured")});
	return sum;
}

/* The lock that a live run holds. It goes with an abort or with the process, as no row could. */
static LOCKTAG
life_tag(int64 run_id)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, get_namespace_oid("winnow", false), (uint32) run_id, 1);
	return tag;
}

/* Saves a run as it is now, and gives it an id if it has none. */
void
record_run_save(RunRecord *run)
{
	bool live = run->status == RUN_QUEUED || run->status == RUN_RUNNING;
	SqlResult *row = store_run(
		"INSERT INTO winnow._run AS r (" COUNT_COLUMNS
		", status, started_at, duration, error, sqlstate, "
		"run_id, parent_run_id, scope, kind, owner, started_by, dry_run) VALUES (" COUNT_PARAMETERS
		", $14, $15, $16::timestamptz - $15, $17, $18, coalesce($19, nextval('winnow._run_run_id_seq')), "
		"$20, $21, $22, $23, $24, $25) ON CONFLICT (run_id) DO UPDATE SET (" COUNT_COLUMNS
		", status, started_at, duration, error, sqlstate) = (" COUNT_PARAMETERS
		", $14, $15, $16 - $15, $17, $18) RETURNING run_id",
		ARGS(COUNT_ARGS(run->counts), arg_text(run_status_names[run->status]),
	         arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(run->started_at)),
	         {TIMESTAMPTZOID, TimestampTzGetDatum(run->ended_at), live},
	         arg_text(record_error_text(run->error)), arg_sqlstate(run->error), arg_id(run->id),
	         arg_id(run->parent_id), arg_text(run->scope), arg_text(run->kind),
	         arg_role(run->owner), arg_user(), arg_bool(run->dry_run)));

	run->id = sql_int(row, 0, "run_id");
}

/* Takes a run's lock. */
void
record_run_hold(const RunRecord *run, bool across_commits)
{
	LOCKTAG tag = life_tag(run->id);

	LockAcquire(&tag, ExclusiveLock, across_commits, false);
}

/* Records a run as running, and holds its lock. */
void
record_run_start(RunRecord *run, bool across_commits)
{
	run->status = RUN_RUNNING;
	run->started_at = GetCurrentTimestamp();
	record_run_save(run);
	record_run_hold(run, across_commits);
}

/* Lets go of a run that has ended. */
void
record_run_release(const RunRecord *run, bool across_commits)
{
	LOCKTAG tag = life_tag(run->id);

	if (lock_held_by_me(&tag, ExclusiveLock))
		LockRelease(&tag, ExclusiveLock, across_commits);
}

/* Does this session hold a run's lock? */
bool
record_run_is_mine(int64 run_id)
{
	LOCKTAG tag = life_tag(run_id);

	return lock_held_by_me(&tag, ExclusiveLock);
}

/* Does any? */
bool
record_run_is_alive(int64 run_id)
{
	LOCKTAG tag = life_tag(run_id);

	if (record_run_is_mine(run_id) ||
	    LockAcquire(&tag, RowShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowShareLock, false);
	return false;
}

/* winnow._interrupted(run_id), for a run that is recorded as running. */
SQL_FUNCTION(winnow_interrupted)
{
	int64 run_id = PG_GETARG_INT64(0);

	/* A standby cannot see the primary's locks. */
	if (RecoveryInProgress() || record_run_is_alive(run_id))
		PG_RETURN_BOOL(false);
	/* It may have ended well since the caller's snapshot, or have left the queue just now. */
	PG_RETURN_BOOL(store_run("SELECT FROM winnow._run WHERE run_id = $1 AND (status = 'running' "
	                         "OR status = 'queued' AND server_life <> pg_postmaster_start_time())",
	                         ARGS(arg_int(run_id)))
	                       ->nrows > 0 &&
	               !record_run_is_alive(run_id));
}

/* Refuses a run that is not there, and another's in the same words. */
void
record_run_require(int64 run_id)
{
	SqlResult *run =
		store_run("SELECT owner FROM winnow._run WHERE run_id = $1", ARGS(arg_int(run_id)));

	if (run->nrows == 0 || !duty_held((Oid) sql_int(run, 0, "owner"), DUTY_ANY))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("you have no run " INT64_FORMAT, run_id),
		        errhint("winnow.runs lists yours."));
}

/* winnow._require_run(run_id) */
SQL_FUNCTION(winnow_require_run)
{
	call_require(fcinfo, 0);
	record_run_require(PG_GETARG_INT64(0));
	PG_RETURN_VOID();
}

/* Starts writing all the columns of one of our tables. The caller has entered the store. */
Writer *
ledger_writer(const char *table)
{
	Oid relid = relation_require(table, RowExclusiveLock, "part of pg_winnow");
	WriterPlan plan = writer_plan_by_name(relid, relation_columns(relid));

	return writer_open(&plan);
}

/* Records an input's steps. */
static void
record_steps(const InputRecord *input)
{
	SavedUserContext saved_user = store_enter();
	Writer *writer = ledger_writer("winnow._step");

	for (int i = 0; i < list_length(input->steps); i++)
	{
		const Step *step = list_nth(input->steps, i);

		writer_put_args(writer, ARGS(arg_int(input->id), arg_datum(INT4OID, Int32GetDatum(i + 1)),
		                             {INT4OID, Int32GetDatum(step->priority), step->priority < 0},
		                             arg_text(step->name), arg_text(step->type),
		                             arg_text(step->recon), arg_text(step->status),
		                             {INT4OID, Int32GetDatum(step->pass), step->pass == 0},
		                             arg_int(step->rows), arg_int(step->change),
		                             arg_seconds(step->seconds), arg_text(step->error)));
	}
	writer_close(writer);
	user_context_leave(saved_user);
}

/* The names of a row's columns but for _row, if the input has rejects to show with them. */
static SqlArg
arg_names(const InputRecord *input, TupleDesc desc)
{
	return arg_list(desc && input->has_rejects ? list_delete_last(desc_names(desc)) : NIL);
}

/* And their forms. */
static SqlArg
arg_forms(const InputRecord *input, TupleDesc desc)
{
	return arg_text(desc && input->has_rejects ? render_forms(desc, desc->natts - 1) : NULL);
}

/* Gives an input its id before it is recorded. */
void
record_input_reserve(InputRecord *input)
{
	input->id =
		sql_int(store_run("SELECT nextval('winnow._input_input_id_seq') AS id", NULL), 0, "id");
}

/* Records an input and its steps, and gives it an id if it has none. */
void
record_input(const RunRecord *run, InputRecord *input)
{
	SqlResult *row = store_run(
		"INSERT INTO winnow._input (" COUNT_COLUMNS ", run_id, target, source, batch_id, saved, "
		"duration, checks, columns, column_forms, fields, field_forms, input_id, strategy, workers, found_empty) VALUES (" COUNT_PARAMETERS
		", $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, coalesce($25, nextval('winnow._input_input_id_seq')), $26, $27, $28) RETURNING input_id",
		ARGS(COUNT_ARGS(input->counts), arg_int(run->id), arg_text(input->target),
	         arg_text(input->source), arg_id(input->batch_id), arg_bool(input->saved),
	         arg_seconds(input->seconds), arg_int(input->checks), arg_names(input, input->columns),
	         arg_forms(input, input->columns), arg_names(input, input->fields),
	         arg_forms(input, input->fields), arg_id(input->id), arg_text(input->strategy),
	         arg_int(input->workers), arg_bool(input->found_empty)));

	input->id = sql_int(row, 0, "input_id");
	record_steps(input);
}

/* Records the result of a validation. */
void
record_gate(int64 run_id, const GateRecord *gate)
{
	store_run(
		"INSERT INTO winnow._gate (run_id, scope, object, timing, passed, rows, duration, sample, disposition) "
		"VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
		ARGS(arg_int(run_id), arg_text(gate->scope), arg_text(gate->object), arg_text(gate->timing),
	         arg_bool(gate->passed), arg_int(gate->rows), arg_seconds(gate->seconds), gate->sample,
	         arg_text(gate->disposition)));
}
