/*
 * The workbook of rejects: a sheet for each source, with each reason beside the cell that failed.
 */
#include "cli/book.h"
#include "cli/map_sheet.h"
#include "cli/rejects_book.h"
#include "cli/sheet.h"

/* Where the columns of a source's sheet are. */
typedef struct Layout
{
	int *values;  /* for each of the source's columns, counted from 1 */
	int *reasons; /* the same; 0 where no cell of that column failed */
	int own[6];   /* as own_columns has them */
} Layout;

/* The sheet's own columns. Their cells have the places 0, -1 and so on. */
static const struct
{
	const char *heading;
	Style style;
	bool is_first;
	bool is_hidden;
} own_columns[] = {
	{"_reject_id", STYLE_NOTE, true, false},   {"_reasons", STYLE_REASON, true, false},
	{"_raw", STYLE_NOTE, true, false},         {"_file", STYLE_NOTE, false, false},
	{"_row_number", STYLE_NOTE, false, false}, {"_fixed", STYLE_NOTE, false, true}};

/* clang-format off */

/*
 * The rejects of the source $1, its columns, and the cells that their errors blame. An error blames
 * the column that it names, or that fills the field that it names; or else any that has its value.
 */
#define WITH_BLAME \
	"WITH r AS MATERIALIZED (" SHOWN_REJECTS "), c AS MATERIALIZED (" SHOWN_COLUMNS "), " \
	"paths AS MATERIALIZED (SELECT name, place, " FOLDED("name") " AS path FROM c " \
	"  UNION SELECT name, place, " FOLDED("field") " FROM c JOIN winnow.mappings " \
	"  ON scope = $1 AND expression = quote_ident(name)), " \
	"f AS MATERIALIZED (SELECT row_number() OVER () AS n, reject_id, path, value, message " \
	"  FROM winnow.findings WHERE severity = 'error' AND reject_id = ANY (ARRAY(SELECT reject_id FROM r))), " \
	"named AS MATERIALIZED (SELECT DISTINCT n, name, place FROM f, string_to_table(path, ',') AS part, paths " \
	"  WHERE paths.path = " FOLDED("split_part(part, '$', 1)") "), " \
	"blame AS MATERIALIZED (SELECT n, name, place FROM named UNION ALL " \
	"  SELECT n, name, place FROM f JOIN r USING (reject_id), jsonb_each_text(cells) AS cell, c " \
	"  WHERE key = name AND (btrim(cell.value) = nullif(btrim(f.value), '') " \
	"    OR strpos(message, ': the cell for \"' || name || '\" has ') > 0) " \
	"  AND NOT EXISTS (SELECT FROM named WHERE named.n = f.n)) "

static const char *const columns_query =
	WITH_BLAME "SELECT name, heading, place IN (SELECT place FROM blame) AS has_failed, "
	"  '" WHY_PREFIX "' || CASE WHEN octet_length(name) < 56 THEN name ELSE place::text END AS why, "
	"  EXISTS (SELECT FROM r WHERE raw IS NOT NULL) AS has_raw, "
	"  EXISTS (SELECT FROM r WHERE file IS NOT NULL) AS has_file FROM c ORDER BY place";

/* _reasons names the columns that failed, and has in full the errors that blame none. */
static const char *const cells_query =
	WITH_BLAME ", said AS (SELECT reject_id, "
	"  concat_ws('; ', 'see ' || string_agg(DISTINCT name, ', '), "
	"    string_agg(message, '; ' ORDER BY n) FILTER (WHERE name IS NULL)) AS reasons "
	"  FROM f LEFT JOIN blame USING (n) GROUP BY 1), "
	"beside AS (SELECT reject_id, place, string_agg(message, E'\\n' ORDER BY n) AS why "
	"  FROM f JOIN blame USING (n) GROUP BY 1, 2), "
	"cells AS (SELECT reject_id, place, value FROM r, jsonb_each_text(cells), c "
	"  WHERE key = name AND value IS NOT NULL "
	"  UNION ALL SELECT reject_id, 1 - n, value FROM r LEFT JOIN said USING (reject_id), "
	"  unnest(ARRAY[reject_id::text, said.reasons, raw, file, row_number, fixed]) "
	"  WITH ORDINALITY AS own (value, n) WHERE value IS NOT NULL) "
	"SELECT reject_id, place, value, why FROM cells FULL JOIN beside USING (reject_id, place) "
	"JOIN r USING (reject_id) " CAUSES_FIRST;

/*
 * What the field that copies the column $2 of the source $1 may hold: the labels of its enum, the
 * values of its enum check, or those of a constraint like CHECK (size IN ('S', 'M')).
 */
