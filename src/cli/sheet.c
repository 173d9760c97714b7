/* Writing the sheet of rejects, and comparing it with them. The server does the work on the text.
 */
#include <unistd.h>

#include "cli/sheet.h"
#include "cli/table.h"

/* Without it, Excel takes UTF-8 for the local code page. */
#define UTF8_MARK "\xEF\xBB\xBF"

/* The sheet's own columns. The row's come between the two groups. */
#define BEFORE "ARRAY['_reject_id', '_source', '_file', '_row_number', '_fixed', '_reasons']"
#define AFTER "ARRAY['_raw', '_write_off']"
#define OWN "(" BEFORE " || " AFTER ")"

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

/* Those that is_respelled knows again in any such spelling. Only where they fail are they guarded.
 */
#define FAMILIAR                                                                                   \
	"'^ *(true|false|-?[0-9]+([.,][0-9]+)?|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"               \
	"([ T][0-9]{1,2}:[0-9]{2}(:[0-9]{2})?)?) *$'"

/* A name without case, spaces and punctuation. */
#define FOLDED(name) "lower(regexp_replace(" name ", '[[:space:][:punct:]]', '', 'g'))"

#define NAMES_ARE_ALIKE FOLDED("key") " = " FOLDED("name")

/* The columns and values that have errors, for each of the rejects that a query gives. */
#define FAILURES(ids)                                                                              \
	"SELECT reject_id, array_agg(" FOLDED(                                                         \
		"part") ") AS paths, array_agg(btrim(value)) AS texts "                                    \
				"FROM winnow.findings LEFT JOIN string_to_table(path, ',') AS part ON true "       \
				"WHERE severity = 'error' AND reject_id = ANY (ARRAY(" ids ")) GROUP BY 1"

/* Is the cell with this value, of the column "name", among some failures? */
#define IS_AMONG(failures, value)                                                                  \
	"(btrim(" value ") = ANY (" failures ".texts) OR " FOLDED("name") " = ANY (" failures ".paths))"

/* Each column of each source. One that is named like the sheet's own gets a longer heading. */
#define COLUMNS                                                                                          \
	"SELECT target, s.name AS source, attname::text AS name, ARRAY[attrelid::bigint, attnum] AS place, " \
	"attname || CASE WHEN attname = ANY " OWN " THEN '_' ELSE '' END AS heading "                        \
	"FROM winnow.sources AS s JOIN pg_attribute ON attrelid = stage "                                    \
	"WHERE attnum > 0 AND NOT attisdropped AND attname <> '_row'"

/* Is some text written after an apostrophe, given whether its spelling has to be kept? */
static char *
needs_guard(const char *text, const char *is_kept)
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
	return format("CASE WHEN %1$s THEN '''' || %2$s ELSE %2$s END", needs_guard(text, is_kept),
	              text);
}

/* An array of text with each element as its cell. */
static char *
all_guarded(const char *array)
{
	return format("ARRAY(SELECT %s FROM unnest(%s) AS value)", guarded("value", "true"), array);
}

/* An array of cells as a line of CSV. Some locales split at semicolons or tabs, so those are
 * quoted. */
static char *
csv_line(const char *array)
{
	return format(
		"(SELECT string_agg(CASE WHEN cell = '' OR cell ~ '[\",;|\t\r\n]|^ | $' "
		"THEN '\"' || replace(cell, '\"', '\"\"') || '\"' ELSE coalesce(cell, '') END, ',' ORDER BY n) "
		"FROM unnest(%s) WITH ORDINALITY AS cells (cell, n))",
		array);
}

/* The cells of a reject, r, with its failures, f. _fixed has those that are not as delivered. */
static char *
cells_of_reject(void)
{
	return format(
		"ARRAY[reject_id::text, r.target || '.' || r.source, %s, row_number::text, "
		"CASE WHEN original <> delivered THEN (SELECT jsonb_object_agg(key, value)::text "
		"  FROM jsonb_each(original) WHERE value <> delivered -> key) END, %s] "
		"|| ARRAY(SELECT %s FROM (SELECT name, original ->> name AS value FROM unnest($3::text[]) AS name OFFSET 0) AS cell) "
		"|| ARRAY[CASE WHEN original ? '_line' THEN %s END, NULL]",
		guarded("b.name", "false"), guarded("reasons", "false"),
		guarded("value", IS_AMONG("f", "value")), guarded("(original ->> '_raw')", "false"));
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

	printf("%s%s\n", isatty(fileno(stdout)) ? "" : UTF8_MARK,
	       as_utf8(query_value(
			   format("SELECT %s", csv_line(all_guarded(BEFORE " || $1::text[] || " AFTER))),
			   PARAMS(result_text(columns, 0, "headings")))));
	execute("SET LOCAL enable_nestloop = off", NO_PARAMS);
	table_stream(
		format(
			"WITH r AS MATERIALIZED (SELECT reject_id, target, source, batch_id, row_number, "
			"reasons, original, delivered FROM (" OPEN_REJECTS ") AS r), "
			"f AS MATERIALIZED (" FAILURES(
				"SELECT reject_id FROM r") ") "
										   "SELECT %s FROM r LEFT JOIN f USING (reject_id) LEFT JOIN winnow.batches AS b USING (batch_id) ORDER BY reject_id",
			csv_line(cells_of_reject())),
		PARAMS(scope, run_id, result_text(columns, 0, "names")), "", "\n");
	PQclear(columns);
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
		"  substring(record ->> (of ->> '_fixed') FROM '^[{].*[}]$')::jsonb AS fixed, "
		"  nullif(btrim(record ->> (of ->> '_write_off')), '') AS write_off FROM sheet, own)",
		NAMES_ARE_ALIKE);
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
		NAMES_ARE_ALIKE);
}

