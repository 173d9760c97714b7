/* winnow fix: reading the sheet of rejects back, corrected. The server's reader takes it apart. */
#include "cli/input.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/scope.h"
#include "cli/sheet.h"

#define MAX_SHEET_MB 256
#define MAX_SHEET_BYTES (MAX_SHEET_MB * 1024 * 1024)

#define FOLDED(name) "lower(regexp_replace(" name ", '[[:space:][:punct:]]', '', 'g'))"
#define OWN_COLUMNS "ARRAY[" SHEET_BEFORE ", " SHEET_AFTER "]"

/* For each of the sheet's own columns, the heading that it has: its name, or else one like it. */
#define HEADINGS                                                                                      \
	"SELECT coalesce(jsonb_object_agg(own, heading), '{}') AS of, array_agg(heading) AS own FROM ("   \
	"SELECT DISTINCT ON (own) own, heading FROM unnest(" OWN_COLUMNS ") AS own, "                     \
	"jsonb_object_keys((SELECT record FROM sheet WHERE record IS NOT NULL LIMIT 1)) AS heading "      \
	"WHERE heading = own OR (" FOLDED("heading") " = " FOLDED(                                        \
		"own") " "                                                                                    \
			   "AND NOT (SELECT record ? '_reject_id' FROM sheet WHERE record IS NOT NULL LIMIT 1)) " \
			   "ORDER BY own, heading <> own) AS found"

/* A line's cells under the names of its source's columns. One that has none is not known. */
#define CELLS                                                                                       \
	"SELECT " UNGUARDED(                                                                            \
		"value") " AS value, coalesce(found, key) AS name, found IS NOT NULL AS known, "            \
				 "count(found) OVER () = cardinality(r.columns) AS has_all "                        \
				 "FROM jsonb_each_text(l.record - (SELECT own FROM headings)), "                    \
				 "LATERAL (SELECT CASE WHEN key = ANY (r.columns) THEN key ELSE (SELECT min(name) " \
				 "FROM unnest(r.columns) AS name WHERE " FOLDED("name") " = " FOLDED(               \
					 "key") " "                                                                     \
							"HAVING count(*) = 1) END AS found) AS matched"

/*
 * The cells that differ from the reject: a spreadsheet keeps neither line ends nor "" against NULL.
 * An extra column holds remarks, unless one is missing, which it may have been meant for.
 */
#define CHANGES                                                                                    \
	"SELECT jsonb_object_agg(name, value) FILTER (WHERE known OR NOT has_all) AS changes, "        \
	"min(name) FILTER (WHERE has_all AND NOT known) AS remarks FROM (" CELLS ") AS cell "          \
	"WHERE translate(coalesce(value, ''), chr(13), '') <> "                                        \
	"translate(coalesce(r.original ->> name, ''), chr(13), '')"

/* Each source's columns. */
#define SOURCE_COLUMNS                                                                                    \
	"SELECT target, name AS source, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = stage " \
	"AND attnum > 0 AND NOT attisdropped AND attname <> '_row') AS columns FROM winnow.sources"

/* The sheet's lines, with its own columns taken out. */
#define LINES                                                                                         \
	"SELECT line, record, problem, of ? '_reject_id' AS has_ids, "                                    \
	"substring(record ->> (of ->> '_reject_id') FROM '^ *([0-9]{1,18})([.,]0*)? *$')::bigint AS id, " \
	"nullif(btrim(record ->> (of ->> '_write_off')), '') AS write_off FROM sheet, headings"

/* The rejects that it names. */
#define LISTED                                                                                     \
	"SELECT reject_id, first_reject_id, target, state, original, columns "                         \
	"FROM winnow.rejects AS r LEFT JOIN sources USING (target, source) "                           \
	"WHERE reject_id = ANY (ARRAY(SELECT id FROM lines)) AND " IN_SCOPE("r")

/* A reject that has failed again since has a successor to correct. */
#define SUCCESSORS                                                                                        \
	"SELECT first_reject_id, max(reject_id) AS reject_id, "                                               \
	"bool_or(state = 'written_off') AS is_written_off FROM winnow.rejects "                               \
	"WHERE first_reject_id = ANY (ARRAY(SELECT first_reject_id FROM listed WHERE state = 'superseded')) " \
	"AND state <> 'superseded' GROUP BY 1"

