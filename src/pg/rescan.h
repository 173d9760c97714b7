/* Keeping joins with spools from taking quadratic time. */
#ifndef WINNOW_RESCAN_H
#define WINNOW_RESCAN_H

#include "executor/spi.h"

/* Would the statement read a long spool, or a whole table, again for each row of a join? */
extern bool statement_rescans(const char *sql, ParamListInfo parameters, const List *spools);

/*
 * Inside SPI: a plan that takes the rows of a spool with names_rows in their order, and finds each
 * in the table by an index or by its place. NULL if there is no such spool, or no such plan.
 */
extern SPIPlanPtr statement_by_lookups(const char *sql, const List *spools);

#endif
