/* winnow fix: reading the sheet of rejects back, corrected. */
#include "cli/edit.h"
#include "cli/input.h"
#include "cli/map_sheet.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/reading.h"

#define MAX_SHEET_MB 256
#define MAX_SHEET_BYTES (MAX_SHEET_MB * 1024 * 1024)

typedef struct Tally
{
	long long fixed;
	long long written_off;
	long long mapped;
	long long left_out;
	long long respelled;
	const char *first_respelled; /* as a message gives it */
	const char *remarks;
	bool has_clashes;
	Text targets; /* those to reprocess, each with a space on both sides */
} Tally;

static const char *why;
static const char *no_reprocess;
static const char *as_typed;

static const Option fix_options[] = {
	{"why", 0, "TEXT", "the reason to keep with each fix", &why, NULL},
	{"no-reprocess", 0, NULL, "record the fixes, but load nothing yet", &no_reprocess, NULL},
	{"as-typed", 0, NULL, "take a respelled number or date for a fix too", &as_typed, NULL},
	{"delimiter", 0, "TEXT", "the separator of a CSV file, if it is not found", NULL, reading_set},
	{"encoding", 0, "NAME", "the encoding of a CSV file, if not UTF-8", NULL, reading_set},
	{0}};

static Sheet
read_whole(Input *input)
{
	char *content = allocate(MAX_SHEET_BYTES + 1);
	int length = input_read(input, content, MAX_SHEET_BYTES + 1);

	if (length > MAX_SHEET_BYTES)
		fail(EXIT_FAILED, format("\"%s\" is larger than %d MB", input->path, MAX_SHEET_MB),
		     "Leave out the rows that you did not change.");
	return (Sheet){.bytes = content, .length = length, .options = reading_json()};
}

static _Noreturn void
refuse_file(void)
{
	fail(EXIT_FAILED, "the file has no column _reject_id",
	     "Correct the file that \"winnow rejects\" writes, and keep that column.");
}

/* Refuses a line that is not about one known reject. */
static void
require_reject(const PGresult *lines, int i, const char *place)
{
	const char *id = result_text(lines, i, "id");
	const char *problem = result_text(lines, i, "problem");

	if (problem == NULL && !result_is_true(lines, i, "has_ids"))
		refuse_file();
	if (problem == NULL && id == NULL)
		problem = format("%s: _reject_id is not a number", place);
	else if (problem == NULL && result_text(lines, i, "reject_id") == NULL)
		problem = format("%s: you have no reject %s here", place, id);
	else if (problem == NULL && result_number(lines, i, "copies") > 1)
		problem = format("%s: reject %s is on more than one line", place, id);
	if (problem != NULL)
		fail(EXIT_FAILED, problem, "Nothing was changed.");
}

/* Makes one correction, and returns how many rejects that changed. */
static long long
correct(const char *place, const char *sql, Params params)
{
	PGresult *result = query_or_error(sql, params, NULL);
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
	long long changed;

	if (result_failed(result))
		fail(EXIT_FAILED, format("%s: %s", place, result_message(result)),
		     format("Nothing was changed. %s", hint ? hint : ""));
	changed = result_number(result, 0, "changed");
	PQclear(result);
	return changed;
}

/* Notes a target that has rejects to reprocess. */
static void
add_target(Tally *tally, const char *target)
{
	char *member = format(" %s ", target);

	if (tally->targets.data == NULL || strstr(tally->targets.data, member) == NULL)
		text_add(&tally->targets, member);
	free(member);
}

/* Does what a line asks for, unless that would undo a later fix. */
static void
apply_line(const PGresult *lines, int i, const char *place, const Edit *edit, Tally *tally)
{
	const char *id = result_text(lines, i, "reject_id");
	const char *write_off = result_text(lines, i, "write_off");

	if (id == NULL || write_off != NULL || edit->changes != NULL)
		require_reject(lines, i, place);
	if (edit->clash != NULL)
	{
		tell(
			"warning",
			format(
				"%s is left out: \"%s\" of reject %s has been changed since this file was exported",
				place, edit->clash, result_text(lines, i, "id")));
		tally->left_out++;
		tally->has_clashes = true;
	}
	else if (write_off != NULL)
		tally->written_off += correct(place, "SELECT winnow.write_off($1::bigint, $2) AS changed",
		                              PARAMS(id, write_off));
	else if (edit->changes != NULL)
	{
		tally->fixed += correct(place, "SELECT winnow.fix($1::bigint, $2, $3) AS changed",
		                        PARAMS(id, edit->changes, why));
		add_target(tally, result_text(lines, i, "target"));
	}
}

