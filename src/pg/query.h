/* A query's rows as a stream of chunks. */
#ifndef WINNOW_QUERY_H
#define WINNOW_QUERY_H

#include "nodes/params.h"
#include "nodes/plannodes.h"
#include "utils/queryenvironment.h"

#include "pg/chunk.h"
#include "pg/rowset.h"

/*
 * Starts a query as the current user. Its columns must have the types of the chunk's first ones.
 * Given a set, only rows whose last column is in it are returned.
 */
extern RowStream *query_stream(const char *sql, const RowSet *only);

/* The same for a query whose rows may come in any order that its own ORDER BY allows. */
extern RowStream *query_stream_reshaped(const char *sql);

/* A stream that will give an open one's rows again, in the same order; NULL if that is not sure. */
extern RowStream *query_stream_again(const RowStream *stream);

/* The planner's estimate. */
extern double query_stream_rows(const RowStream *stream, double *bytes);

extern List *query_analyze(const char *sql, ParamListInfo parameters,
                           QueryEnvironment *environment);
extern PlannedStmt *query_plan(const char *sql, QueryEnvironment *environment);
extern List *query_relations(const char *sql);

#endif
