/* Printing a query's rows. */
#ifndef WINNOW_CLI_TABLE_H
#define WINNOW_CLI_TABLE_H

#include "cli/server.h"

/* In columns, under their names. */
extern void table_print(const PGresult *rows);

/* The rows of a query as a JSON array of objects. */
extern char *table_json(const char *sql, Params params);

#endif
