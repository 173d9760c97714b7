/* Signs that a file is in another dialect than it is read in. Each names the option to set. */
#ifndef WINNOW_CSV_DOUBT_H
#define WINNOW_CSV_DOUBT_H

#include "source/csv_scan.h"

/* Raises a Fault if the first records point to another delimiter or quote. It consumes nothing. */
extern void csv_doubt_dialect(CsvScanner *scanner, Window *window, const ReadOptions *options);

/* Has a quoted field of the record just scanned taken in lines that are whole rows of a width? */
extern bool csv_swallows_rows(const CsvScanner *scanner, int width);

/* What is wrong with the quotes of the record just scanned. */
extern const char *csv_describe_flaw(const CsvScanner *scanner, const ReadOptions *options);

/* Raises the Fault of a file that has backslash escapes, as a line shows by what it does. */
extern void csv_refuse_escapes(int64 line, const char *what);

#endif
