/* What stands below a file's rows: a footer, or notes. */
#ifndef WINNOW_CSV_FOOTER_H
#define WINNOW_CSV_FOOTER_H

#include "source/csv_header.h"

/* A reader keeps so much text in hand, so that it sees the end coming. */
#define FOOTER_BYTES (64 * 1024)

typedef struct Footer
{
	int64 notes_line;    /* from here on the records look like no rows; or 0 */
	int notes_lines;     /* the value of skip_footer that would skip them */
	int64 last_row_line; /* of the last record that is surely a row, or of one before these lines */
} Footer;

/*
 * For a window that holds the rest of the file. Cuts off the lines that skip_footer counts, and
 * looks at those that are left. The first row was at an offset of the file.
 */
extern Footer csv_find_footer(FileReader *reader, CsvScanner *scanner, const Header *header,
                              int64 first_row);

#endif
