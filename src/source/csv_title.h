/* Telling a title above a CSV file's header from a row that has strayed there. */
#ifndef WINNOW_CSV_TITLE_H
#define WINNOW_CSV_TITLE_H

#include "source/csv_scan.h"

typedef struct TitleTest TitleTest;

/* Learns what the rows look like below the header, which is so far into the window. */
extern TitleTest *title_test_create(CsvScanner *scanner, Window *window, int header);

/* Is the record just scanned like those? Give it each line above the header in turn. */
extern bool looks_like_row(TitleTest *test, const CsvScanner *scanner, bool is_last);

#endif
