/* Telling how a run went: a few lines, or JSON. Both come from the public views. */
#include "cli/outcome.h"
#include "cli/reading.h"

/* In these queries, $1 is the run and those inside it, and $2 the batches that were just sent. */
#define IN_FAMILY "run_id = ANY ($1::bigint[])"

#define SENT                                                                                       \
	"SELECT batch_id, name, state, code, message, skipped_lines, checksum, size "                  \
	"FROM winnow.batches WHERE batch_id = ANY ($2::bigint[]) ORDER BY batch_id"

#define MAY_WAIT "(severity = 'error' AND kind IN ('references', 'reject_together'))"

/* The findings of rows that only wait for another are left out, or they would hide real faults. */
#define REASONS                                                                                            \
	"SELECT target, severity, path, kind, code, sum(findings) AS findings, "                               \
	"(array_agg(example ORDER BY input_id, number))[1] AS example, "                                       \
	"(array_agg(number ORDER BY input_id, number))[1] AS example_row, min(input_id) AS first_input FROM (" \
	"  SELECT target, severity, check_name, path, kind, code, input_id, findings, "                        \
	"    examples[1] AS example, example_rows[1] AS number "                                               \
	"  FROM winnow.reasons WHERE " IN_FAMILY " AND NOT " MAY_WAIT                                          \
	"  UNION ALL SELECT target, severity, check_name, path, kind, code, input_id, 1, message, row_number " \
	"  FROM winnow.findings AS f WHERE " IN_FAMILY " AND " MAY_WAIT                                        \
	"  AND EXISTS (SELECT FROM winnow.reasons WHERE " IN_FAMILY " AND " MAY_WAIT ") "                      \
	"  AND (SELECT caused_by FROM winnow.rejects AS j WHERE j.reject_id = f.reject_id) IS NULL) AS r "     \
	"GROUP BY target, severity, check_name, path, kind, code "                                             \
	"ORDER BY severity, findings DESC, example_row, example"

/* The rejects that hold up most others. Only an input with such reasons has rows that wait. */
#define CAUSES                                                                                          \
	"SELECT c.reject_id, c.target, c.row_number, c.reasons, w.waiting FROM ("                           \
	"  SELECT caused_by, count(*) AS waiting FROM winnow.rejects WHERE caused_by IS NOT NULL "          \
	"  AND input_id = ANY (ARRAY(SELECT input_id FROM winnow.reasons WHERE " IN_FAMILY                  \
	"    AND kind IN ('references', 'reject_together'))) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5) AS w, " \
	"LATERAL (SELECT * FROM winnow.rejects WHERE reject_id = w.caused_by OFFSET 0) AS c "               \
	"ORDER BY waiting DESC, reject_id"

#define MESSAGES                                                                                   \
	"SELECT level, message, hint, batch_id, sqlstate FROM winnow.log WHERE " IN_FAMILY             \
	" ORDER BY log_id"

#define SHOWN_REASONS 5
#define SHOWN_MESSAGES 20

/* The rows of a run and of those inside it, the run's own first. Most runs have none inside. */
static const PGresult *
family_of(const char *run_id)
{
	const char *columns = "*, round(extract(epoch FROM duration), 1) AS seconds";
	PGresult *runs =
		query(format("SELECT %s FROM winnow.runs WHERE run_id = $1 OR parent_run_id = $1", columns),
	          PARAMS(run_id));

	if (PQntuples(runs) <= 1)
		return runs;
	return query(
		format("WITH RECURSIVE family AS (SELECT * FROM winnow.runs WHERE run_id = $1 UNION ALL "
	           "SELECT r.* FROM winnow.runs AS r JOIN family AS f ON r.parent_run_id = f.run_id) "
	           "SELECT %s FROM family ORDER BY run_id <> $1",
	           columns),
		PARAMS(run_id));
}

/* Reads, once, what the summary and the exit code both need. */
static void
read_runs(Outcome *outcome)
{
	Text ids = {0};

	if (outcome->runs != NULL)
		return;
	outcome->runs = family_of(outcome->run_id);
	text_add(&ids, "{");
	for (int i = 0; i < PQntuples(outcome->runs); i++)
		text_add(&ids, format("%s%s", i > 0 ? "," : "", result_text(outcome->runs, i, "run_id")));
	text_add(&ids, "}");
	outcome->family = ids.data;
	outcome->log = query(MESSAGES, PARAMS(outcome->family));
}

/* A cancelled batch leaves a warning. */
static bool
has_cancelled(const PGresult *log)
{
	for (int i = 0; i < PQntuples(log); i++)
		if (result_text(log, i, "batch_id") != NULL &&
		    strcmp(PQgetvalue(log, i, PQfnumber(log, "sqlstate")), "WN001") == 0)
			return true;
	return false;
}

