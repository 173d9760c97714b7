/* Writing a workbook in which every cell is text, so that nothing is respelled or run. */
#ifndef WINNOW_CLI_BOOK_H
#define WINNOW_CLI_BOOK_H

#include "cli/server.h"

#define BOOK_MAX_ROWS 1048575 /* below the header */

typedef enum Style
{
	STYLE_VALUE,
	STYLE_FAILED,
	STYLE_REASON,
	STYLE_NOTE,  /* what only informs */
	STYLE_INPUT, /* an empty cell that asks for an answer */
	STYLE_HEADING,
	STYLES
} Style;

typedef struct Book Book;

/* Nothing is written to the path until book_close. These end the program on an error. */
extern Book *book_open(const char *path);
extern void book_close(Book *book);

/* Starts a sheet, under this name or one like it. Its cells follow row by row, the header first. */
extern void book_add_sheet(Book *book, const char *name);

/* Adds a column to the header, and returns its place. A hidden one is for the program alone. */
extern int book_add_column(Book *book, const char *heading, Style style, bool is_hidden);

/* Rows count from 1. The text may be NULL. */
extern void book_write(Book *book, int row, int column, const char *text, Style style);

/* Offers the values in a result's first column as a list to pick from, down to some row. */
extern void book_offer(Book *book, int column, int rows, const PGresult *choices);

#endif
