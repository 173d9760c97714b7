/* Finding the line of totals below a CSV file's rows. */
#ifndef WINNOW_CSV_TOTAL_H
#define WINNOW_CSV_TOTAL_H

#include "intake/csv_scan.h"

typedef struct TotalLine
{
	int64 line;   /* 0 if there is none */
	bool is_sure; /* if not, it may as well be a row */
	char *shown;
} TotalLine;

/* Is the first field that the record just scanned fills a word for a total? */
extern bool csv_has_total_label(const CsvScanner *scanner);

/*
 * Reads the file anew, from the offset of its first row to the end of a window that holds its last.
 * The rows have at least so many fields.
 */
extern TotalLine csv_find_total(CsvScanner *scanner, const Window *window, int width,
                                int64 first_row);

#endif
