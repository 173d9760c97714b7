/* Telling the client how a run went. */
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
