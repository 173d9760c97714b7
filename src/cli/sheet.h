/* What the sheets of rejects have in common, as CSV or in a workbook. The server does the work. */
#ifndef WINNOW_CLI_SHEET_H
#define WINNOW_CLI_SHEET_H

#include "cli/scope.h"

/* clang-format off */

/* The rejects that someone can still correct: of the scope $1 and the run $2, unless null. */
#define OPEN_REJECTS \
	"SELECT * FROM winnow.rejects WHERE state IN ('open', 'fixed', 'provisional') AND " IN_SCOPE \
	" AND ($2::bigint IS NULL OR run_id = $2)"

/* The values of a workbook's row that has an error cell. It counts as malformed until it is fixed. */
#define UNREAD_CELLS \
	"CASE WHEN original ? '_line' AND reasons ~ '^line [0-9]+: the cell for ' " \
	"THEN winnow.try_cast(original ->> '_raw', NULL::jsonb) END"

/* The row that a fix edits. One that a rule added was never read. */
#define EDITED_ROW "coalesce(" UNREAD_CELLS ", original, transformed)"

/* Where a child's reject came from, given its row of winnow.reject_parents, p. */
#define PARENT_ROW "'from row ' || p.row_number || coalesce(' of ' || p.parent, '')"

/*
 * Those rejects as a sheet shows them. The column "fixed" has the cells that are not as delivered,
 * so that later fixes can be told from them. A row that was made from another is shown by that one.
 */
#define SHOWN_REJECTS \
	"SELECT reject_id, caused_by, r.target, r.source, b.name AS file, reasons, " EDITED_ROW " AS cells, " \
	"  CASE WHEN original IS NULL THEN concat('added by a rule', ' from row ' || p.row_number) " \
	"    ELSE coalesce(" PARENT_ROW ", r.row_number::text) END AS row_number, " \
	"  CASE WHEN original IS NULL THEN transformed::text " \
	"    WHEN original ? '_line' THEN (" UNREAD_CELLS ")::text WHEN original <> delivered THEN (" \
	"    SELECT jsonb_object_agg(key, value)::text FROM jsonb_each(original) " \
	"    WHERE value IS DISTINCT FROM delivered -> key) END AS fixed, " \
	"  CASE WHEN original ? '_line' AND " UNREAD_CELLS " IS NULL THEN original ->> '_raw' END AS raw " \
	"FROM (" OPEN_REJECTS ") AS r LEFT JOIN winnow.reject_parents AS p USING (reject_id) " \
	"LEFT JOIN winnow.batches AS b ON b.batch_id = coalesce(r.batch_id, p.batch_id)"

/* The rejects that only wait for another row come after those that are at fault themselves. */
#define CAUSES_FIRST "ORDER BY caused_by IS NOT NULL, reject_id"

/* A sheet's own columns. In CSV, the row's come between the two groups. */
#define OWN_BEFORE "ARRAY['_reject_id', '_source', '_file', '_row_number', '_fixed', '_reasons']"
#define OWN_AFTER "ARRAY['_raw', '_write_off']"
#define OWN "(" OWN_BEFORE " || " OWN_AFTER ")"

/* A column that is named like the sheet's own gets a longer heading. */
#define HEADING(name) name " || CASE WHEN " name " = ANY " OWN " THEN '_' ELSE '' END"

/* Each column of each source. */
#define COLUMNS \
	"SELECT target, s.name AS source, attname::text AS name, " \
	"  ARRAY[attrelid::bigint, attnum] AS place, " HEADING("attname") " AS heading " \
	"FROM winnow.sources AS s JOIN pg_attribute ON attrelid = stage " \
	"WHERE attnum > 0 AND NOT attisdropped AND attname <> '_row'"

/* The columns of the open rejects, in order: their sources', then the fields of added rows. */
#define SHOWN_COLUMNS \
	"SELECT name, heading, row_number() OVER (ORDER BY min(place), name) AS place FROM (" \
	"  SELECT name, heading, place FROM (" COLUMNS ") AS c " \
	"  WHERE (target, source) IN (SELECT target, source FROM (" OPEN_REJECTS ") AS r) " \
	"  UNION SELECT key, " HEADING("key") ", NULL FROM (" OPEN_REJECTS ") AS r, " \
	"  jsonb_object_keys(transformed) AS key WHERE original IS NULL AND key <> '_row') AS c GROUP BY 1, 2"

/* A name without case, spaces and punctuation. */
#define FOLDED(name) "lower(regexp_replace(" name ", '[[:space:][:punct:]]', '', 'g'))"

/* The columns and values that have errors, for each of the rejects that a query gives. */
#define FAILURES(ids) \
	"SELECT reject_id, array_agg(" FOLDED("part") ") AS paths, array_agg(btrim(value)) AS texts " \
	"FROM winnow.findings LEFT JOIN string_to_table(path, ',') AS part ON true " \
	"WHERE severity = 'error' AND reject_id = ANY (ARRAY(" ids ")) GROUP BY 1"

/* Is the cell with this value, of the column "name", among some failures? */
#define IS_AMONG(failures, value) \
	"(btrim(" value ") = ANY (" failures ".texts) OR " FOLDED("name") " = ANY (" failures ".paths))"

/* clang-format on */

/*
 * In a workbook: how the heading of a column of reasons starts, and what stands for a long value.
 */
#define WHY_PREFIX "_why "
#define TOO_LONG "(too long for a cell)"

/* The hidden sheet of lists to pick from. A workbook that has it was written with text cells. */
#define LISTS_SHEET "_lists"

/* SQL: does CSV have some text after an apostrophe, given whether its spelling has to be kept? */
extern char *sheet_needs_guard(const char *text, const char *is_kept);

/* Prints the open rejects as CSV. Call it inside a transaction. */
extern void sheet_print(const char *scope, const char *run_id);

#endif
