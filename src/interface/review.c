/* Reviews: when a run pauses, and what is decided. */
#include "postgres.h"

#include "interface/notify.h"
#include "interface/review.h"

#define LAST_PAUSE "(SELECT max(review_id) FROM winnow._review WHERE run_id = $1)"

/* Does an interface have a review? */
bool
review_is_among(const List *events)
{
	ListCell *cell;

	foreach (cell, events)
		if (((Event *) lfirst(cell))->action == ACTION_REVIEW)
			return true;
	return false;
}

/* The run's last pause, if it was at this event and was accepted, as an event's output. */
static SqlResult *
acceptance(const Run *run, const Event *event)
{
	return store_run(
		"SELECT jsonb_build_object('decision', decision, 'decided_by', decided_by, 'decided_at', decided_at, "
		"                          'why', why) AS output, standing "
		"FROM winnow._review WHERE review_id = " LAST_PAUSE
		" AND event = $2 AND decision = 'accepted'",
		ARGS(arg_int(run->record.id), arg_text(event->name)));
}

/* Has this review been accepted? */
bool
review_is_accepted(const Run *run, const Event *event)
{
	return acceptance(run, event)->nrows > 0;
}

/* Where the run last paused. */
char *
review_last_event(const Run *run)
{
	return sql_text(store_run("SELECT event FROM winnow._review WHERE review_id = " LAST_PAUSE,
	                          ARGS(arg_int(run->record.id))),
	                0, "event");
}

/* The runs that a review is about, and their verdict. Reviews in a row are about the same ones. */
static SqlResult *
findings_of(const Run *run)
{
	return store_run(
		"WITH ran AS (SELECT * FROM winnow._event_run WHERE run_id = $1 AND child_run_id IS NOT NULL) "
		"SELECT coalesce(array_agg(child_run_id ORDER BY position), '{}') AS runs, "
		"       bool_or(output ->> 'overall_status' = 'errors') AS errors, "
		"       bool_or(output ->> 'overall_status' = 'warnings') AS warnings "
		"FROM ran WHERE position > ALL (SELECT position FROM winnow._event_run WHERE run_id = $1 "
		"                               AND action = 'review' AND position < (SELECT max(position) FROM ran))",
		ARGS(arg_int(run->record.id)));
}

/* A fix is only a claim, until the row has been through the checks again. */
List *
review_doubts(const Run *run, const Event *event)
{
	if (event->action != ACTION_REVIEW)
		return NIL;
	return sql_list(
		store_run(
			"SELECT ARRAY(SELECT e.event FROM winnow._event_run AS e JOIN winnow._review AS v USING (run_id) "
			"WHERE review_id = " LAST_PAUSE
			" AND (v.event, accept, decision) = ($2, 'no_errors', 'accepted') "
			"AND child_run_id = ANY ($3) AND action = 'validate' AND output -> 'rows_rejected' > '0' "
			"ORDER BY position) AS events",
			ARGS(arg_int(run->record.id), arg_text(event->name),
	             arg_stored(findings_of(run), "runs"))),
		0, "events");
}

/* Why a review is to pause, or NULL. One that has paused before passes only by being accepted. */
static const char *
why_pause(const Run *run, const Event *event, Approach approach, const SqlResult *findings)
{
	if (approach == APPROACH_UNFIXED)
		return "there are errors even after the fixes";
	if (approach == APPROACH_CHANGED)
		return "the input has changed since it was reviewed";
	if (approach == APPROACH_BY_EXIT)
		return "an earlier event failed";
	if (sql_bool(findings, 0, "errors"))
		return "there are errors";
	if (sql_bool(findings, 0, "warnings") && event->pause != PAUSE_ERRORS)
		return "there are warnings";
	if (event->pause == PAUSE_ALWAYS)
		return "it always pauses";
	return event_log_read(run, event).status != RUN_QUEUED ? "it has not been accepted" : NULL;
}

/* Records a pause, and tells of it unless another run already waits here with the same input. */
static void
pause_run(const Run *run, const List *events, const Event *event, const char *why,
          const SqlResult *findings)
{
	SqlResult *pause = store_run(
		"INSERT INTO winnow._review AS new (run_id, event, accept, reason, reviewed_runs, standing, loadable) "
		"VALUES ($1, $2, coalesce($3 ->> 'accept', 'any'), $4, $5, coalesce($6, '{}'), "
		"        $7 || ARRAY(SELECT unnest(inputs) FROM winnow._event_run WHERE run_id = $1)) "
		"RETURNING EXISTS (SELECT FROM winnow._review AS o JOIN winnow._run AS r USING (run_id) "
		"                  WHERE r.scope = $8 AND r.status = 'waiting' AND o.run_id <> $1 AND o.event = $2 "
		"                  AND o.decision IS NULL AND o.standing = new.standing) AS is_known",
		ARGS(arg_int(run->record.id), arg_text(event->name), event->as_given, arg_text(why),
	         arg_stored(findings, "runs"), arg_list(review_mark_standing(events, event)),
	         arg_list(review_mark_unvalidated(run, events, event)), arg_text(run->scope->text)));

	if (!sql_bool(pause, 0, "is_known"))
		notify(run->record.id, NOTICE_REVIEW,
		       psprintf("It has paused at \"%s\", because %s.", event->name, why));
}

