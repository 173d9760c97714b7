/* The record of a run's events, and what later events may read of it. */
#include "postgres.h"

#include "utils/timestamp.h"

#include "interface/event_log.h"
#include "pg/text.h"

/* The outputs of the run's events so far, by name. */
SqlArg
event_log_context(const void *run)
{
	return arg_stored(store_run("SELECT coalesce(jsonb_object_agg(event, output), '{}') AS context "
	                            "FROM winnow._event_run WHERE run_id = $1",
	                            ARGS(arg_int(((const Run *) run)->record.id))),
	                  "context");
}

/* The results of the last validate event or, failing that, of the last run event. */
static SqlArg
last_results(const void *run)
{
	return arg_stored(
		store_run(
			"SELECT coalesce((SELECT winnow.validation_results(child_run_id) FROM ("
			"    SELECT child_run_id FROM winnow._event_run WHERE run_id = $1 AND child_run_id IS NOT NULL "
			"    ORDER BY action = 'validate' DESC, position DESC LIMIT 1) AS last), "
			"  '{\"overall_status\": \"skipped\", \"document_results\": [], \"stats\": {}}') AS results",
			ARGS(arg_int(((const Run *) run)->record.id))),
		"results");
}

const Variable event_log_variables[] = {
	{"validation_results", last_results}, {"workflow_context", event_log_context}, {NULL, NULL}};

/* Reads an event's entry. */
Entry
event_log_read(const Run *run, const Event *event)
{
	SqlResult *row = store_run(
		"SELECT status, child_run_id, exit FROM winnow._event_run WHERE run_id = $1 AND event = $2",
		ARGS(arg_int(run->record.id), arg_text(event->name)));

	if (row->nrows == 0)
		return (Entry){.status = RUN_QUEUED};
	return (Entry){.status = choice_of("status", sql_text(row, 0, "status"), run_status_names),
	               .child_id = sql_int(row, 0, "child_run_id"),
	               .exit = sql_text(row, 0, "exit")};
}

/* The output of an event that ran a scope: a summary, and the run to ask for more. */
static SqlArg
summary_of(int64 child_id)
{
	return arg_stored(
		store_run(
			"SELECT jsonb_build_object('run_id', run_id, 'rows_read', rows_read, 'rows_rejected', "
			"           rows_rejected, 'rows_unchanged', rows_unchanged, 'rows_loaded', rows_loaded, "
			"           'overall_status', v -> 'overall_status', 'stats', (v -> 'stats') - 'by_check') AS summary "
			"FROM winnow._run, winnow.validation_results(run_id, 0) AS v WHERE run_id = $1",
			ARGS(arg_int(child_id))),
		"summary");
}

/* Writes an event's entry, in place of any earlier one. */
void
event_log_write(const Run *run, const Event *event, const Entry *entry)
{
	store_run(
		"INSERT INTO winnow._event_run AS e (run_id, event, interface, action, status, tries, started_at, "
		"    duration, child_run_id, rows, output, error, exit, inputs) "
		"VALUES ($1, $2, $3, $4, $5, $6, $7, clock_timestamp() - $7, $8, $9, "
		"    jsonb_strip_nulls(jsonb_build_object('status', $5, 'rows', $9, 'error', $11)) "
		"    || coalesce($10, '{}'), $11, $12, $13) "
		"ON CONFLICT (run_id, event) DO UPDATE SET (action, status, tries, started_at, duration, "
		"    child_run_id, rows, output, error, exit, inputs) = ($4, $5, e.tries + $6, $7, "
		"    excluded.duration, $8, $9, excluded.output, $11, $12, $13)",
		ARGS(arg_int(run->record.id), arg_text(event->name), arg_text(event->interface->name),
	         arg_text(action_names[event->action]), arg_text(run_status_names[entry->status]),
	         arg_int(entry->tries),
	         arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(entry->started_at)),
	         arg_id(entry->child_id), arg_int(entry->rows),
	         entry->child_id != 0 ? summary_of(entry->child_id) : entry->output,
	         arg_text(record_error_text(entry->error)), arg_text(entry->exit),
	         arg_list(entry->inputs)));
}

/* A validate event's rows are not counted, and its rejects are flaws only until a load has run. */
void
event_log_recount(Run *run)
{
	SqlResult *so_far = store_run(
		"SELECT bool_or(status IN ('succeeded', 'partial') OR exit IS NOT NULL) AS worked, "
		"       coalesce(bool_or(status = 'partial') FILTER (WHERE action = 'run' AND child_run_id IS NOT NULL), "
		"                bool_or(status = 'partial')) AS flawed "
		"FROM winnow._event_run WHERE run_id = $1",
		ARGS(arg_int(run->record.id)));

	run->result.worked = sql_bool(so_far, 0, "worked");
	run->result.flawed = sql_bool(so_far, 0, "flawed");
	run->record.counts = counts_stored(
		"winnow._run WHERE run_id = ANY ((SELECT winnow._loads_of($1))::bigint[])", run->record.id);
}

/* When a run first started. */
TimestampTz
event_log_started_at(int64 run_id)
{
	SqlArg first =
		arg_stored(store_run("SELECT least(min(e.started_at), min(r.started_at)) AS first "
	                         "FROM winnow._event_run AS e JOIN winnow._run AS r USING (run_id) "
	                         "WHERE run_id = $1",
	                         ARGS(arg_int(run_id))),
	               "first");

	return first.isnull ? 0 : DatumGetTimestampTz(first.value);
}
