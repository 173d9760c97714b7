/* Finding a CSV file's delimiter and header. */
#ifndef WINNOW_CSV_LAYOUT_H
#define WINNOW_CSV_LAYOUT_H

#include "intake/csv_scan.h"
#include "intake/file.h"

/*
 * Looks at the file's first rows, consuming only a sep= line. Sets the header's offset, which is -1
 * for none.
 */
extern CsvScanner *csv_find_layout(const FileRequest *request, Window *window, int *header);

/*
 * How many empty fields the rows at the window's start all have past a width, as where each ends in
 * a separator and the header does not.
 */
extern int csv_spare_fields(CsvScanner *scanner, Window *window, int width);

/* A field of the record just decoded, as a column's name. */
extern char *csv_field_name(const CsvScanner *scanner, int field);

#endif
