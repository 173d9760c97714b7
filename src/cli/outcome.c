/* Starting a run and watching it. */
#include "cli/outcome.h"
#include "cli/progress.h"

static double rows_expected;

/* Draws the run's progress, which only another session can see. A failure costs only the bar. */
static void
show_progress(void)
{
	static PGconn *watcher;
	static bool has_tried;
	char pid[16];
	PGresult *step;

	if (!has_tried)
		watcher = server_connect_again();
	has_tried = true;
	if (watcher == NULL)
		return;
	snprintf(pid, sizeof(pid), "%d", PQbackendPID(server_connection()));
	step = PQexecParams(watcher,
	                    "SELECT concat_ws(': ', scope, step) AS label, rows, rows_expected "
	                    "FROM winnow.monitor WHERE pid = $1 ORDER BY run_id DESC LIMIT 1",
	                    1, NULL, (const char *[]){pid}, NULL, NULL, 0);
	if (PQntuples(step) > 0)
		progress_show(result_text(step, 0, "label"), (double) result_number(step, 0, "rows"),
		              rows_expected > 0 ? rows_expected
		                                : (double) result_number(step, 0, "rows_expected"),
		              "rows");
	PQclear(step);
}

/*
 * Starts a run. CALL returns nothing, so its run is the scope's first since just before, of those
 * that ended as it did: another session may have been refused meanwhile, or be why this one was. A
 * poll that finds nothing to do records no run, so then it is the last one.
 */
Outcome
outcome_of(const char *sql, Params params, double rows)
{
	const char *scope = params.values[0];
	const char *before = query_value(
		"SELECT coalesce(max(run_id), 0) FROM winnow.runs WHERE scope = $1", PARAMS(scope));
	Outcome outcome = {0};
	PGresult *result;

	rows_expected = rows;
	result = query_or_error(sql, params, progress_is_shown() ? show_progress : NULL);
	progress_clear();
	outcome.interrupted = interrupt_take();
	if (PQtransactionStatus(server_connection()) == PQTRANS_INERROR ||
	    PQstatus(server_connection()) != CONNECTION_OK)
		result_require(result);
	if (PQntuples(result) > 0)
		outcome.run_id = result_text(result, 0, "run_id");
	else
		outcome.run_id = query_value(
			"SELECT run_id FROM winnow.runs WHERE parent_run_id IS NULL AND run_id > $2 "
			"AND scope = $1 AND started_by = current_user AND status NOT IN ('queued', 'running') "
			"AND (sqlstate IS NULL OR $3::text IS NOT NULL) ORDER BY sqlstate IS DISTINCT FROM $3, 1 LIMIT 1",
			PARAMS(scope, before, PQresultErrorField(result, PG_DIAG_SQLSTATE)));
	if (outcome.run_id == NULL)
	{
		result_require(result);
		outcome.run_id = query_value(
			"SELECT max(run_id) FROM winnow.runs WHERE scope = $1 AND status = 'skipped'",
			PARAMS(scope));
	}
	else if (result_failed(result) && !outcome.interrupted &&
	         outcome_code(&(Outcome){.run_id = outcome.run_id}) != EXIT_FAILED)
		result_require(result);
	return outcome;
}
