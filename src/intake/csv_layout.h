/* Finding a CSV file's delimiter and header. */
#ifndef WINNOW_CSV_LAYOUT_H
#define WINNOW_CSV_LAYOUT_H

#include "intake/csv_scan.h"
#include "intake/file.h"

/*
 * Looks at the file's first rows, consuming none. Sets the header's offset, which is -1 for none.
 */
extern CsvScanner *csv_find_layout(const FileRequest *request, Window *window, int *header);

/* A field of the record just decoded, as a column's name. */
extern char *csv_field_name(const CsvScanner *scanner, int field);

#endif
