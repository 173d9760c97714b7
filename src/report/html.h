/* Writing HTML. Whatever comes from the database goes through html_text, and so stays text. */
#ifndef WINNOW_HTML_H
#define WINNOW_HTML_H

#include "lib/stringinfo.h"

#include "pg/sql.h"

/* Escaped, also for a quoted attribute, and cut to a length that a page can bear. NULL is empty. */
extern char *html_text(const char *text);

/* A decimal number with its thousands apart; the plain one is in an attribute, for programs. */
extern char *html_number(const char *number);
extern char *html_count(int64 count);
extern char *html_duration(double seconds);

/* Like "1 row" and "2 rows". */
extern char *html_counted(int64 count, const char *one, const char *many);

/*
 * A query's rows as a table. A column's name is its heading, and its type decides its look. Columns
 * with no values are left out. These names are special:
 *
 *   _group, _about   a heading over the rows that share it, and a line under that
 *   _tone            the row's class
 *   +name            a remark under the cell before; from an array, several
 *   !name            a badge in that cell
 *   %name            a bar in that cell, from 0 to 1
 *   =name            a row's values, four texts each: column, value, new value, and if it changed
 *
 * Long tables are folded, and very long ones cut, with a pointer to the view that has the rest.
 */
extern void html_table(StringInfo out, const SqlResult *rows, const char *view);

#endif
