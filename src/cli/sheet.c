/* Writing the sheet of rejects, and comparing it with them. The server does the work on the text.
 */
#include <unistd.h>

#include "cli/sheet.h"
#include "cli/table.h"

/* Without it, Excel takes UTF-8 for the local code page. */
#define UTF8_MARK "\xEF\xBB\xBF"

/* The sheet's own columns. The row's come between the two groups. */
#define BEFORE "ARRAY['_reject_id', '_source', '_file', '_row_number', '_reasons']"
#define AFTER "ARRAY['_raw', '_write_off']"
#define OWN "(" BEFORE " || " AFTER ")"

/*
 * Text that a spreadsheet would run as a formula, or spoil as a number, is written after an
 * apostrophe: 00420, 12E3, and 12 digits or more, which Excel saves as it shows them (1.23457E+11).
 * So is text that starts with an apostrophe, which makes that reversible.
 */
#define NEEDS_GUARD                                                                                \
	"'^([''\t\r]|[[:space:]]*([=+@]|-(?![0-9]+([.][0-9]+)?$))|0[0-9]+$|-?[0-9][0-9.]{11,}$|[0-9]+[eE][+-]?[0-9]+$)'"
#define GUARDED "CASE WHEN value ~ " NEEDS_GUARD " THEN '''' || value ELSE value END"
#define UNGUARDED                                                                                  \
	"CASE WHEN left(value, 1) = '''' AND substr(value, 2) ~ " NEEDS_GUARD                          \
	" THEN substr(value, 2) ELSE value END"

/* Each column of each source. One that is named like the sheet's own gets a longer heading. */
#define COLUMNS                                                                                          \
	"SELECT target, s.name AS source, attname::text AS name, ARRAY[attrelid::bigint, attnum] AS place, " \
	"attname || CASE WHEN attname = ANY " OWN " THEN '_' ELSE '' END AS heading "                        \
	"FROM winnow.sources AS s JOIN pg_attribute ON attrelid = stage "                                    \
	"WHERE attnum > 0 AND NOT attisdropped AND attname <> '_row'"

/* An array of text as a line of CSV. Some locales split at semicolons or tabs, so those are quoted.
 */
static char *
csv_line(const char *array)
{
	return format(
		"(SELECT string_agg(CASE WHEN cell = '' OR cell ~ '[\",;|\t\r\n]' "
		"THEN '\"' || replace(cell, '\"', '\"\"') || '\"' ELSE coalesce(cell, '') END, ',' ORDER BY n) "
		"FROM (SELECT " GUARDED
		" AS cell, n FROM unnest(%s) WITH ORDINALITY AS u (value, n)) AS cells)",
		array);
}

/* Prints the sheet. */
void
sheet_print(const char *scope, const char *run_id)
{
	PGresult *columns =
		query("SELECT coalesce(array_agg(name ORDER BY place), '{}') AS names, "
	          "array_agg(heading ORDER BY place) AS headings FROM ("
	          "  SELECT name, heading, min(place) AS place FROM (" COLUMNS ") AS c "
	          "  WHERE (target, source) IN (SELECT target, source FROM (" OPEN_REJECTS
	          ") AS r) GROUP BY 1, 2) AS c",
	          PARAMS(scope, run_id));
	const char *cells =
		"ARRAY[reject_id::text, r.target || '.' || r.source, b.name, row_number::text, reasons] "
		"|| ARRAY(SELECT original ->> name FROM unnest($3::text[]) AS name) "
		"|| ARRAY[CASE WHEN original ? '_line' THEN original ->> '_raw' END, NULL]";

	printf("%s%s\n", isatty(fileno(stdout)) ? "" : UTF8_MARK,
	       query_value(format("SELECT %s", csv_line(BEFORE " || $1::text[] || " AFTER)),
	                   PARAMS(result_text(columns, 0, "headings"))));
	table_stream(
		format("WITH r AS MATERIALIZED (SELECT reject_id, target, source, batch_id, row_number, "
	           "reasons, original FROM (" OPEN_REJECTS ") AS r) "
	           "SELECT %s FROM r LEFT JOIN winnow.batches AS b USING (batch_id) ORDER BY reject_id",
	           csv_line(cells)),
		PARAMS(scope, run_id, result_text(columns, 0, "names")), "", "\n");
	PQclear(columns);
}

/* Do two names differ only in case, spaces and punctuation? */
static char *
alike(const char *a, const char *b)
{
	return format("lower(regexp_replace(%s, '[[:space:][:punct:]]', '', 'g')) = "
	              "lower(regexp_replace(%s, '[[:space:][:punct:]]', '', 'g'))",
	              a, b);
}

/* Is a cell not what a row has? A spreadsheet keeps neither line ends nor "" against NULL. */
static char *
differs_from(const char *row)
{
	return format("translate(coalesce(value, ''), chr(13), '') <> "
	              "translate(coalesce(%s ->> name, ''), chr(13), '')",
	              row);
}

