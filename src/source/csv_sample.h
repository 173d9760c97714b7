/* What the first rows below a header have in common. */
#ifndef WINNOW_CSV_SAMPLE_H
#define WINNOW_CSV_SAMPLE_H

#include "source/csv_scan.h"

typedef struct RowSample
{
	int rows;
	int *filled; /* for each of the header's fields, the rows that have a value there */

	/*
	 * How many fields the rows have. It is not the header's number where only the rows, or only the
	 * header, end in a separator.
	 */
	int width;
	bool quotes_all;     /* no value is without quotes */
	bool has_lone_first; /* a row fills nothing but its first field */
} RowSample;

/* For a window that is at the first row, and stays there. */
extern RowSample csv_sample(CsvScanner *scanner, Window *window, int width, int named_width);

extern bool csv_quotes_all(const CsvScanner *scanner);

#endif
