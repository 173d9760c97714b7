/* Matching a header's names to a source's columns. */
#ifndef WINNOW_CSV_COLUMNS_H
#define WINNOW_CSV_COLUMNS_H

#include "source/csv_sample.h"
#include "source/file_reader.h"

/* In place of a field's column. */
#define NO_COLUMN (-1) /* it has no name, and must have no value */
#define IGNORED_COLUMN (-2)

/*
 * Gives the reader its columns, and returns each field's. It raises a Fault if the names do not
 * fit. The line is the header's, or 0 for names that come from elsewhere.
 */
extern int *csv_match_columns(FileReader *reader, const List *names, int64 line,
                              const RowSample *rows, FileFormat format);

/* The name of a field that has none. */
extern char *positional_name(int field);

#endif
