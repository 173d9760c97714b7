/* A query's rows as an HTML table; see html.h. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"

#include "pg/relation.h"
#include "report/html.h"

/* A table of more rows than the first shows the second, and folds the rest. */
#define ROWS_UNFOLDED 24
#define ROWS_ABOVE_FOLD 12
#define ROWS_AT_MOST 600

typedef struct Table
{
	StringInfo out;
	const SqlResult *rows;
	List *columns; /* those that have a value, but for the special _names */
	int ncells;
} Table;

/* A column's value as text; NULL also if there is no such column. */
static char *
optional_text(const SqlResult *rows, int row, const char *column)
{
	return desc_find(rows->desc, column) >= 0 ? sql_text(rows, row, column) : NULL;
}

/* Does a column add to the cell before it? */
static bool
is_addition(const char *name)
{
	return strchr("+!%", name[0]) != NULL;
}

/* Does a column hold figures, which line up on the right? */
static bool
is_figure(const Table *table, int column)
{
	Oid type = TupleDescAttr(table->rows->desc, column)->atttypid;

	return type == INT8OID || type == NUMERICOID || type == INTERVALOID;
}

/* Chooses the columns to show. A cell stays if it, or anything that adds to it, has a value. */
static void
choose_columns(Table *table)
{
	const SqlResult *rows = table->rows;
	bool is_needed = false;

	for (int column = rows->desc->natts - 1; column >= 0; column--)
	{
		const char *name = desc_name(rows->desc, column);

		for (int row = 0; row < rows->nrows && !is_needed; row++)
			is_needed = !sql_is_null(rows, row, name);
		if (is_needed && name[0] != '_')
		{
			table->columns = lcons_int(column, table->columns);
			table->ncells += !is_addition(name);
		}
		is_needed = is_needed && is_addition(name);
	}
}

/* One of an array's texts as HTML, with a word for NULL. */
static const char *
element_html(const Datum *texts, const bool *nulls, int n)
{
	return nulls[n] ? "<em>none</em>" : html_text(TextDatumGetCString(texts[n]));
}

/* Writes an array: as remarks, or as a row's values. */
static void
write_array(StringInfo out, Datum array, bool is_row)
{
	Datum *texts;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &texts, &nulls,
	                  &count);
	for (int i = 0; i < count && !is_row; i++)
		appendStringInfo(out, "<small>%s</small>", element_html(texts, nulls, i));
	for (int i = 0; i + 3 < count && is_row; i += 4)
	{
		appendStringInfo(out, "<span class=\"field\"><i>%s</i> ", element_html(texts, nulls, i));
		if (nulls[i + 3])
			appendStringInfo(out, "%s</span> ", element_html(texts, nulls, i + 1));
		else
			appendStringInfo(out, "<del>%s</del> &rarr; <ins>%s</ins></span> ",
			                 element_html(texts, nulls, i + 1), element_html(texts, nulls, i + 2));
	}
}

/* Writes a value as its column's name and type ask. */
static void
write_value(const Table *table, int row, int column)
{
	const char *name = desc_name(table->rows->desc, column);
	Oid type = TupleDescAttr(table->rows->desc, column)->atttypid;
	StringInfo out = table->out;
	bool isnull;
	Datum value = sql_datum(table->rows, row, name, &isnull);

	if (isnull)
		return;
	if (type == TEXTARRAYOID)
		write_array(out, value, name[0] == '=');
	else if (type == FLOAT8OID)
		appendStringInfo(out, "<span class=\"meter\"><span style=\"width:%.2f%%\"></span></span>",
		                 100 * DatumGetFloat8(value));
	else if (type == INTERVALOID)
		appendStringInfoString(out, html_duration(sql_seconds(table->rows, row, name)));
	else if (is_figure(table, column))
		appendStringInfoString(out, html_number(sql_text(table->rows, row, name)));
	else if (is_addition(name))
		appendStringInfo(out, name[0] == '!' ? " <mark>%s</mark>" : "<small>%s</small>",
		                 html_text(sql_text(table->rows, row, name)));
	else
		appendStringInfoString(out, html_text(sql_text(table->rows, row, name)));
}

/* A column's heading. */
static char *
heading(const Table *table, int column)
{
	const char *name = desc_name(table->rows->desc, column);

	return html_text(name + (name[0] == '='));
}

/* Writes a row. Each cell carries its heading, to show beside it on a narrow screen. */
static void
write_row(const Table *table, int row)
{
	ListCell *cell;

	appendStringInfo(table->out, "<tr class=\"%s\">",
	                 html_text(optional_text(table->rows, row, "_tone")));
	foreach (cell, table->columns)
	{
		int column = lfirst_int(cell);

		if (!is_addition(desc_name(table->rows->desc, column)))
			appendStringInfo(table->out, "%s<td%s data-label=\"%s\">",
			                 foreach_current_index(cell) > 0 ? "</td>" : "",
			                 is_figure(table, column) ? " class=\"n\"" : "",
			                 heading(table, column));
		write_value(table, row, column);
	}
	appendStringInfoString(table->out, "</td></tr>\n");
}

/* Does a row begin a group? */
static bool
begins_group(const SqlResult *rows, int row)
{
	const char *group = optional_text(rows, row, "_group");
	const char *before = row > 0 ? optional_text(rows, row - 1, "_group") : NULL;

	return group != NULL && (before == NULL || strcmp(group, before) != 0);
}

/* Writes some of the rows as a table. */
static void
write_rows(const Table *table, int first, int end)
{
	StringInfo out = table->out;
	ListCell *cell;

	appendStringInfoString(out, "<table><thead><tr>");
	foreach (cell, table->columns)
		if (!is_addition(desc_name(table->rows->desc, lfirst_int(cell))))
			appendStringInfo(out, "<th%s>%s</th>",
			                 is_figure(table, lfirst_int(cell)) ? " class=\"n\"" : "",
			                 heading(table, lfirst_int(cell)));
	appendStringInfoString(out, "</tr></thead><tbody>\n");
	for (int row = first; row < end; row++)
	{
		const char *group = optional_text(table->rows, row, "_group");

		if (group != NULL && (row == first || begins_group(table->rows, row)))
			appendStringInfo(out,
			                 "<tr class=\"group\"><th colspan=\"%d\">%s<small>%s</small></th></tr>",
			                 table->ncells, html_text(group),
			                 html_text(optional_text(table->rows, row, "_about")));
		write_row(table, row);
	}
	appendStringInfoString(out, "</tbody></table>\n");
}

/* The first row to fold away: the start of a group, if one is near. */
static int
find_fold(const SqlResult *rows)
{
	if (rows->nrows <= ROWS_UNFOLDED)
		return rows->nrows;
	for (int row = ROWS_ABOVE_FOLD; row <= ROWS_UNFOLDED; row++)
		if (begins_group(rows, row))
			return row;
	return ROWS_ABOVE_FOLD;
}

/* Writes a table. */
void
html_table(StringInfo out, const SqlResult *rows, const char *view)
{
	Table table = {out, rows, NIL, 0};
	int fold = find_fold(rows);
	int end = Min(rows->nrows, ROWS_AT_MOST);

	choose_columns(&table);
	write_rows(&table, 0, fold);
	if (fold == rows->nrows)
		return;
	appendStringInfo(out, "<details><summary>%s</summary>",
	                 html_counted(end - fold, "more line", "more lines"));
	write_rows(&table, fold, end);
	appendStringInfoString(out, "</details>\n");
	if (end < rows->nrows)
		appendStringInfo(out, "<p class=\"aside\">There are more in <code>%s</code>.</p>\n", view);
}
