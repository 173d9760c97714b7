/* Keeping joins with spools from taking quadratic time. */
#ifndef WINNOW_RESCAN_H
#define WINNOW_RESCAN_H

#include "nodes/params.h"
#include "nodes/pg_list.h"

/* Would the statement read a long spool, or a whole table, again for each row of a join? */
extern bool statement_rescans(const char *sql, ParamListInfo parameters, const List *spools);

#endif