/* Makes the corrections of a sheet of rejects. */
static void
apply_rejects(const Sheet *sheet, const char *scope, Tally *tally)
{
	const PGresult *lines = sheet_compare(sheet, scope);

	for (int i = 0; i < PQntuples(lines);)
	{
		Edit edit = edit_of_line(lines, i, as_typed != NULL || sheet->is_text);
		char *place = sheet_place(sheet, result_text(lines, i, "line"));

		progress_show("correcting", i, PQntuples(lines), "cells");
		apply_line(lines, i, place, &edit, tally);
		tally->remarks = tally->remarks ? tally->remarks : edit.remarks;
		if (edit.respelled > 0 && tally->respelled == 0)
			tally->first_respelled =
				format("%s has \"%s\" for \"%s\"", place,
			           PQgetvalue(lines, edit.first_respelled, PQfnumber(lines, "value")),
			           PQgetvalue(lines, edit.first_respelled, PQfnumber(lines, "exported")));
		tally->respelled += edit.respelled;
		free(edit.changes);
		free(place);
		i += edit.rows;
	}
	progress_clear();
}

static void
apply_map_entries(const Sheet *sheet, const char *scope, Tally *tally)
{
	MapOutcome outcome = map_sheet_apply(sheet, scope);

	tally->mapped += outcome.added;
	tally->left_out += outcome.left_out;
	for (int i = 0; i < PQntuples(outcome.targets); i++)
		add_target(tally, PQgetvalue(outcome.targets, i, 0));
}

/*
 * Applies a workbook's sheet by what its first row shows it to be, and returns false if it is
 * someone's own. A cell that holds a number is read with the decimal mark of the rejects' source.
 */
static bool
apply_sheet(Sheet sheet, const char *scope, Tally *tally)
{
	const PGresult *first;

	sheet.options = format("{\"sheet\": %s, \"keep_total\": true}", json_string(sheet.name));
	first = sheet_query(
		&sheet,
		"SELECT record ? '_reject_id' AS has_rejects, record ? '" MAPS_TO
		"' AS has_entries, $1::jsonb || coalesce(("
		"  SELECT jsonb_object_agg(o.key, o.value) FROM winnow.rejects AS r JOIN winnow.sources AS s "
		"  ON (s.target, s.name) = (r.target, r.source) LEFT JOIN winnow.batches AS b USING (batch_id), "
		"  jsonb_each(coalesce(s.options, '{}') || coalesce(b.options, '{}')) AS o "
		"  WHERE reject_id = substring(record ->> '_reject_id' FROM '^[0-9]{1,18}$')::bigint "
		"  AND o.key IN ('decimal_mark', 'group_mark')), '{}') AS options "
		"FROM (SELECT record FROM winnow.read_file($2, $1, '{_reject_id,_value," MAPS_TO "}') "
		"      ORDER BY record IS NULL, line LIMIT 1) AS first",
		PARAMS(sheet.options));
	if (PQntuples(first) == 0)
		return true;
	sheet.options = result_text(first, 0, "options");
	if (result_is_true(first, 0, "has_entries"))
		apply_map_entries(&sheet, scope, tally);
	else if (result_is_true(first, 0, "has_rejects") ||
	         result_text(first, 0, "has_rejects") == NULL)
		apply_rejects(&sheet, scope, tally);
	else
		return false;
	return true;
}

/* Makes the corrections of a file: of each sheet, if it is a workbook. */
static void
apply_file(Sheet file, const char *scope, Tally *tally)
{
	const PGresult *sheets =
		sheet_query(&file,
	                "SELECT name, name = '" LISTS_SHEET
	                "' AS has_lists FROM winnow.sheets($1) ORDER BY 2 DESC, number",
	                NO_PARAMS);
	bool has_any = false;

	if (PQntuples(sheets) == 0)
	{
		apply_rejects(&file, scope, tally);
		return;
	}
	file.is_text = result_is_true(sheets, 0, "has_lists");
	for (int i = file.is_text ? 1 : 0; i < PQntuples(sheets); i++)
	{
		file.name = result_text(sheets, i, "name");
		if (apply_sheet(file, scope, tally))
			has_any = true;
		else
			tell("notice",
			     format("sheet \"%s\" has no column _reject_id, and is left out", file.name));
	}
	if (!has_any)
		refuse_file();
}

