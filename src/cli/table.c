/* Printing a query's rows. */
#include "cli/table.h"

#define BIGINT_OID 20

int
text_width(const char *text)
{
	int encoding = pg_char_to_encoding("UTF8");
	int width = 0;

	for (; *text != '\0'; text += PQmblenBounded(text, encoding))
		width += PQdsplen(text, encoding);
	return width;
}

/* A value, or for row -1 its column's name. */
static char *
cell_of(const PGresult *rows, int row, int column)
{
	return printable(row < 0 ? PQfname(rows, column) : PQgetvalue(rows, row, column));
}

/* Prints rows, with numbers to the right. */
void
table_print(const PGresult *rows)
{
	int columns = PQnfields(rows);
	int *widths = allocate(sizeof(int) * columns);

	for (int row = -1; row < PQntuples(rows); row++)
		for (int column = 0; column < columns; column++)
		{
			char *cell = cell_of(rows, row, column);

			widths[column] = larger(widths[column], text_width(cell));
			free(cell);
		}
	for (int row = -1; row < PQntuples(rows); row++)
		for (int column = 0; column < columns; column++)
		{
			char *cell = cell_of(rows, row, column);
			int padding = widths[column] - text_width(cell);
			bool is_last = column == columns - 1;

			if (PQftype(rows, column) == BIGINT_OID)
				printf("%*s%s%s", padding, "", cell, is_last ? "\n" : "  ");
			else
				printf("%s%*s", cell, is_last ? 0 : padding + 2, is_last ? "\n" : "");
			free(cell);
		}
	free(widths);
}

/* Prints rows without holding them. */
void
table_stream(const char *sql, Params params, const char *between, const char *after)
{
	PGresult *row;

	server_send(sql, params, NULL, 0);
	PQsetSingleRowMode(server_connection());
	for (bool is_first = true; (row = server_next_result(NULL)) != NULL; is_first = false)
	{
		char *text = as_utf8(PQntuples(result_require(row)) > 0 ? PQgetvalue(row, 0, 0) : NULL);

		if (text != NULL)
			printf("%s%s%s", is_first ? "" : between, text, after);
		free(text);
		PQclear(row);
		interrupt_check();
	}
}

/* Rows as JSON. */
char *
table_json(const char *sql, Params params)
{
	return as_utf8(query_value(
		format("SELECT coalesce(json_agg(listed), '[]') FROM (%s) AS listed", sql), params));
}