/* The exit code. A file that did not load is a failure, whatever its source's policy. */
ExitCode
outcome_code(Outcome *outcome)
{
	const char *status;
	int counted;

	read_runs(outcome);
	status = PQntuples(outcome->runs) > 0 ? result_text(outcome->runs, 0, "status") : "failed";
	if (strcmp(status, "succeeded") != 0 && strcmp(status, "partial") != 0 &&
	    strcmp(status, "skipped") != 0 && strcmp(status, "waiting") != 0)
		return EXIT_FAILED;
	if (has_cancelled(outcome->log) || outcome->pending > 0)
		return EXIT_FAILED;

	/* A run that waits has not yet counted the rejects of those inside it. */
	counted = strcmp(status, "waiting") == 0 ? PQntuples(outcome->runs) : 1;
	for (int i = 0; i < counted; i++)
		if (result_number(outcome->runs, i, "rows_rejected") > 0)
			return EXIT_REJECTS;
	return EXIT_CLEAN;
}

/* The run's row of winnow.runs, with its reasons, its log and the batches that were sent. */
char *
outcome_json(Outcome *outcome)
{
	char *json;

	read_runs(outcome);
	json = as_utf8(query_value(
		"SELECT to_jsonb(r) || jsonb_build_object('seconds', extract(epoch FROM duration), "
		"'reasons', (SELECT coalesce(jsonb_agg(x), '[]') FROM (" REASONS ") AS x), "
		"'causes', (SELECT coalesce(jsonb_agg(x), '[]') FROM (" CAUSES ") AS x), "
		"'log', (SELECT coalesce(jsonb_agg(x), '[]') FROM (" MESSAGES ") AS x), "
		"'batches', (SELECT coalesce(jsonb_agg(x), '[]') FROM (" SENT ") AS x)) "
		"FROM winnow.runs AS r WHERE run_id = $3",
		PARAMS(outcome->family, outcome->batches, outcome->run_id)));
	return outcome->definition
	           ? format("{\"definition\": %s, %s", json_string(outcome->definition), json + 1)
	           : json;
}

/* Prints the log to the standard error. An area's run repeats its target's error. */
static void
print_messages(const Outcome *outcome)
{
	const PGresult *log = outcome->log;
	bool had_error = false;
	int shown = 0;

	for (int i = 0; i < PQntuples(log); i++)
	{
		const char *level = result_text(log, i, "level");
		bool is_error = strcmp(level, "error") == 0;

		if (is_error ? had_error
		             : (common.quiet != NULL && strcmp(level, "warning") != 0) ||
		                   ++shown > SHOWN_MESSAGES)
			continue;
		had_error = had_error || is_error;
		tell(level, result_text(log, i, "message"));
		tell("hint", advice_with(result_text(log, i, "message"), result_text(log, i, "hint")));
	}
	if (shown > SHOWN_MESSAGES)
		tell("notice", format("winnow.log has %d more messages", shown - SHOWN_MESSAGES));
	tell("hint", outcome->advice);
}

/* Prints what the run did to the table, unless it only inserted the rows that it loaded. */
static void
print_changes(const PGresult *run)
{
	static const char *const changes[] = {"inserted", "updated", "removed"};
	const char *said = NULL;

	if (result_text(run, 0, "rows_inserted") == NULL ||
	    (result_number(run, 0, "rows_inserted") == result_number(run, 0, "rows_loaded") &&
	     result_number(run, 0, "rows_updated") == 0 && result_number(run, 0, "rows_removed") == 0))
		return;
	for (size_t i = 0; i < lengthof(changes); i++)
	{
		long long rows = result_number(run, 0, format("rows_%s", changes[i]));

		if (rows != 0)
			said = list_add(said, format("%lld %s", rows, changes[i]));
	}
	if (said != NULL)
		printf("; the table: %s", said);
}

/* Prints the counts. */
static void
print_counts(const PGresult *run, bool is_dry)
{
	static const char *const fates[][2] = {
		{"rows_added", "added"},       {"rows_deleted", "deleted"},
		{"rows_moved", "moved"},       {"rows_merged", "merged"},
		{"rows_rejected", "rejected"}, {"rows_unchanged", "unchanged"},
		{"unexplained", "unexplained"}};
	const char *seconds = result_text(run, 0, "seconds");

	printf("%s: %lld read, %lld %s", result_text(run, 0, "scope"),
	       result_number(run, 0, "rows_read"), result_number(run, 0, "rows_loaded"),
	       is_dry ? "would load" : "loaded");
	for (size_t i = 0; i < lengthof(fates); i++)
		if (result_number(run, 0, fates[i][0]) != 0)
			printf(", %lld %s", result_number(run, 0, fates[i][0]), fates[i][1]);
	print_changes(run);
	printf(" (%s %s, %s%s)\n", is_dry ? "dry run" : "run", result_text(run, 0, "run_id"),
	       result_text(run, 0, "status"), seconds ? format(", %s s", seconds) : "");
}

/* Returns whether there are any. */
static bool
print_causes(const Outcome *outcome)
{
	const PGresult *causes = query(CAUSES, PARAMS(outcome->family));

	if (PQntuples(causes) > 0)
		puts("Rows that only wait for another:");
	for (int i = 0; i < PQntuples(causes); i++)
		printf("%8lld  for row %lld of %s: %s\n", result_number(causes, i, "waiting"),
		       result_number(causes, i, "row_number"), result_text(causes, i, "target"),
		       printable(result_text(causes, i, "reasons")));
	return PQntuples(causes) > 0;
}

