/* Finding the line of totals below a CSV file's rows. */
#ifndef WINNOW_CSV_TOTAL_H
#define WINNOW_CSV_TOTAL_H

#include "intake/csv_scan.h"

/*
 * The number of that line, or 0, for a window that is at the first row and stays there. The rows
 * have at least so many fields.
 */
extern int64 csv_find_total(CsvScanner *scanner, const Window *window, int width, char **shown);

#endif
