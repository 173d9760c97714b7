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

/* For a window that is at the first row and stays there. The rows have at least so many fields. */
extern TotalLine csv_find_total(CsvScanner *scanner, const Window *window, int width);

#endif