/* Ends the other runs that wait at a review which this one has passed. */
static void
supersede_waiting(const Run *run, const Event *event)
{
	store_run(
		"WITH passed AS (UPDATE winnow._review AS v SET decision = 'superseded', decided_at = clock_timestamp() "
		"    FROM winnow._run AS r WHERE r.run_id = v.run_id AND r.scope = $3 AND r.status = 'waiting' "
		"    AND v.run_id <> $1 AND v.event = $2 AND v.decision IS NULL RETURNING v.run_id) "
		"UPDATE winnow._run SET status = 'cancelled', error = format('run %s has passed the review in its place', $1) "
		"WHERE run_id IN (TABLE passed)",
		ARGS(arg_int(run->record.id), arg_text(event->name), arg_text(run->scope->text)));
}

/* Performs a review event. An input that has only lost batches still holds nothing unreviewed. */
void
review_perform(Run *run, const List *events, const Event *event, Approach approach,
               Performance *result)
{
	SqlResult *accepted = acceptance(run, event);

	if (accepted->nrows > 0 && !approach_is_repeat(approach))
	{
		result->entry.output = arg_stored(accepted, "output");
		result->input_changed = store_run("SELECT WHERE NOT $1 <@ $2",
		                                  ARGS(arg_list(review_mark_standing(events, event)),
		                                       arg_stored(accepted, "standing")))
		                            ->nrows > 0;
	}
	else
	{
		SqlResult *findings = findings_of(run);
		const char *why = why_pause(run, event, approach, findings);

		if (why != NULL)
		{
			pause_run(run, events, event, why, findings);
			result->entry.status = RUN_WAITING;
			return;
		}
		result->entry.status = RUN_SKIPPED;
	}
	if (!result->input_changed)
		supersede_waiting(run, event);
}

/* Each batch must be a known one, and each origin that was validated must read as it did then. */
bool
review_allows_read(const Run *run)
{
	return store_run(
			   "SELECT FROM winnow._review, unnest($2) AS mark WHERE review_id = " LAST_PAUSE
			   " AND decision = 'accepted' AND mark <> ALL (loadable) AND (starts_with(mark, 'batch ') OR "
			   "split_part(mark, ' ', 1) IN (SELECT split_part(known, ' ', 1) FROM unnest(loadable) AS known))",
			   ARGS(arg_int(run->record.id), arg_list(review_mark_read(run))))
	           ->nrows == 0;
}

/* Refuses to accept a review that wants its errors dealt with first. */
static void
require_no_errors(int64 run_id)
{
	SqlResult *blocked =
		store_run("SELECT open_errors FROM winnow.reviews WHERE review_id = " LAST_PAUSE
	              " AND accept = 'no_errors' AND open_errors > 0",
	              ARGS(arg_int(run_id)));

	if (blocked->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("run " INT64_FORMAT " cannot be accepted while rows have errors", run_id),
		        errdetail("Rows with open errors: %s.", sql_text(blocked, 0, "open_errors")),
		        errhint("Deal with them by winnow.fix or winnow.write_off, or decline the run. "
		                "If their cause is gone, such as a missing parent row or entry of a value "
		                "map, run the interface again: the new run takes this one's place."));
}

/* Records a decision. Declining stops the run. */
void
review_decide(int64 run_id, bool accepted, const char *why)
{
	SqlArg who = arg_user();

	if (accepted)
		require_no_errors(run_id);
	store_run(
		"UPDATE winnow._review SET (decision, decided_by, decided_at, why) = ($2, $3, clock_timestamp(), $4) "
		"WHERE review_id = " LAST_PAUSE,
		ARGS(arg_int(run_id), arg_text(accepted ? "accepted" : "declined"), who, arg_text(why)));
	if (!accepted)
		store_run("WITH event AS (UPDATE winnow._event_run SET status = 'stopped' "
		          "               WHERE run_id = $1 AND status = 'waiting') "
		          "UPDATE winnow._run SET status = 'stopped', sqlstate = $4, "
		          "    error = format('%s declined the review: %s', $2, $3) WHERE run_id = $1",
		          ARGS(arg_int(run_id), who, arg_text(why),
		               arg_text(unpack_sql_state(ERRCODE_RUN_STOPPED))));
}
