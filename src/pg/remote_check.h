/* A remote table's constraints, as expressions that this server can evaluate. */
#ifndef WINNOW_REMOTE_CHECK_H
#define WINNOW_REMOTE_CHECK_H

#include "access/tupdesc.h"
#include "nodes/primnodes.h"

#include "pg/remote.h"

/*
 * The SQL of a constraint or an index, on a row that has the foreign table's columns by name. For a
 * domain's, VALUE is the named remote column. NULL if the other server might work it out otherwise;
 * where that is so only for text outside ASCII, the expression is null for such a row.
 */
extern Expr *remote_expression_parse(const RemoteTable *remote, const char *sql,
                                     const char *of_column, TupleDesc row);

#endif
