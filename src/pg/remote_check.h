/* A remote table's constraints, as expressions that this server can evaluate. */
#ifndef WINNOW_REMOTE_CHECK_H
#define WINNOW_REMOTE_CHECK_H

#include "access/tupdesc.h"
#include "nodes/primnodes.h"

#include "pg/remote.h"

/*
 * The SQL of a CHECK constraint, on a row that has the foreign table's columns by name. NULL if the
 * other server might check it otherwise; that server then does so when the row arrives.
 */
extern Expr *remote_check_parse(const RemoteTable *remote, const char *sql, TupleDesc row);

#endif