/* A row that was made from another is found by that one. */
static const char *
place_of_example(const PGresult *reasons, int i)
{
	const char *number = result_text(reasons, i, "example_row");
	const PGresult *parent = query(
		"SELECT concat('row ', p.row_number, ' of ' || p.parent) AS place FROM winnow.rejects AS j, LATERAL ("
		"SELECT * FROM winnow.reject_parents WHERE reject_id = j.reject_id OFFSET 0) AS p "
		"WHERE j.input_id = $1 AND j.row_number = $2",
		PARAMS(result_text(reasons, i, "first_input"), number));

	return PQntuples(parent) > 0 ? printable(result_text(parent, 0, "place"))
	                             : format("row %s", number);
}

/* Prints the commonest reasons, each with its first example. Returns whether any is an error. */
static bool
print_reasons(const Outcome *outcome)
{
	const PGresult *reasons = query(REASONS, PARAMS(outcome->family));
	int count = PQntuples(reasons);

	if (count > 0)
		puts("Top reasons:");
	for (int i = 0; i < count && i < SHOWN_REASONS; i++)
		printf("%8lld  %s%s (%s%s)\n", result_number(reasons, i, "findings"),
		       *result_text(reasons, i, "severity") == 'w' ? "warning: " : "",
		       printable(result_text(reasons, i, "example")),
		       result_number(reasons, i, "findings") > 1 ? "first at " : "",
		       place_of_example(reasons, i));
	if (count > SHOWN_REASONS)
		printf("%8s  and %d more in winnow.reasons\n", "", count - SHOWN_REASONS);
	return count > 0 && *result_text(reasons, 0, "severity") == 'e';
}

/*
 * Prints, for each source whose reasons ask for an option, how to give it to that source alone.
 * Reprocessing does not read the rejects of a run that saved nothing.
 */
static void
print_advice(const Outcome *outcome)
{
	bool is_saved = !result_is_true(outcome->runs, 0, "dry_run") &&
	                strcmp(result_text(outcome->runs, 0, "status"), "stopped") != 0;
	const PGresult *reasons =
		query("SELECT target || '.' || source AS scope, examples[1] AS example "
	          "FROM winnow.reasons WHERE " IN_FAMILY " AND severity = 'error' "
	          "AND source IS NOT NULL ORDER BY 1, findings DESC, example_rows[1]",
	          PARAMS(outcome->family));
	const char *shown = "";
	int count = 0;

	for (int i = 0; i < PQntuples(reasons); i++)
		for (Advice advice = advice_in(result_text(reasons, i, "example"));
		     advice.flags != NULL && count < SHOWN_REASONS; advice = advice_in(advice.rest))
		{
			const char *scope = result_text(reasons, i, "scope");
			const char *line =
				is_saved
					? format("  or: %s --reprocess %s\n", command_line("run", scope), advice.flags)
					: format("  or: load or run %s again with %s\n", scope, advice.flags);

			if (strstr(shown, line) != NULL)
				continue;
			shown = format("%s%s", shown, line);
			count++;
		}
	fputs(shown, stdout);
}

/* Prints a run's summary, and the command to type next. */
void
outcome_print(Outcome *outcome)
{
	int pending = outcome->pending;
	const PGresult *run;
	const char *scope;
	const char *sheet;
	bool has_causes;

	read_runs(outcome);
	run = outcome->runs;
	scope = result_text(run, 0, "scope");
	sheet = format("%.*s-rejects.xlsx", (int) strcspn(scope, "."), scope);
	if (outcome->definition != NULL && common.quiet == NULL && common.json == NULL)
		puts(outcome->definition);
	print_messages(outcome);
	if (pending > 0)
		tell("warning", format("%d of the files sent %s still queued; load %s with: %s", pending,
		                       pending == 1 ? "is" : "are", pending == 1 ? "it" : "them",
		                       command_line("run", scope)));
	if (common.quiet != NULL || common.json != NULL)
		return;
	if (strcmp(result_text(run, 0, "status"), "skipped") == 0)
	{
		printf("%s: nothing to do\n", scope);
		return;
	}
	print_counts(run, result_is_true(run, 0, "dry_run"));
	if (strcmp(result_text(run, 0, "status"), "waiting") == 0)
		printf("It waits for a review, which winnow.accept(%s, why) or winnow.decline ends.\n",
		       outcome->run_id);
	has_causes = result_number(run, 0, "rows_rejected") > 0 && print_causes(outcome);
	if (!(print_reasons(outcome) || has_causes) || outcome->is_forgotten)
		return;
	printf("Next: %s -o %s\n      correct it, then: %s\n", command_line("rejects", scope), sheet,
	       command_line("fix", sheet));
	print_advice(outcome);
}

/* Prints an outcome. */
ExitCode
outcome_report(Outcome *outcome)
{
	outcome_print(outcome);
	if (common.json != NULL)
		puts(outcome_json(outcome));
	return outcome_code(outcome);
}
