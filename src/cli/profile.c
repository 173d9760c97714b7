/* winnow profile: what each column of some files, or of a table, holds. */
#include <limits.h>

#include "cli/create.h"
#include "cli/input.h"
#include "cli/reading.h"
#include "cli/table.h"
#include "cli/upload.h"

#define BAR_WIDTH 20
#define SHOWN_CHARACTERS "32"

static const char *target;

static const Option profile_options[] = {
	{"target", 0, "NAME", "the target that the suggested checks name", &target, NULL}, {0}};

/* The files go to a table and a source of their own, in a transaction that is never committed. */
static PGresult *
profile_files(int count, char **paths)
{
	const char *scratch = format("winnow_profile_%d", PQbackendPID(server_connection()));
	Destination to = create_empty(scratch, NULL, reading_json());
	Upload upload = {.scope = to.scope, .allows_copies = true};

	upload_files(&upload, count, paths);
	return create_profile(&to, upload.batches, target ? target : "TARGET", false);
}

static PGresult *
profile_table(const char *name)
{
	const char *table = scope_table(name);

	if (table == NULL)
		fail(EXIT_FAILED, format("there is no file or table \"%s\"", name), NULL);
	if (strcmp(reading_json(), "{}") != 0)
		fail(EXIT_USAGE, "these options are for a file, not for a table", NULL);
	return query("SELECT p.*, to_json(p) AS json FROM winnow.profile($1, coalesce($2, "
	             "(SELECT min(target) FROM winnow.sources WHERE origin = $1::regclass), "
	             "(SELECT min(name) FROM winnow.targets WHERE relation = $1::regclass))) AS p",
	             PARAMS(table, target));
}

/* Prints a column's commonest values or shapes, each with a bar for its share of the rows. */
static void
print_tallies(const char *label, const char *tallies, long long rows)
{
	PGresult *listed = query(
		"SELECT CASE WHEN length(text) > " SHOWN_CHARACTERS " THEN left(text, " SHOWN_CHARACTERS
		" - 3) || '...' WHEN text ~ '^$|^\\s|\\s$' THEN '\"' || text || '\"' ELSE text END AS text, rows "
		"FROM jsonb_to_recordset($1) AS t (value text, shape text, rows bigint), "
		"coalesce(value, shape) AS text",
		PARAMS(tallies));
	int width = 0;

	for (int i = 0; i < PQntuples(listed); i++)
		width = larger(width, text_width(printable(result_text(listed, i, "text"))));
	for (int i = 0; i < PQntuples(listed); i++)
	{
		const char *text = printable(result_text(listed, i, "text"));
		long long count = result_number(listed, i, "rows");
		long long cells = (count * BAR_WIDTH + rows / 2) / rows;

		printf("  %-7s %s%*s  %*lld  %s", i == 0 ? label : "", text, width - text_width(text), "",
		       snprintf(NULL, 0, "%lld", rows), count, cells == 0 ? "▏" : "");
		while (cells-- > 0)
			fputs("█", stdout);
		putchar('\n');
	}
	PQclear(listed);
}

static void
print_column(const PGresult *columns, int i)
{
	long long rows = result_number(columns, i, "rows");
	long long empty = result_number(columns, i, "nulls") + result_number(columns, i, "blanks");
	const char *advice = result_text(columns, i, "advice");
	const char *words = result_text(columns, i, "null_words");

	printf("\n%s: %s, %lld distinct", printable(result_text(columns, i, "column_name")),
	       printable(result_text(columns, i, "safe_type")),
	       result_number(columns, i, "distinct_values"));
	if (empty > 0)
		printf(", %lld empty", empty);
	puts(result_is_true(columns, i, "likely_key") ? ", a likely key" : "");
	print_tallies("values", result_text(columns, i, "common_values"), rows);
	print_tallies("shapes", result_text(columns, i, "shapes"), rows);
	if (strcmp(words, "{}") != 0)
		printf("  likely null words: %s\n",
		       printable(query_value("SELECT '\"' || array_to_string($1::text[], '\", \"') || '\"'",
		                             PARAMS(words))));
	if (advice != NULL)
		printf("  likely %s: %s\n", result_text(columns, i, "likely_type"),
		       printable(advice_as_flags(advice)));
}

/* Prints the suggested checks as a script, with the rows that each would reject. */
static void
print_checks(const PGresult *columns)
{
	bool is_first = true;

	for (int i = 0; i < PQntuples(columns); i++)
	{
		PGresult *checks = query(
			"SELECT call, (said ->> 'rejects')::bigint AS rejects, (SELECT string_agg(format('%s (row %s)', "
			"coalesce('\"' || value || '\"', 'NULL'), \"row\"), ', ') FROM jsonb_to_recordset(said -> 'examples') "
			"AS e (value text, \"row\" bigint)) AS examples "
			"FROM ROWS FROM (unnest($1::text[]), jsonb_array_elements($2)) AS c (call, said)",
			PARAMS(result_text(columns, i, "suggested_checks"),
		           result_text(columns, i, "would_reject")));

		for (int j = 0; j < PQntuples(checks); j++, is_first = false)
		{
			long long rejects = result_number(checks, j, "rejects");
			const char *examples = result_text(checks, j, "examples");

			printf("%s  %s\n", is_first ? "\nSuggested checks:\n" : "",
			       printable(result_text(checks, j, "call")));
			if (rejects > 0)
				printf("    -- would reject %lld row%s%s%s\n", rejects, rejects == 1 ? "" : "s",
				       examples ? ": " : "", examples ? printable(examples) : "");
		}
		PQclear(checks);
	}
}

static void
print_profile(const PGresult *columns)
{
	long long rows = PQntuples(columns) > 0 ? result_number(columns, 0, "rows") : 0;

	printf("%lld row%s, %d column%s\n", rows, rows == 1 ? "" : "s", PQntuples(columns),
	       PQntuples(columns) == 1 ? "" : "s");
	for (int i = 0; i < PQntuples(columns); i++)
		print_column(columns, i);
	print_checks(columns);
}

static void
print_json(const PGresult *columns)
{
	putchar('[');
	for (int i = 0; i < PQntuples(columns); i++)
		printf("%s%s", i > 0 ? ",\n" : "", as_utf8(result_text(columns, i, "json")));
	puts("]");
}

static ExitCode
profile(int count, char **arguments)
{
	bool is_table = count == 1 && strcmp(arguments[0], "-") != 0 && !is_file(arguments[0]);
	const PGresult *columns;

	server_connect();
	upload_begin(false);
	columns = is_table ? profile_table(arguments[0]) : profile_files(count, arguments);
	if (common.json != NULL)
		print_json(columns);
	else
		print_profile(columns);
	execute("ROLLBACK", NO_PARAMS);
	return EXIT_CLEAN;
}

const Verb profile_verb = {.name = "profile",
                           .arguments = "FILE...|TABLE",
                           .summary =
                               "Show what each column holds, and suggest checks. Nothing is kept.",
                           .min_arguments = 1,
                           .max_arguments = INT_MAX,
                           .options = profile_options,
                           .run = profile,
                           .file_options = file_options,
                           .value_options = value_options};
