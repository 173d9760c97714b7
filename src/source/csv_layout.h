/* Finding a file's delimiter and header. */
#ifndef WINNOW_CSV_LAYOUT_H
#define WINNOW_CSV_LAYOUT_H

#include "source/csv_scan.h"
#include "source/file_reader.h"

typedef struct CsvLayout
{
	CsvScanner *scanner;
	int header;  /* its offset, or with no header that of the first row; -1 for an empty file */
	int names;   /* how many it has */
	int matches; /* and how many of those were expected */
} CsvLayout;

/* Looks at the file's first rows, consuming only a sep= line. */
extern CsvLayout csv_find_layout(const FileRequest *request, Window *window, FileFormat format);

#endif
