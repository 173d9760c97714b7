/* Telling a line of totals or subtotals from a row. */
#ifndef WINNOW_CSV_TOTAL_H
#define WINNOW_CSV_TOTAL_H

#include "source/csv_scan.h"

typedef enum TotalVerdict
{
	TOTAL_NONE,
	TOTAL_PERHAPS, /* it may as well be a row */
	TOTAL_SURE
} TotalVerdict;

typedef struct TotalTest TotalTest;

/* For rows of at least so many fields, from the one that the window is at. */
extern TotalTest *total_test_create(const Window *window, int width);

/* Checks the record that has just been scanned and consumed. It is the last if no row follows. */
extern TotalVerdict total_test(TotalTest *test, const CsvScanner *scanner, bool is_last);

/*
 * Does the record just scanned fill more than one field with more than a zero, and has it no label?
 */
extern bool csv_is_surely_row(const CsvScanner *scanner);

#endif
