/* Comparing a corrected sheet with its rejects, in one query. */
#include "cli/compare.h"

/* That of a sheet is known, so a cell such as 'Ann' or \N must not put it in doubt. */
#define CSV_DIALECT "{\"format\": \"csv\", \"quote\": \"\\\"\"}"

/* clang-format off */

#define NAMES_ARE_ALIKE FOLDED("key") " = " FOLDED("name")

/* The sheet's lines, with its own columns taken out. Each has its name, or else one like it. */
static const char *const with_lines =
	"columns AS MATERIALIZED (" COLUMNS "), "
	"sheet AS MATERIALIZED (SELECT * FROM winnow.read_file($3, $2, "
	"  " OWN " || ARRAY(SELECT DISTINCT heading FROM columns))), "
	"keys AS MATERIALIZED (SELECT jsonb_object_keys(record) AS key "
	"  FROM (SELECT record FROM sheet WHERE record IS NOT NULL LIMIT 1) AS first), "
	"own AS MATERIALIZED (SELECT coalesce(jsonb_object_agg(name, key), '{}') AS of, "
	"  array_agg(key) || ARRAY(SELECT key FROM keys WHERE starts_with(key, '" WHY_PREFIX "') "
	"                          AND key NOT IN (SELECT heading FROM columns)) AS keys "
	"  FROM (SELECT DISTINCT ON (name) name, key FROM unnest" OWN " AS name, keys "
	"        WHERE key = name OR " NAMES_ARE_ALIKE " AND '_reject_id' NOT IN (TABLE keys) "
	"        ORDER BY name, key <> name) AS found), "
	"lines AS MATERIALIZED (SELECT line, record - keys AS cells, problem, of ? '_reject_id' AS has_ids, "
	"  substring(record ->> (of ->> '_reject_id') FROM '^ *([0-9]{1,18})([.,]0*)? *$')::bigint AS id, "
	"  substring(record ->> (of ->> '_fixed') FROM '^[{].*[}]$')::jsonb AS fixed, "
	"  nullif(btrim(record ->> (of ->> '_write_off')), '') AS write_off FROM sheet, own)";

/*
 * The rejects that the lines name, and for each of their sources the column that each key means.
 * A key that is another source's heading stands in for no column: it is empty on this one's lines.
 * A reject that has failed again since has a successor, unless that is of a newer delivery.
 */
static const char *const with_rejects =
	"listed AS MATERIALIZED (SELECT reject_id, first_reject_id, target, source, state, "
	"  " EDITED_ROW " AS edited, " UNREAD_CELLS " AS unread, delivered "
	"  FROM winnow.rejects WHERE reject_id = ANY (ARRAY(SELECT id FROM lines)) AND " IN_SCOPE "), "
	"successors AS MATERIALIZED (SELECT DISTINCT ON (first_reject_id) first_reject_id, reject_id, "
	"  state, " EDITED_ROW " AS edited, " UNREAD_CELLS " AS unread, delivered "
	"  FROM winnow.rejects WHERE state <> 'superseded' "
	"  AND first_reject_id = ANY (ARRAY(SELECT first_reject_id FROM listed WHERE state = 'superseded')) "
	"  ORDER BY 1, 2 DESC), "
	"matches AS (SELECT target, source, name, key, "
	"  count(*) OVER (PARTITION BY target, source, key) = 1 AS is_only FROM columns LEFT JOIN keys "
	"  ON key = heading OR heading NOT IN (TABLE keys) AND key NOT IN (SELECT heading FROM columns) "
	"     AND key NOT IN (SELECT unnest(keys) FROM own) AND " NAMES_ARE_ALIKE
	"  WHERE (target, source) IN (SELECT target, source FROM listed)), "
	"sources AS MATERIALIZED (SELECT target, source, bool_and(key IS NOT NULL AND is_only) AS has_all, "
	"  jsonb_object_agg(key, name) FILTER (WHERE key IS NOT NULL AND is_only) AS names "
	"  FROM matches GROUP BY 1, 2)";

/* For the rejects that the lines name: what failed, and which columns other roles have fixed. */
static const char *const with_history =
	"failures AS MATERIALIZED ("
	FAILURES("SELECT reject_id FROM listed UNION SELECT reject_id FROM successors") "), "
	"others AS MATERIALIZED (SELECT first_reject_id, array_agg(column_name) AS fixed_by_others "
	"  FROM winnow.corrections WHERE state = 'standing' AND made_by <> current_user "
	"  AND first_reject_id = ANY (ARRAY(SELECT first_reject_id FROM listed)) GROUP BY 1)";

/*
 * A line's cells that are not both as exported and as the row has them. An extra column holds
 * remarks, unless one is missing, which it may have been meant for.
 */
