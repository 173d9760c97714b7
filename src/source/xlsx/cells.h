/*
 * Writing a sheet's cells as text with tabs and backslash escapes, a line for each row. So the
 * reader of CSV finds a sheet's header, titles and totals too.
 */
#ifndef WINNOW_CELLS_H
#define WINNOW_CELLS_H

#include "source/xlsx/workbook.h"

/* A cell as its XML has it. What it does not say has no data. */
typedef struct Cell
{
	Span reference; /* like B7 */
	Span type;
	Span style;
	Span value;
	bool has_formula;
} Cell;

typedef struct CellWriter
{
	const Sheet *sheet;
	StringInfo out;
	int64 row;   /* the current one, from 1 */
	int column;  /* of its last cell, from 1 */
	int64 lines; /* that have been ended */
	int tabs;    /* on the current line */
} CellWriter;

/* These raise a Fault for what no workbook has. A row's number may be left out. */
extern void cells_begin_row(CellWriter *writer, Span number);
extern void cells_add(CellWriter *writer, const Cell *cell);

#endif
