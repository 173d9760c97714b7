/* winnow rejects: the open rejects, as CSV for a spreadsheet. */
#include <unistd.h>

#include "cli/scope.h"
#include "cli/sheet.h"

/* Without it, Excel takes UTF-8 for the local code page. */
#define UTF8_MARK "\xEF\xBB\xBF"

#define LISTED                                                                                     \
	"SELECT * FROM winnow.rejects AS r WHERE " IS_OPEN                                             \
	" AND " IN_SCOPE("r") " "                                                                      \
						  "AND ($2::bigint IS NULL OR run_id = $2)"

/* The columns of the rejects' sources, in their order. */
#define COLUMNS                                                                                    \
	"SELECT coalesce(array_agg(name ORDER BY place), '{}') FROM ("                                 \
	"SELECT attname::text AS name, min(ARRAY[s.stage::oid::bigint, attnum]) AS place "             \
	"FROM winnow.sources AS s JOIN pg_attribute ON attrelid = s.stage "                            \
	"WHERE attnum > 0 AND NOT attisdropped AND attname <> '_row' "                                 \
	"AND (s.target, s.name) IN (SELECT target, source FROM (" LISTED ") AS l) GROUP BY 1) AS c"

/*
 * An array of text as a line of CSV. Semicolons and tabs are quoted too, as some locales split at
 * them.
 */
#define CSV_LINE(array)                                                                              \
	"(SELECT string_agg(CASE WHEN cell = '' OR cell ~ '[\",;|\t\r\n]' "                              \
	"THEN '\"' || replace(cell, '\"', '\"\"') || '\"' ELSE coalesce(cell, '') END, ',' ORDER BY n) " \
	"FROM (SELECT " GUARDED("value") " AS cell, n FROM unnest(" array                                \
									 ") WITH ORDINALITY AS u (value, n)) AS cells)"

static const char *output;
static const char *run_id;

static const Option rejects_options[] = {
	{"output", 'o', "FILE", "write to this file", &output, NULL},
	{"run", 0, "ID", "only the rejects of this run", &run_id, NULL},
	{0}};

/* Prints the one column of a query's rows as they come, each between two texts. */
static void
stream_rows(const char *sql, Params params, const char *between, const char *after)
{
	PGresult *row;

	server_send(sql, params, NULL, 0);
	PQsetSingleRowMode(server_connection());
	for (bool is_first = true; (row = server_next_result(NULL)) != NULL; is_first = false)
	{
		if (PQntuples(result_require(row)) > 0)
			printf("%s%s%s", is_first ? "" : between, PQgetvalue(row, 0, 0), after);
		PQclear(row);
		interrupt_check();
	}
}

/* Prints the sheet. */
static void
print_sheet(const char *scope)
{
	const char *columns = query_value(COLUMNS, PARAMS(scope, run_id));

	printf("%s%s\n", isatty(fileno(stdout)) ? "" : UTF8_MARK,
	       query_value("SELECT " CSV_LINE("ARRAY[" SHEET_BEFORE
	                                      "] || $1::text[] || ARRAY[" SHEET_AFTER "]"),
	                   PARAMS(columns)));
	stream_rows(
		"WITH l AS MATERIALIZED (SELECT reject_id, target, source, batch_id, row_number, reasons, "
		"original FROM (" LISTED ") AS l) "
		"SELECT " CSV_LINE(
			"ARRAY[reject_id::text, l.target || '.' || l.source, b.name, row_number::text, reasons] "
			"|| ARRAY(SELECT original ->> name FROM unnest($3::text[]) AS name) "
			"|| ARRAY[original ->> '_raw', NULL]") " FROM l LEFT JOIN winnow.batches AS b USING (batch_id) ORDER BY reject_id",
		PARAMS(scope, run_id, columns), "", "\n");
}

/* Writes the rejects of a scope, or of everything. */
static ExitCode
rejects(int count, char **arguments)
{
	const char *scope;

	if (run_id != NULL && !is_number(run_id))
		fail(EXIT_USAGE, "--run takes the number of a run", NULL);
	server_connect();
	scope = scope_require(count > 0 ? arguments[0] : NULL);
	output_to(output);
	execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_PARAMS);
	execute("SET LOCAL jit = off", NO_PARAMS);
	if (common.json == NULL)
		print_sheet(scope);
	else
	{
		putchar('[');
		stream_rows("SELECT to_json(l) FROM (" LISTED ") AS l ORDER BY reject_id",
		            PARAMS(scope, run_id), ",\n", "");
		puts("]");
	}
	execute("COMMIT", NO_PARAMS);
	return EXIT_CLEAN;
}

const Verb rejects_verb = {
	"rejects",       "[SCOPE]", "Write the open rejects as CSV, to correct in a spreadsheet.", 0, 1,
	rejects_options, rejects};
