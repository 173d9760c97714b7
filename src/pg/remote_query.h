/* Running a query of ours on the server behind postgres_fdw. */
#ifndef WINNOW_REMOTE_QUERY_H
#define WINNOW_REMOTE_QUERY_H

#include "pg/sql.h"

/*
 * Runs a SELECT there, with the current user's mapping and pg_catalog as the search path. Its
 * columns are taken by position. It makes a foreign table, so roll it back afterwards.
 */
extern SqlResult *remote_query(Oid server, TupleDesc columns, const char *sql);

#endif