/* The sheet's lines, with its own columns taken out. Each has its name, or else one like it. */
static char *
with_lines(void)
{
	return format(
		"columns AS MATERIALIZED (" COLUMNS "), "
		"sheet AS MATERIALIZED (SELECT * FROM winnow.read_file($3, $2, "
		"  " OWN " || ARRAY(SELECT DISTINCT heading FROM columns))), "
		"keys AS MATERIALIZED (SELECT jsonb_object_keys(record) AS key "
		"  FROM (SELECT record FROM sheet WHERE record IS NOT NULL LIMIT 1) AS first), "
		"own AS MATERIALIZED (SELECT coalesce(jsonb_object_agg(name, key), '{}') AS of, array_agg(key) AS keys "
		"  FROM (SELECT DISTINCT ON (name) name, key FROM unnest" OWN " AS name, keys "
		"        WHERE key = name OR %s AND '_reject_id' NOT IN (TABLE keys) ORDER BY name, key <> name) AS found), "
		"lines AS MATERIALIZED (SELECT line, record - coalesce(keys, '{}') AS cells, problem, of ? '_reject_id' AS has_ids, "
		"  substring(record ->> (of ->> '_reject_id') FROM '^ *([0-9]{1,18})([.,]0*)? *$')::bigint AS id, "
		"  nullif(btrim(record ->> (of ->> '_write_off')), '') AS write_off FROM sheet, own)",
		alike("key", "name"));
}

/*
 * The rejects that the lines name, and for each of their sources the column that each key means.
 * A key that is another source's heading stands in for no column: it is empty on this one's lines.
 * A reject that has failed again since has a successor, unless that is of a newer delivery.
 */
static char *
with_rejects(void)
{
	return format(
		"listed AS MATERIALIZED (SELECT reject_id, first_reject_id, target, source, state, original, delivered "
		"  FROM winnow.rejects WHERE reject_id = ANY (ARRAY(SELECT id FROM lines)) AND " IN_SCOPE
		"), "
		"successors AS MATERIALIZED (SELECT DISTINCT ON (first_reject_id) first_reject_id, reject_id, state, "
		"  original, delivered FROM winnow.rejects WHERE state <> 'superseded' AND first_reject_id = ANY (ARRAY("
		"    SELECT first_reject_id FROM listed WHERE state = 'superseded')) ORDER BY 1, 2 DESC), "
		"matches AS (SELECT target, source, name, key, key = heading AS is_exact, "
		"  count(*) OVER (PARTITION BY target, source, key) = 1 AS is_only FROM columns LEFT JOIN keys "
		"  ON key = heading OR heading NOT IN (TABLE keys) AND key NOT IN (SELECT heading FROM columns) "
		"     AND key NOT IN (SELECT unnest(keys) FROM own) AND %s "
		"  WHERE (target, source) IN (SELECT target, source FROM listed)), "
		"sources AS MATERIALIZED (SELECT target, source, bool_and(key IS NOT NULL AND is_only) AS has_all, "
		"  jsonb_object_agg(key, name) FILTER (WHERE key IS NOT NULL AND is_only) AS names FROM matches GROUP BY 1, 2)",
		alike("key", "name"));
}

/*
 * What a line changes. An extra column holds remarks, unless one is missing, which it may have been
 * meant for. A line that is as it was written says nothing, even if its reject was fixed since.
 */
static char *
changes_of_line(void)
{
	return format(
		"SELECT CASE WHEN bool_or(counts AND %s) AND (r.state IN ('open', 'provisional') OR bool_or(counts AND %s)) "
		"  THEN jsonb_object_agg(name, value) FILTER (WHERE counts AND %s) END AS changes, "
		"  min(name) FILTER (WHERE NOT counts AND value <> '') AS remarks "
		"FROM (SELECT " UNGUARDED " AS value, coalesce(names ->> key, key) AS name, "
		"  (has_all AND NOT names ? key) IS NOT TRUE AS counts FROM jsonb_each_text(cells) OFFSET 0) AS cell",
		differs_from("r.original"), differs_from("r.delivered"),
		differs_from("coalesce(s.original, r.original)"));
}

/* Has the server read a sheet, and compare it with the rejects. */
PGresult *
sheet_compare(const char *scope, const char *options, const char *bytes, int length)
{
	PGresult *lines;

	execute("SET LOCAL jit = off", NO_PARAMS);
	execute("SET LOCAL enable_nestloop = off", NO_PARAMS);
	server_send(
		format(
			"WITH %s, %s SELECT * FROM (SELECT line, problem, has_ids, id, target, "
			"  count(*) OVER (PARTITION BY id) AS copies, coalesce(s.reject_id, r.reject_id) AS reject_id, changes, "
			"  remarks, CASE WHEN coalesce(s.state, r.state) <> 'written_off' THEN write_off END AS write_off "
			"  FROM lines LEFT JOIN listed AS r ON r.reject_id = id LEFT JOIN sources USING (target, source) "
			"  LEFT JOIN successors AS s ON s.first_reject_id = r.first_reject_id AND s.delivered = r.delivered, "
			"  LATERAL (%s) AS compared) AS judged "
			"WHERE reject_id IS NULL OR num_nonnulls(changes, remarks, write_off) > 0 ORDER BY line",
			with_lines(), with_rejects(), changes_of_line()),
		PARAMS(scope, options), bytes, length);
	lines = result_require(server_result(NULL));
	execute("RESET enable_nestloop", NO_PARAMS);
	return lines;
}