/* Says what a file has that was not taken. */
static void
tell_untaken(const Tally *tally)
{
	if (tally->has_clashes)
		tell("hint", "Export the rejects again, and correct those rows there.");
	if (tally->remarks != NULL)
		tell("notice", format("\"%s\" is no column of the rows, and is left out", tally->remarks));
	if (tally->respelled == 0)
		return;
	tell("notice", format("%lld cell%s only respelled, as a spreadsheet does, and not changed; %s",
	                      tally->respelled, tally->respelled == 1 ? " was" : "s were",
	                      tally->first_respelled));
	tell("hint", "--as-typed takes such cells for fixes too.");
}

/*
 * The targets to reprocess: those with corrections, and those whose rejects wait for
 * rows of theirs. Each follows the targets that it waits for.
 */
static PGresult *
targets_in_order(const char *corrected)
{
	return query(
		"WITH RECURSIVE waiting AS MATERIALIZED (SELECT reject_id, target, waits_for FROM winnow.rejects "
		"  WHERE state IN ('open', 'fixed')), "
		"edges AS MATERIALIZED (SELECT DISTINCT p.target AS parent, c.target AS child FROM waiting AS c "
		"  JOIN waiting AS p ON p.reject_id = c.waits_for WHERE p.target <> c.target), "
		"reached AS (SELECT target, 0 AS depth, n FROM string_to_table($1, ' ') WITH ORDINALITY AS t (target, n) "
		"  WHERE target <> '' UNION SELECT child, depth + 1, n FROM reached JOIN edges ON parent = target "
		"  WHERE depth < (SELECT count(*) FROM edges)) "
		"SELECT target FROM reached GROUP BY 1 ORDER BY max(depth), min(n), 1",
		PARAMS(corrected));
}

/* Reprocessing does not read those. */
static bool
has_provisional_fixes(const char *target)
{
	return query_value("SELECT 1 FROM winnow.rejects "
	                   "WHERE target = $1 AND state = 'fixed' AND provisional LIMIT 1",
	                   PARAMS(target)) != NULL;
}

/* Returns the worst exit code. */
static ExitCode
reprocess_targets(const PGresult *targets, const char **json)
{
	ExitCode worst = EXIT_CLEAN;

	for (int i = 0; i < PQntuples(targets); i++)
	{
		const char *target = PQgetvalue(targets, i, 0);
		Outcome outcome = outcome_of("SELECT run_id FROM winnow.reprocess($1)", PARAMS(target), 0);
		ExitCode code = outcome_code(&outcome);

		outcome_print(&outcome);
		if (common.quiet == NULL && has_provisional_fixes(target))
			tell("hint", "Some of these rejects are from a run that saved nothing. Their fixes "
			             "apply when the rows are loaded again.");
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
	const char *scope;
	const char *runs = "";
	ExitCode code = EXIT_CLEAN;
	Tally tally = {0};

	server_connect();
	input = input_open(arguments[count - 1]);
	execute("BEGIN", NO_PARAMS);
	why = why ? why : format("corrected in %s", input->name);
	scope = scope_require(count > 1 ? arguments[0] : NULL);
	apply_file(read_whole(input), scope, &tally);
	tell_untaken(&tally);
	execute("COMMIT", NO_PARAMS);
	if (common.json == NULL && common.quiet == NULL)
		printf("%lld fixed, %lld written off%s\n", tally.fixed, tally.written_off,
		       tally.mapped > 0 ? format(", %lld mapped", tally.mapped) : "");
	if (no_reprocess == NULL && tally.targets.data != NULL)
		code = reprocess_targets(targets_in_order(tally.targets.data), &runs);
	if (common.json != NULL)
		printf(
			"{\"fixed\": %lld, \"written_off\": %lld, \"mapped\": %lld, \"left_out\": %lld, \"respelled\": %lld, \"runs\": [%s]}\n",
			tally.fixed, tally.written_off, tally.mapped, tally.left_out, tally.respelled, runs);
	return code == EXIT_CLEAN && tally.left_out > 0 ? EXIT_REJECTS : code;
}

const Verb fix_verb = {.name = "fix",
                       .arguments = "[SCOPE] FILE",
                       .summary = "Read a corrected file of rejects, and load the fixed rows.",
                       .min_arguments = 1,
                       .max_arguments = 2,
                       .options = fix_options,
                       .run = fix};
