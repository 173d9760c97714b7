/* A user's condition on a row, which may call functions and look other tables up, but not write. */
#ifndef WINNOW_ROW_QUERY_H
#define WINNOW_ROW_QUERY_H

#include "check/check.h"
#include "pg/chunk.h"

/* A name that a condition can use, and where its value is in the pushed row and the typed one. */
typedef struct RowName
{
	const char *name;
	int field;  /* or -1 */
	int column; /* or -1 */
} RowName;

/* The rows that conditions see. */
typedef struct RowLayout
{
	const char *alias;
	List *names;
	TupleDesc fields;
	TupleDesc columns;
} RowLayout;

typedef struct RowQuery RowQuery;

/* Parses and plans a check's filter, or its expression, under the check's search path. */
extern RowQuery *row_query_create(const RowLayout *layout, const CheckDef *check, bool is_filter);

extern List *row_query_names(const RowQuery *query); /* the RowNames that it may use */
extern const char *row_query_why_not_local(const RowQuery *query);
extern bool row_query_is_immutable(const RowQuery *query);

/*
 * For each row that is wanted, sets whether a filter is true, or an expression is not false. Sets
 * current_place's row as it goes.
 */
extern void row_query_run(RowQuery *query, const Chunk *pushed, const Chunk *typed,
                          const bool *wanted, bool *results);
extern void row_query_finish(RowQuery *query);

#endif
