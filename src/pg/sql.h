/* Running SQL: users' statements as the current user, and ours as the owner of our tables. */
#ifndef WINNOW_SQL_H
#define WINNOW_SQL_H

#include "catalog/pg_type.h"
#include "fmgr.h"

#include "pg/rowset.h"
#include "pg/spool.h"
#include "pg/user_context.h"

typedef struct SqlArg
{
	Oid type;
	Datum value;
	bool isnull;
} SqlArg;

/* The parameters $1, $2, ... of a statement. Pass NULL for none. */
#define ARGS(...) ((const SqlArg[]){__VA_ARGS__, {InvalidOid, 0, true}})

/* Each of these takes NULL, NIL or InvalidOid for a null value. */
extern SqlArg arg_text(const char *value);
extern SqlArg arg_list(const List *strings);
extern SqlArg arg_role(Oid role);
extern SqlArg arg_user(void);
extern SqlArg arg_id(int64 id); /* a bigint, where 0 is null */
extern SqlArg arg_int(int64 value);
extern SqlArg arg_bool(bool value);
extern SqlArg arg_seconds(double seconds); /* an interval */
extern SqlArg arg_datum(Oid type, Datum value);
extern SqlArg arg_passed(FunctionCallInfo fcinfo, int n, Oid type);

extern void args_to_arrays(const SqlArg *args, Datum *values, bool *nulls);

/* A statement's rows, detoasted, in the caller's memory context. */
typedef struct SqlResult
{
	uint64 processed;
	int nrows;
	TupleDesc desc;
	List *rows;
} SqlResult;

extern Datum sql_datum(const SqlResult *result, int row, const char *column, bool *isnull);
extern SqlArg arg_stored(const SqlResult *result, const char *column); /* of the first row */
extern bool sql_is_null(const SqlResult *result, int row, const char *column);
extern char *sql_text(const SqlResult *result, int row, const char *column); /* of any type */
extern int64 sql_int(const SqlResult *result, int row, const char *column);  /* 0 for null */
extern bool sql_bool(const SqlResult *result, int row, const char *column);
extern List *sql_list(const SqlResult *result, int row, const char *column);
extern double sql_seconds(const SqlResult *result, int row, const char *column);

/* Called for each row of a query. It may run in parallel mode, so it must not write. */
typedef void (*SqlRowFunction)(TupleTableSlot *row, void *arg);

/* One that adds the first column to a RowSet. */
extern void sql_collect_row_number(TupleTableSlot *row, void *set);

/* As the current user. The statement can read the given spools by their names. */
extern SqlResult *sql_run(const char *sql, const SqlArg *args);
extern SqlResult *sql_run_kept(const char *sql, const SqlArg *args); /* keeps its plan */
extern SqlResult *sql_run_over(const char *sql, const SqlArg *args, const List *spools);
extern void sql_each(const char *sql, const List *spools, SqlRowFunction function, void *arg);
extern Spool *sql_spool(const char *name, const char *sql, const List *spools);
extern int64 sql_into(Spool *spool, const char *sql, const List *spools);
extern void sql_into_with(Spool *spool, const char *sql, const SqlArg *args);

/*
 * As the owner of the extension, with pg_catalog as the search path: the only way to our tables.
 * Never let users' code or types in here. store_run keeps a plan for each distinct text.
 */
extern SqlResult *store_run(const char *sql, const SqlArg *args);
extern SqlResult *store_run_over(const char *sql, const SqlArg *args, const List *spools);
extern void store_each(const char *sql, const SqlArg *args, const List *spools,
                       SqlRowFunction function, void *arg);
extern Spool *store_spool(const char *name, const char *sql, const SqlArg *args,
                          const List *spools);
extern SavedUserContext store_enter(void);

/*
 * On a node that has no catalog of its own: has those statements read a spool in place of each
 * table of its name. They can then write nothing. Returns the spools that these replace, to be put
 * back.
 */
extern const List *store_borrow(const List *spools);

#endif