static char *
cells_of_line(const Sheet *sheet)
{
	const char *is_guarded = sheet->is_text ? "false" : format(
		"left(cell, 1) = '''' AND (%s OR left(exported, 1) <> '''' AND %s) IS TRUE",
		sheet_needs_guard("substr(cell, 2)", "true"), sheet_needs_guard("exported", "true"));

	return format(
		"SELECT name, substr(cell, 1 + is_guarded::integer) AS value, is_guarded, exported, present, "
		"  is_remark, " IS_AMONG("f", "exported") " AS failed, name = ANY (fixed_by_others) AS is_anothers, "
		"  coalesce(s.state, r.state) IN ('open', 'provisional') AND " IS_AMONG("g", "present") " AS fails "
		"FROM (SELECT *, %s AS is_guarded "
		"  FROM (SELECT value AS cell, name, has_all AND NOT names ? key AND NOT r.edited ? key AS is_remark, "
		"    CASE WHEN fixed ? name THEN fixed ELSE coalesce(r.delivered, r.edited) END ->> name AS exported, "
		"    coalesce(s.edited, r.edited) ->> name AS present "
		"    FROM jsonb_each_text(cells), coalesce(names ->> key, key) AS name "
		"    WHERE value IS DISTINCT FROM '" TOO_LONG "' OFFSET 0) AS cell "
		"  WHERE coalesce(cell, '') <> coalesce(exported, '') OR present IS DISTINCT FROM exported "
		"  OFFSET 0) AS cell "
		"WHERE coalesce(substr(cell, 1 + is_guarded::integer), '') <> coalesce(exported, '') "
		"  OR present IS DISTINCT FROM exported OFFSET 0",
		is_guarded);
}

static char *
comparison(const Sheet *sheet)
{
	return format(
		"WITH %s, %s, %s SELECT * FROM (SELECT line, problem, has_ids, id, target, copies, "
		"  coalesce(s.reject_id, r.reject_id) AS reject_id, compared.*, "
		"  CASE WHEN s.reject_id IS NULL THEN r.unread ELSE s.unread END AS unread, "
		"  coalesce(s.state, r.state) IN ('open', 'fixed', 'provisional') AS is_open, "
		"  CASE WHEN coalesce(s.state, r.state) <> 'written_off' THEN write_off END AS write_off "
		"  FROM (SELECT *, count(*) OVER (PARTITION BY id) AS copies FROM lines) AS lines "
		"  LEFT JOIN listed AS r ON r.reject_id = id LEFT JOIN sources USING (target, source) "
		"  LEFT JOIN others USING (first_reject_id) "
		"  LEFT JOIN successors AS s ON s.first_reject_id = r.first_reject_id "
		"    AND s.delivered IS NOT DISTINCT FROM r.delivered "
		"  LEFT JOIN failures AS f ON f.reject_id = r.reject_id "
		"  LEFT JOIN failures AS g ON g.reject_id = coalesce(s.reject_id, r.reject_id) "
		"  LEFT JOIN LATERAL (%s) AS compared ON true) AS judged "
		"WHERE reject_id IS NULL OR num_nonnulls(name, write_off) > 0 ORDER BY line, name",
		with_lines, with_rejects, with_history, cells_of_line(sheet));
}

/* clang-format on */

PGresult *
sheet_query(const Sheet *sheet, const char *sql, Params params)
{
	PGresult *result;

	execute("SAVEPOINT reading", NO_PARAMS);
	server_send(sql, params, sheet->bytes, sheet->length);
	result = server_result(NULL);
	if (sheet->name != NULL && result_has_state(result, "WN010") &&
	    strstr(result_message(result), "is empty") != NULL)
	{
		execute("ROLLBACK TO reading", NO_PARAMS);
		return PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);
	}
	if (result_failed(result) && sheet->name != NULL)
		fail(EXIT_FAILED, format("sheet \"%s\": %s", sheet->name, result_message(result)),
		     "Nothing was changed.");
	result_require(result);
	execute("RELEASE reading", NO_PARAMS);
	return result;
}

char *
sheet_place(const Sheet *sheet, const char *line)
{
	return sheet->name ? format("row %s of sheet \"%s\"", line, sheet->name)
	                   : format("line %s", line);
}

PGresult *
sheet_compare(const Sheet *sheet, const char *scope)
{
	const char *options = sheet->name ? sheet->options
	                                  : query_value("SELECT $1::jsonb || $2::jsonb",
	                                                PARAMS(CSV_DIALECT, sheet->options));
	PGresult *cells;

	execute("SET LOCAL jit = off", NO_PARAMS);
	execute("SET LOCAL enable_nestloop = off", NO_PARAMS);
	cells = sheet_query(sheet, comparison(sheet), PARAMS(scope, options));
	execute("RESET enable_nestloop", NO_PARAMS);
	return cells;
}