/* For the rejects that the lines name: what failed, and which columns other roles have fixed. */
#define WITH_HISTORY                                                                                                                                                        \
	"failures AS MATERIALIZED (" FAILURES(                                                                                                                                  \
		"SELECT reject_id FROM listed UNION SELECT reject_id FROM successors") "), "                                                                                        \
																			   "others AS MATERIALIZED (SELECT first_reject_id, array_agg(column_name) AS fixed_by_others " \
																			   "  FROM winnow.corrections WHERE state = 'standing' AND made_by <> current_user "            \
																			   "  AND first_reject_id = ANY (ARRAY(SELECT first_reject_id FROM listed)) GROUP BY 1)"

/*
 * A line's cells that are not both as exported and as the row has them. An extra column holds
 * remarks, unless one is missing, which it may have been meant for.
 */
static char *
cells_of_line(void)
{
	return format(
		"SELECT name, substr(cell, 1 + is_guarded::integer) AS value, is_guarded, exported, present, is_remark, "
		"  " IS_AMONG(
			"f",
			"exported") " AS failed, name = ANY (fixed_by_others) AS is_anothers, "
						"  coalesce(s.state, r.state) IN ('open', 'provisional') AND " IS_AMONG(
							"g",
							"present") " AS fails "
									   "FROM (SELECT *, left(cell, 1) = '''' AND (%s OR left(exported, 1) <> '''' AND %s) IS TRUE AS is_guarded "
									   "  FROM (SELECT value AS cell, name, has_all AND NOT names ? key AS is_remark, "
									   "    CASE WHEN fixed ? name THEN fixed ELSE r.delivered END ->> name AS exported, "
									   "    coalesce(s.original, r.original) ->> name AS present "
									   "    FROM jsonb_each_text(cells), coalesce(names ->> key, key) AS name OFFSET 0) AS cell "
									   "  WHERE coalesce(cell, '') <> coalesce(exported, '') OR present IS DISTINCT FROM exported OFFSET 0) AS cell "
									   "WHERE coalesce(substr(cell, 1 + is_guarded::integer), '') <> coalesce(exported, '') "
									   "  OR present IS DISTINCT FROM exported OFFSET 0",
		needs_guard("substr(cell, 2)", "true"), needs_guard("exported", "true"));
}

/* Has the server read a sheet, and compare it with the rejects. */
PGresult *
sheet_compare(const char *scope, const char *options, const char *bytes, int length)
{
	PGresult *cells;

	execute("SET LOCAL jit = off", NO_PARAMS);
	execute("SET LOCAL enable_nestloop = off", NO_PARAMS);
	server_send(
		format(
			"WITH %s, %s, " WITH_HISTORY
			" SELECT * FROM (SELECT line, problem, has_ids, id, target, copies, "
			"  coalesce(s.reject_id, r.reject_id) AS reject_id, compared.*, "
			"  coalesce(s.state, r.state) IN ('open', 'fixed', 'provisional') AS is_open, "
			"  CASE WHEN coalesce(s.state, r.state) <> 'written_off' THEN write_off END AS write_off "
			"  FROM (SELECT *, count(*) OVER (PARTITION BY id) AS copies FROM lines) AS lines "
			"  LEFT JOIN listed AS r ON r.reject_id = id LEFT JOIN sources USING (target, source) "
			"  LEFT JOIN others USING (first_reject_id) "
			"  LEFT JOIN successors AS s ON s.first_reject_id = r.first_reject_id AND s.delivered = r.delivered "
			"  LEFT JOIN failures AS f ON f.reject_id = r.reject_id "
			"  LEFT JOIN failures AS g ON g.reject_id = coalesce(s.reject_id, r.reject_id) "
			"  LEFT JOIN LATERAL (%s) AS compared ON true) AS judged "
			"WHERE reject_id IS NULL OR num_nonnulls(name, write_off) > 0 ORDER BY line, name",
			with_lines(), with_rejects(), cells_of_line()),
		PARAMS(scope, options), bytes, length);
	cells = result_require(server_result(NULL));
	execute("RESET enable_nestloop", NO_PARAMS);
	return cells;
}