static const char *const choices_query =
	"WITH fed AS (SELECT m.target, field, attrelid, attnum, coalesce(nullif(typbasetype, 0), atttypid) AS type "
	"  FROM winnow.mappings AS m JOIN winnow.targets AS t ON t.name = m.target "
	"  JOIN pg_attribute ON (attrelid, attname) = (relation, field) JOIN pg_type ON pg_type.oid = atttypid "
	"  WHERE m.scope = $1 AND action = 'copy' AND expression = quote_ident($2)), "
	"offered AS (SELECT 1 AS rank, choice, n FROM fed JOIN winnow.checks AS c ON (c.target, path) = (fed.target, field), "
	"  jsonb_array_elements_text(CASE kind WHEN 'enum' THEN c.value::jsonb END) WITH ORDINALITY AS e (choice, n) "
	"  WHERE c.filter IS NULL "
	"  UNION ALL SELECT 2, replace(m[1], '''''', ''''), n FROM fed "
	"  JOIN pg_constraint AS k ON (conrelid, conkey, contype) = (attrelid, ARRAY[attnum], 'c'), "
	"  regexp_matches(substring(pg_get_constraintdef(k.oid) FROM '^CHECK [(][(][^ ]+ = ANY [(]+ARRAY[[](.*)[]]'), "
	"    '''((?:[^'']|'''')*)''', 'g') WITH ORDINALITY AS e (m, n) "
	"  UNION ALL SELECT 3, enumlabel, enumsortorder FROM fed JOIN pg_enum ON enumtypid = type) "
	"SELECT choice FROM offered WHERE rank = (SELECT min(rank) FROM offered) GROUP BY 1 ORDER BY min(n)";

/* clang-format on */

static void
add_own_columns(Book *book, Layout *layout, const PGresult *columns, bool are_first)
{
	for (size_t i = 0; i < lengthof(own_columns); i++)
	{
		const char *heading = own_columns[i].heading;
		int used = PQfnumber(columns, format("has%s", heading));
		bool is_empty = used >= 0 && PQntuples(columns) > 0 && *PQgetvalue(columns, 0, used) == 'f';

		if (own_columns[i].is_first == are_first && !is_empty)
			layout->own[i] =
				book_add_column(book, heading, own_columns[i].style, own_columns[i].is_hidden);
	}
}

/* Writes the header. Returns the place of the column for write-offs. */
static int
write_header(Book *book, Layout *layout, const char *source, const char *run_id, int rows)
{
	const PGresult *columns = query(columns_query, PARAMS(source, run_id));
	int write_off;

	layout->values = allocate(sizeof(int) * (PQntuples(columns) + 1));
	layout->reasons = allocate(sizeof(int) * (PQntuples(columns) + 1));
	add_own_columns(book, layout, columns, true);
	for (int i = 0; i < PQntuples(columns); i++)
	{
		layout->values[i + 1] =
			book_add_column(book, result_text(columns, i, "heading"), STYLE_VALUE, false);
		if (!result_is_true(columns, i, "has_failed"))
			continue;
		layout->reasons[i + 1] =
			book_add_column(book, result_text(columns, i, "why"), STYLE_REASON, false);
		book_offer(book, layout->values[i + 1], rows,
		           query(choices_query, PARAMS(source, result_text(columns, i, "name"))));
	}
	write_off = book_add_column(book, "_write_off", STYLE_INPUT, false);
	add_own_columns(book, layout, columns, false);
	return write_off;
}

static void
write_cell(Book *book, const Layout *layout, int row, const PGresult *cells, int i)
{
	int place = (int) result_number(cells, i, "place");
	const char *value = result_text(cells, i, "value");
	const char *why = result_text(cells, i, "why");

	if (place <= 0)
		book_write(book, row, layout->own[-place], value, own_columns[-place].style);
	else
		book_write(book, row, layout->values[place], value, why ? STYLE_FAILED : STYLE_VALUE);
	if (why != NULL)
		book_write(book, row, layout->reasons[place], why, STYLE_REASON);
}

static void
write_source(Book *book, const char *source, const char *run_id, int rows)
{
	Layout layout = {0};
	long long reject_id = 0;
	PGresult *cells;
	int write_off;
	int row = 0;

	book_add_sheet(book, source);
	write_off = write_header(book, &layout, source, run_id, rows);
	execute(format("DECLARE cells NO SCROLL CURSOR FOR %s", cells_query), PARAMS(source, run_id));
	for (; PQntuples(cells = query("FETCH 10000 FROM cells", NO_PARAMS)) > 0; PQclear(cells))
		for (int i = 0; i < PQntuples(cells); i++)
		{
			if (result_number(cells, i, "reject_id") != reject_id)
				book_write(book, ++row, write_off, NULL, STYLE_INPUT);
			reject_id = result_number(cells, i, "reject_id");
			write_cell(book, &layout, row, cells, i);
		}
	execute("CLOSE cells", NO_PARAMS);
}

/* Sources come in the order of their first rejects. An area loads parents before their children. */
long long
rejects_book_write(const char *path, const char *scope, const char *run_id)
{
	const PGresult *sources =
		query("SELECT target || '.' || source AS source, count(*) AS rows FROM (" OPEN_REJECTS
	          ") AS r GROUP BY 1 ORDER BY min(first_reject_id)",
	          PARAMS(scope, run_id));
	Book *book = book_open(path);
	long long total = 0;

	execute("SET LOCAL enable_nestloop = off", NO_PARAMS);
	for (int i = 0; i < PQntuples(sources); i++)
	{
		const char *source = result_text(sources, i, "source");
		long long rows = result_number(sources, i, "rows");

		if (rows > BOOK_MAX_ROWS)
			fail(EXIT_FAILED,
			     format("source %s has %lld rejects, but a sheet holds %d", source, rows,
			            BOOK_MAX_ROWS),
			     "Write them as CSV, or keep to one run with --run.");
		write_source(book, source, run_id, (int) rows);
		total += rows;
	}
	if (total == 0)
	{
		book_add_sheet(book, "No rejects");
		book_add_column(book, "_reject_id", STYLE_NOTE, false);
	}
	map_sheet_write(book, scope);
	book_close(book);
	return total;
}
