/* Telling how a run went: a few lines, or JSON. Both come from the public views. */
#include "cli/outcome.h"

/* The run $1 and those inside it. $2 is the batches that were just sent. */
#define FAMILY                                                                                     \
	"WITH RECURSIVE family AS (SELECT $1::bigint AS run_id UNION ALL SELECT r.run_id "             \
	"FROM winnow.runs AS r JOIN family AS f ON r.parent_run_id = f.run_id), "                      \
	"ids AS (SELECT array_agg(run_id) AS runs FROM family), "                                      \
	"sent AS (SELECT batch_id, name, state, code, message, skipped_lines, checksum, size "         \
	"FROM winnow.batches WHERE batch_id = ANY ($2::bigint[]) ORDER BY batch_id) "
#define IN_FAMILY "run_id = ANY ((SELECT runs FROM ids)::bigint[])"

#define REASONS                                                                                    \
	"SELECT target, severity, path, kind, code, sum(findings) AS findings, "                       \
	"(array_agg(examples[1] ORDER BY input_id))[1] AS example, "                                   \
	"(array_agg(example_rows[1] ORDER BY input_id))[1] AS example_row FROM winnow.reasons "        \
	"WHERE " IN_FAMILY " GROUP BY target, severity, check_name, path, kind, code "                 \
	"ORDER BY severity, findings DESC, example_row, example"

#define MESSAGES                                                                                   \
	"SELECT level, message, hint, batch_id FROM winnow.log WHERE " IN_FAMILY " ORDER BY log_id"

#define SHOWN_REASONS 5
#define SHOWN_MESSAGES 20

/* Runs a query about an outcome. */
static PGresult *
ask(const Outcome *outcome, const char *sql)
{
	return query(format(FAMILY "%s", sql), PARAMS(outcome->run_id, outcome->batches));
}

/* The run's row, with what else decides the exit code. A cancelled batch leaves a warning. */
static PGresult *
run_of(const Outcome *outcome)
{
	return ask(outcome, "SELECT r.*, round(extract(epoch FROM duration), 1) AS seconds, "
	                    "EXISTS (SELECT FROM winnow.log WHERE " IN_FAMILY " AND sqlstate = 'WN001' "
	                    "AND batch_id IS NOT NULL) AS has_cancelled, "
	                    "status = 'waiting' AND EXISTS (SELECT FROM winnow.runs WHERE " IN_FAMILY
	                    " AND rows_rejected > 0) AS waits_on_rejects, "
	                    "(SELECT count(*) FROM sent WHERE state = 'pending') AS pending "
	                    "FROM winnow.runs AS r WHERE run_id = $1");
}

/* The exit code of a run's row. */
static ExitCode
code_of(const PGresult *run)
{
	const char *status = PQntuples(run) > 0 ? result_text(run, 0, "status") : "failed";

	if (strcmp(status, "succeeded") != 0 && strcmp(status, "partial") != 0 &&
	    strcmp(status, "skipped") != 0 && strcmp(status, "waiting") != 0)
		return EXIT_FAILED;
	if (*result_text(run, 0, "has_cancelled") == 't' || result_number(run, 0, "pending") > 0)
		return EXIT_FAILED;
	return result_number(run, 0, "rows_rejected") > 0 ||
	               *result_text(run, 0, "waits_on_rejects") == 't'
	           ? EXIT_REJECTS
	           : EXIT_CLEAN;
}

/* The exit code. A file that did not load is a failure, whatever its source's policy. */
ExitCode
outcome_code(const Outcome *outcome)
{
	return code_of(run_of(outcome));
}

/* The run's row of winnow.runs, with its reasons, its log and the batches that were sent. */
char *
outcome_json(const Outcome *outcome)
{
	return as_utf8(PQgetvalue(
		ask(outcome,
	        "SELECT to_jsonb(r) || jsonb_build_object('seconds', extract(epoch FROM duration), "
	        "'reasons', (SELECT coalesce(jsonb_agg(x), '[]') FROM (" REASONS ") AS x), "
	        "'log', (SELECT coalesce(jsonb_agg(x), '[]') FROM (" MESSAGES ") AS x), "
	        "'batches', (SELECT coalesce(jsonb_agg(sent), '[]') FROM sent)) "
	        "FROM winnow.runs AS r WHERE run_id = $1"),
		0, 0));
}

/* Prints the log to the standard error. An area's run repeats its target's error. */
static void
print_messages(const Outcome *outcome)
{
	const PGresult *log = ask(outcome, MESSAGES);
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
		tell("hint", result_text(log, i, "hint"));
	}
	if (shown > SHOWN_MESSAGES)
		tell("notice", format("winnow.log has %d more messages", shown - SHOWN_MESSAGES));
	tell("hint", outcome->advice);
}

