/* Telling the client how a run went: as a message, or as its row of winnow.runs. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "run/run.h"

/* Raises a run's error. */
void
run_raise(const Run *run)
{
	const ErrorData *error = run->record.error;

	ereport(ERROR, errcode(error->sqlerrcode), errmsg_internal("%s", error->message),
	        error->detail ? errdetail_internal("%s", error->detail) : 0,
	        error->hint ? errhint("%s", error->hint) : 0);
}

/* Adds a count to the summary, unless it is zero. */
static void
append_count(StringInfo summary, int64 count, const char *fate)
{
	if (count != 0)
		appendStringInfo(summary, ", " INT64_FORMAT " %s", count, fate);
}

/* Adds what was done to the table, unless that is only to insert the loaded rows. */
static void
append_table_side(StringInfo summary, const Counts *counts)
{
	if (counts->table_unmeasured || (counts->updated + counts->removed == 0 &&
	                                 (counts->inserted == 0 || counts->inserted == counts->loaded)))
		return;
	appendStringInfo(summary, "; the table: " INT64_FORMAT " inserted", counts->inserted);
	append_count(summary, counts->updated, "updated");
	append_count(summary, counts->removed, "removed");
}

/* Prints a run's summary, as a warning if it needs someone's attention, or raises its error. */
void
run_announce(const Run *run)
{
	const RunRecord *record = &run->record;
	const Counts *counts = &record->counts;
	StringInfo summary = makeStringInfo();

	if (record->error != NULL)
		run_raise(run);
	if (record->status == RUN_WAITING)
	{
		ereport(
			WARNING,
			errmsg("run " INT64_FORMAT " of \"%s\" is waiting for a review", record->id,
		           record->scope),
			errhint(
				"winnow.reviews says why. Go on with winnow.accept, or stop with winnow.decline."));
		return;
	}
	if (run->scope->kind == SCOPE_INTERFACE && !status_runs(run->scope->status))
	{
		ereport(WARNING, errmsg("interface \"%s\" is off", run->scope->name),
		        errhint("Turn it on with winnow.set_status('%s', 'active').", run->scope->name));
		return;
	}
	if (record->status == RUN_SKIPPED)
	{
		ereport(NOTICE, errmsg("\"%s\" has nothing to do", record->scope));
		return;
	}
	appendStringInfo(summary, "%s " INT64_FORMAT " of \"%s\" %s%s: " INT64_FORMAT " read",
	                 record->dry_run ? "dry run" : "run", record->id, record->scope,
	                 record->status == RUN_SUCCEEDED ? "" : "is ", run_status_names[record->status],
	                 counts->read);
	append_count(summary, counts->added, "added");
	append_count(summary, counts->deleted, "deleted");
	append_count(summary, counts->moved, "moved");
	append_count(summary, counts->merged, "merged");
	append_count(summary, counts->rejected, "rejected");
	append_count(summary, counts->unchanged, "unchanged");
	appendStringInfo(summary, ", " INT64_FORMAT " %s", counts->loaded,
	                 record->dry_run ? "would load" : "loaded");
	append_table_side(summary, counts);
	ereport(record->status == RUN_SUCCEEDED ? NOTICE : WARNING, errmsg("%s", summary->data),
	        counts->rejected > 0
	            ? errhint("winnow.rejects has the rejected rows, with their reasons.")
	            : 0);
}

/* A run's row of winnow.runs, as the current user sees it; 0 if there is none. */
Datum
run_find_row(int64 run_id)
{
	SqlResult *row =
		sql_run_kept("SELECT r FROM winnow.runs AS r WHERE run_id OPERATOR(pg_catalog.=) $1",
	                 ARGS(arg_int(run_id)));
	bool isnull;

	return row->nrows > 0 ? PointerGetDatum(PG_DETOAST_DATUM(sql_datum(row, 0, "r", &isnull))) : 0;
}

/* The row of a run that must be there. */
Datum
run_row(int64 run_id)
{
	Datum row;

	record_run_require(run_id);
	row = run_find_row(run_id);
	if (row == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("run " INT64_FORMAT " has just been purged", run_id));
	return row;
}

/* The row of a run that has just ended in this transaction, or that a poll repeats. */
Datum
run_result(const Run *run)
{
	return run->result.repeated_row != 0 ? run->result.repeated_row : run_row(run->record.id);
}
