/* Printing a query's rows. */
#ifndef WINNOW_CLI_TABLE_H
#define WINNOW_CLI_TABLE_H

#include "cli/server.h"

/* The columns that some UTF-8 takes on a terminal. */
extern int text_width(const char *text);

/* In columns, under their names. */
extern void table_print(const PGresult *rows);

/* The one column of a query's rows as they come, with a text between them and one after each. */
extern void table_stream(const char *sql, Params params, const char *between, const char *after);

/* The rows of a query as a JSON array of objects. */
extern char *table_json(const char *sql, Params params);

#endif