/* Prints the counts. */
static void
print_counts(const PGresult *run, bool is_dry)
{
	static const char *const fates[][2] = {
		{"rows_added", "added"},         {"rows_deleted", "deleted"},
		{"rows_moved", "moved"},         {"rows_rejected", "rejected"},
		{"rows_unchanged", "unchanged"}, {"unexplained", "unexplained"}};
	const char *seconds = result_text(run, 0, "seconds");

	printf("%s: %lld read, %lld %s", result_text(run, 0, "scope"),
	       result_number(run, 0, "rows_read"), result_number(run, 0, "rows_loaded"),
	       is_dry ? "would load" : "loaded");
	for (size_t i = 0; i < sizeof(fates) / sizeof(*fates); i++)
		if (result_number(run, 0, fates[i][0]) != 0)
			printf(", %lld %s", result_number(run, 0, fates[i][0]), fates[i][1]);
	printf(" (%s %s, %s%s)\n", is_dry ? "dry run" : "run", result_text(run, 0, "run_id"),
	       result_text(run, 0, "status"), seconds ? format(", %s s", seconds) : "");
}

/* Prints the commonest reasons, each with its first example. Returns whether any is an error. */
static bool
print_reasons(const Outcome *outcome)
{
	const PGresult *reasons = ask(outcome, REASONS);
	int count = PQntuples(reasons);

	if (count > 0)
		puts("Top reasons:");
	for (int i = 0; i < count && i < SHOWN_REASONS; i++)
		printf("%8lld  %s%s (%srow %lld)\n", result_number(reasons, i, "findings"),
		       *result_text(reasons, i, "severity") == 'w' ? "warning: " : "",
		       printable(result_text(reasons, i, "example")),
		       result_number(reasons, i, "findings") > 1 ? "first at " : "",
		       result_number(reasons, i, "example_row"));
	if (count > SHOWN_REASONS)
		printf("%8s  and %d more in winnow.reasons\n", "", count - SHOWN_REASONS);
	return count > 0 && *result_text(reasons, 0, "severity") == 'e';
}

/* Prints the command that sets an option which a reason asks for, if one does. */
static void
print_spelling(const Outcome *outcome, const char *scope)
{
	const PGresult *asked = ask(
		outcome,
		"SELECT '--' || translate(m[1], '_', '-') || ' ' || coalesce(quote_literal(m[2]), "
		"CASE m[1] WHEN 'date_order' THEN 'dmy (or mdy)' ELSE 'ZONE' END) FROM (" REASONS ") AS r, "
		"regexp_match(example, '; set (date_order|time_zone|decimal_mark|group_mark) "
		"(?:\"([.,])\" )?on the source$') AS m WHERE m IS NOT NULL LIMIT 1");

	if (PQntuples(asked) > 0)
		printf("  or: %s --reprocess %s\n", command_line("run", scope), PQgetvalue(asked, 0, 0));
}

/* Prints a run's summary, and the command to type next. */
void
outcome_print(const Outcome *outcome)
{
	const PGresult *run = run_of(outcome);
	const char *scope = result_text(run, 0, "scope");
	const char *sheet = format("%.*s-rejects.csv", (int) strcspn(scope, "."), scope);
	long long pending = result_number(run, 0, "pending");

	print_messages(outcome);
	if (pending > 0)
		tell("warning", format("%lld of the files sent %s still queued; load %s with: %s", pending,
		                       pending == 1 ? "is" : "are", pending == 1 ? "it" : "them",
		                       command_line("run", scope)));
	if (common.quiet != NULL || common.json != NULL)
		return;
	if (strcmp(result_text(run, 0, "status"), "skipped") == 0)
	{
		printf("%s: nothing to do\n", scope);
		return;
	}
	print_counts(run, *result_text(run, 0, "dry_run") == 't');
	if (strcmp(result_text(run, 0, "status"), "waiting") == 0)
		printf("It waits for a review, which winnow.accept(%s, why) or winnow.decline ends.\n",
		       outcome->run_id);
	if (!print_reasons(outcome))
		return;
	printf("Next: %s > %s\n      correct it, then: %s\n", command_line("rejects", scope), sheet,
	       command_line("fix", sheet));
	print_spelling(outcome, scope);
}

/* Prints an outcome. */
ExitCode
outcome_report(const Outcome *outcome)
{
	outcome_print(outcome);
	if (common.json != NULL)
		puts(outcome_json(outcome));
	return outcome_code(outcome);
}