/* Each line that says something. */
#define CORRECTIONS                                                                                         \
	"WITH sheet AS MATERIALIZED (SELECT * FROM winnow.read_file($3, $2, " OWN_COLUMNS ")), "                \
	"headings AS MATERIALIZED (" HEADINGS "), lines AS MATERIALIZED (" LINES "), "                          \
	"sources AS MATERIALIZED (" SOURCE_COLUMNS "), listed AS MATERIALIZED (" LISTED "), "                   \
	"successors AS MATERIALIZED (" SUCCESSORS ") "                                                          \
	"SELECT * FROM (SELECT line, problem, has_ids, id, target, count(*) OVER (PARTITION BY id) AS copies, " \
	"coalesce(s.reject_id, r.reject_id) AS reject_id, changes, remarks, "                                   \
	"CASE WHEN state <> 'written_off' AND is_written_off IS NOT TRUE THEN write_off END AS write_off "      \
	"FROM lines AS l LEFT JOIN listed AS r ON r.reject_id = l.id "                                          \
	"LEFT JOIN successors AS s USING (first_reject_id), LATERAL (" CHANGES                                  \
	") AS compared) AS judged "                                                                             \
	"WHERE reject_id IS NULL OR num_nonnulls(changes, remarks, write_off) > 0 ORDER BY line"

typedef struct Tally
{
	long long fixed;
	long long written_off;
	const char **targets; /* those with fixes, ended by NULL */
} Tally;

static const char *why;
static const char *no_reprocess;

static const Option fix_options[] = {
	{"why", 0, "TEXT", "the reason to keep with each fix", &why, NULL},
	{"no-reprocess", 0, NULL, "record the fixes, but load nothing yet", &no_reprocess, NULL},
	OPTION_DELIMITER,
	OPTION_ENCODING,
	{0}};

/* Has the server read the sheet, and compare it with the rejects. */
static PGresult *
read_corrections(const Input *input, const char *scope)
{
	const char *options = reading_json();
	char *content = allocate(MAX_SHEET_BYTES + 1);
	int length = input_read(input, content, MAX_SHEET_BYTES + 1);

	if (length > MAX_SHEET_BYTES)
		fail(EXIT_FAILED, format("\"%s\" is larger than %d MB", input->path, MAX_SHEET_MB),
		     "Leave out the rows that you did not change.");
	execute("SET LOCAL jit = off", NO_PARAMS);
	execute("SET LOCAL enable_nestloop = off", NO_PARAMS);
	server_send(CORRECTIONS, PARAMS(scope, options), content, length);
	free(content);
	return result_require(server_result(NULL));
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

/* Makes all the corrections. */
static Tally
apply_corrections(const PGresult *lines, const char *reason)
{
	Tally tally = {0, 0, allocate(sizeof(char *) * (PQntuples(lines) + 1))};
	bool has_remarks = false;

	for (int i = 0; i < PQntuples(lines); i++)
	{
		const char *id = result_text(lines, i, "reject_id");
		const char *write_off = result_text(lines, i, "write_off");
		const char *changes = result_text(lines, i, "changes");
		const char *remarks = result_text(lines, i, "remarks");

		require_reject(lines, i);
		if (remarks != NULL && !has_remarks)
			tell("notice", format("\"%s\" is no column of the rows, and is left out", remarks));
		has_remarks = has_remarks || remarks != NULL;
		progress_show("correcting", i, PQntuples(lines), "rows");
		if (write_off != NULL)
			tally.written_off +=
				correct(lines, i, "SELECT winnow.write_off($1::bigint, $2) AS changed",
			            PARAMS(id, write_off));
		else if (changes != NULL)
		{
			tally.fixed += correct(lines, i, "SELECT winnow.fix($1::bigint, $2, $3) AS changed",
			                       PARAMS(id, changes, reason));
			add_target(tally.targets, result_text(lines, i, "target"));
		}
	}
	progress_clear();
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
	Input input;
	const PGresult *lines;
	const char *runs = "";
	ExitCode code = EXIT_CLEAN;
	Tally tally;

	server_connect();
	input = input_open(arguments[count - 1]);
	execute("BEGIN", NO_PARAMS);
	lines = read_corrections(&input, scope_require(count > 1 ? arguments[0] : NULL));
	execute("RESET enable_nestloop", NO_PARAMS);
	tally = apply_corrections(lines, why ? why : format("corrected in %s", input.name));
	execute("COMMIT", NO_PARAMS);
	if (common.json == NULL && common.quiet == NULL)
		printf("%lld fixed, %lld written off\n", tally.fixed, tally.written_off);
	if (no_reprocess == NULL)
		code = reprocess_targets(tally.targets, &runs);
	if (common.json != NULL)
		printf("{\"fixed\": %lld, \"written_off\": %lld, \"runs\": [%s]}\n", tally.fixed,
		       tally.written_off, runs);
	return code;
}

const Verb fix_verb = {"fix",
                       "[SCOPE] FILE",
                       "Read a corrected file of rejects, and load the fixed rows.",
                       1,
                       2,
                       fix_options,
                       fix};
