/* winnow fix: reading the sheet of rejects back, corrected. */
#include "cli/edit.h"
#include "cli/input.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/sheet.h"

#define MAX_SHEET_MB 256
#define MAX_SHEET_BYTES (MAX_SHEET_MB * 1024 * 1024)

typedef struct Tally
{
	long long fixed;
	long long written_off;
	long long left_out;
	long long respelled;
	int first_respelled;
	const char *remarks;
	const char **targets; /* those with fixes, ended by NULL */
} Tally;

static const char *why;
static const char *no_reprocess;
static const char *as_typed;

static const Option fix_options[] = {
	{"why", 0, "TEXT", "the reason to keep with each fix", &why, NULL},
	{"no-reprocess", 0, NULL, "record the fixes, but load nothing yet", &no_reprocess, NULL},
	{"as-typed", 0, NULL, "take a respelled number or date for a fix too", &as_typed, NULL},
	OPTION_DELIMITER,
	OPTION_ENCODING,
	{0}};

/* The cells of a sheet that may say something. */
static PGresult *
read_corrections(Input *input, const char *scope)
{
	const char *options = reading_json();
	char *content = allocate(MAX_SHEET_BYTES + 1);
	int length = input_read(input, content, MAX_SHEET_BYTES + 1);
	PGresult *lines;

	if (length > MAX_SHEET_BYTES)
		fail(EXIT_FAILED, format("\"%s\" is larger than %d MB", input->path, MAX_SHEET_MB),
		     "Leave out the rows that you did not change.");
	lines = sheet_compare(scope, options, content, length);
	free(content);
	return lines;
}

/* Refuses a line that is not about one known reject. */
static void
require_reject(const PGresult *lines, int i)
{
	const char *line = result_text(lines, i, "line");
	const char *id = result_text(lines, i, "id");
	const char *problem = result_text(lines, i, "problem");

	if (problem == NULL && *result_text(lines, i, "has_ids") != 't')
		fail(EXIT_FAILED, "the file has no column _reject_id",
		     "Correct the file that \"winnow rejects\" writes, and keep that column.");
	if (problem == NULL && id == NULL)
		problem = format("line %s: _reject_id is not a number", line);
	else if (problem == NULL && result_text(lines, i, "reject_id") == NULL)
		problem = format("line %s: you have no reject %s here", line, id);
	else if (problem == NULL && result_number(lines, i, "copies") > 1)
		problem = format("line %s: reject %s is on more than one line", line, id);
	if (problem != NULL)
		fail(EXIT_FAILED, problem, "Nothing was changed.");
}

/* Makes one correction, and returns how many rejects that changed. */
static long long
correct(const PGresult *lines, int i, const char *sql, Params params)
{
	PGresult *result = query_or_error(sql, params, NULL);
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
	long long changed;

	if (result_failed(result))
		fail(EXIT_FAILED,
		     format("line %s: %s", result_text(lines, i, "line"), result_message(result)),
		     format("Nothing was changed. %s", hint ? hint : ""));
	changed = result_number(result, 0, "changed");
	PQclear(result);
	return changed;
}

/* Notes a target that has rejects to reprocess. */
static void
add_target(const char **targets, const char *target)
{
	while (*targets != NULL && strcmp(*targets, target) != 0)
		targets++;
	*targets = target;
}

/* Does what a line asks for, unless that would undo a later fix. */
static void
apply_line(const PGresult *lines, int i, const Edit *edit, const char *reason, Tally *tally)
{
	const char *id = result_text(lines, i, "reject_id");
	const char *write_off = result_text(lines, i, "write_off");

	if (id == NULL || write_off != NULL || edit->changes != NULL)
		require_reject(lines, i);
	if (edit->clash != NULL)
	{
		tell(
			"warning",
			format(
				"line %s is left out: \"%s\" of reject %s has been changed since this file was exported",
				result_text(lines, i, "line"), edit->clash, result_text(lines, i, "id")));
		tally->left_out++;
	}
	else if (write_off != NULL)
		tally->written_off += correct(
			lines, i, "SELECT winnow.write_off($1::bigint, $2) AS changed", PARAMS(id, write_off));
	else if (edit->changes != NULL)
	{
		tally->fixed += correct(lines, i, "SELECT winnow.fix($1::bigint, $2, $3) AS changed",
		                        PARAMS(id, edit->changes, reason));
		add_target(tally->targets, result_text(lines, i, "target"));
	}
}

