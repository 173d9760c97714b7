/* Writing the sheet of rejects as CSV. */
#include <unistd.h>

#include "cli/sheet.h"
#include "cli/table.h"

/* Without it, Excel takes UTF-8 for the local code page. */
#define UTF8_MARK "\xEF\xBB\xBF"

/*
 * Text that a spreadsheet would run as a formula, or spoil as a number, is written after an
 * apostrophe: 00420, 12E3, and 12 digits or more, which Excel saves as it shows them (1.23457E+11).
 * So is text that starts with an apostrophe, which makes that reversible.
 */
#define SPOILED                                                                                    \
	"'^([''\t\r]|[[:space:]]*([=+@]|-(?![0-9]+([.][0-9]+)?$))|0[0-9]+$|-?[0-9][0-9.]{11,}$|[0-9]+[eE][+-]?[0-9]+$)'"

/* What it may take for a number, a date, a time or a truth, and save in a spelling of its own. */
#define VALUE_LIKE                                                                                       \
	"'^([^[:alpha:]]|[0-9] ?([ap]m?|[etz])|true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)" \
	"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?)+$'"

/*
 * Those that is_respelled knows again in any such spelling. Only where they fail are they guarded.
 */
#define FAMILIAR                                                                                   \
	"'^ *(true|false|-?[0-9]+([.,][0-9]+)?|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"               \
	"([ T][0-9]{1,2}:[0-9]{2}(:[0-9]{2})?)?) *$'"

char *
sheet_needs_guard(const char *text, const char *is_kept)
{
	return format("(%1$s ~ " SPOILED
	              " OR %1$s !~ '^(0|-?[1-9][0-9]*)$' AND %1$s ~* '[0-9]|true|false' "
	              "AND %1$s ~* " VALUE_LIKE " AND (%1$s !~* " FAMILIAR " OR %2$s))",
	              text, is_kept);
}

/* Some text as its cell. */
static char *
guarded(const char *text, const char *is_kept)
{
	return format("CASE WHEN %1$s THEN '''' || %2$s ELSE %2$s END",
	              sheet_needs_guard(text, is_kept), text);
}

/* An array of text with each element as its cell. */
static char *
all_guarded(const char *array)
{
	return format("ARRAY(SELECT %s FROM unnest(%s) AS value)", guarded("value", "true"), array);
}

/*
 * An array of cells as a line of CSV. Some locales split at semicolons or tabs, so those are
 * quoted.
 */
static char *
csv_line(const char *array)
{
	return format(
		"(SELECT string_agg(CASE WHEN cell = '' OR cell ~ '[\",;|\t\r\n]|^ | $' "
		"THEN '\"' || replace(cell, '\"', '\"\"') || '\"' ELSE coalesce(cell, '') END, ',' ORDER BY n) "
		"FROM unnest(%s) WITH ORDINALITY AS cells (cell, n))",
		array);
}

/* The cells of a reject, r, with its failures, f. */
static char *
cells_of_reject(void)
{
	return format(
		"ARRAY[reject_id::text, target || '.' || source, %s, row_number, fixed, %s] "
		"|| ARRAY(SELECT %s FROM (SELECT name, cells ->> name AS value FROM unnest($3::text[]) AS name OFFSET 0) AS cell) "
		"|| ARRAY[%s, NULL]",
		guarded("file", "false"), guarded("reasons", "false"),
		guarded("value", IS_AMONG("f", "value")), guarded("raw", "false"));
}

void
sheet_print(const char *scope, const char *run_id)
{
	const char *failures = FAILURES("SELECT reject_id FROM r");
	PGresult *columns =
		query("SELECT coalesce(array_agg(name ORDER BY place), '{}') AS names, "
	          "array_agg(heading ORDER BY place) AS headings FROM (" SHOWN_COLUMNS ") AS c",
	          PARAMS(scope, run_id));

	printf("%s%s\n", isatty(fileno(stdout)) ? "" : UTF8_MARK,
	       as_utf8(query_value(format("SELECT %s", csv_line(all_guarded(
													   OWN_BEFORE " || $1::text[] || " OWN_AFTER))),
	                           PARAMS(result_text(columns, 0, "headings")))));
	execute("SET LOCAL enable_nestloop = off", NO_PARAMS);
	table_stream(format("WITH r AS MATERIALIZED (%s), f AS MATERIALIZED (%s) "
	                    "SELECT %s FROM r LEFT JOIN f USING (reject_id) " CAUSES_FIRST,
	                    SHOWN_REJECTS, failures, csv_line(cells_of_reject())),
	             PARAMS(scope, run_id, result_text(columns, 0, "names")), "", "\n");
	PQclear(columns);
}
