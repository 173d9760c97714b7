/* A file's header, and which column each field is for. */
#ifndef WINNOW_CSV_HEADER_H
#define WINNOW_CSV_HEADER_H

#include "source/csv_columns.h"
#include "source/csv_layout.h"

typedef struct Header
{
	int64 line;      /* 0 if the file has none */
	List *names;     /* as written, blank ones too */
	int width;       /* its number of fields */
	int named_width; /* up to the last that has a column or a name */
	int *column_of;  /* each field's */
	RowSample rows;
	bool starts_name[256];
} Header;

/* Whether a record is the header again. */
typedef enum Repeat
{
	REPEAT_NONE,
	REPEAT_BUT_CASE, /* which may be a row, as key,Value is in a list of labels */
	REPEAT_SURE
} Repeat;

/* Moves the reader's window to the first row, and gives the reader its columns. */
extern Header *csv_read_header(FileReader *reader, const CsvLayout *layout);

/* Is the record just decoded the header again, as in files that were joined? */
extern Repeat csv_repeats_header(const Header *header, const CsvScanner *scanner, int64 line);

#endif