/* Says what a sheet has that was not taken. */
static void
tell_untaken(const PGresult *lines, const Tally *tally)
{
	int row = tally->first_respelled;

	if (tally->left_out > 0)
		tell("hint", "Export the rejects again, and correct those rows there.");
	if (tally->remarks != NULL)
		tell("notice", format("\"%s\" is no column of the rows, and is left out", tally->remarks));
	if (tally->respelled == 0)
		return;
	tell(
		"notice",
		format(
			"%lld cell%s only respelled, as a spreadsheet does, and not changed; line %s has \"%s\" for \"%s\"",
			tally->respelled, tally->respelled == 1 ? " was" : "s were",
			result_text(lines, row, "line"), PQgetvalue(lines, row, PQfnumber(lines, "value")),
			PQgetvalue(lines, row, PQfnumber(lines, "exported"))));
	tell("hint", "--as-typed takes such cells for fixes too.");
}

/* Makes all the corrections. */
static Tally
apply_corrections(const PGresult *lines, const char *reason)
{
	Tally tally = {.targets = allocate(sizeof(char *) * (PQntuples(lines) + 1))};

	for (int i = 0; i < PQntuples(lines);)
	{
		Edit edit = edit_of_line(lines, i, as_typed != NULL);

		progress_show("correcting", i, PQntuples(lines), "cells");
		apply_line(lines, i, &edit, reason, &tally);
		tally.remarks = tally.remarks ? tally.remarks : edit.remarks;
		tally.first_respelled = tally.respelled ? tally.first_respelled : edit.first_respelled;
		tally.respelled += edit.respelled;
		free(edit.changes);
		i += edit.rows;
	}
	progress_clear();
	tell_untaken(lines, &tally);
	return tally;
}

/* Reprocesses the targets in the order of their rejects, and returns the worst exit code. */
static ExitCode
reprocess_targets(const char **targets, const char **json)
{
	ExitCode worst = EXIT_CLEAN;

	for (; *targets != NULL; targets++)
	{
		Outcome outcome =
			outcome_of("SELECT run_id FROM winnow.reprocess($1)", PARAMS(*targets), 0);
		ExitCode code = outcome_code(&outcome);

		outcome_print(&outcome);
		if (common.json != NULL)
			*json = format("%s%s%s", *json, **json ? ", " : "", outcome_json(&outcome));
		worst = worst == EXIT_FAILED || code == EXIT_CLEAN ? worst : code;
	}
	return worst;
}

/* Applies a sheet, all of it or none, and loads the rows that it fixed. */
static ExitCode
fix(int count, char **arguments)
{
	Input *input;
	const PGresult *lines;
	const char *runs = "";
	ExitCode code = EXIT_CLEAN;
	Tally tally;

	server_connect();
	input = input_open(arguments[count - 1]);
	execute("BEGIN", NO_PARAMS);
	lines = read_corrections(input, scope_require(count > 1 ? arguments[0] : NULL));
	tally = apply_corrections(lines, why ? why : format("corrected in %s", input->name));
	execute("COMMIT", NO_PARAMS);
	if (common.json == NULL && common.quiet == NULL)
		printf("%lld fixed, %lld written off\n", tally.fixed, tally.written_off);
	if (no_reprocess == NULL)
		code = reprocess_targets(tally.targets, &runs);
	if (common.json != NULL)
		printf(
			"{\"fixed\": %lld, \"written_off\": %lld, \"left_out\": %lld, \"respelled\": %lld, \"runs\": [%s]}\n",
			tally.fixed, tally.written_off, tally.left_out, tally.respelled, runs);
	return code == EXIT_CLEAN && tally.left_out > 0 ? EXIT_REJECTS : code;
}

const Verb fix_verb = {"fix",
                       "[SCOPE] FILE",
                       "Read a corrected file of rejects, and load the fixed rows.",
                       1,
                       2,
                       fix_options,
                       fix};
