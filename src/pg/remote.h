/*
 * The definition of the table behind a foreign table of postgres_fdw, read from the other server's
 * catalog.
 */
#ifndef WINNOW_REMOTE_H
#define WINNOW_REMOTE_H

#include "pg/foreign_table.h"

typedef struct RemoteColumn
{
	const char *holder; /* what messages call it; NULL if the remote table lacks it */
	const char *name;
	Oid type; /* a built-in one, with any domain resolved; else InvalidOid */
	int32 typmod;
	List *labels; /* of an enum */
	bool is_required;
	bool fills_itself; /* with a default, an identity or a generated value */
} RemoteColumn;

typedef struct RemoteCheck
{
	const char *name;
	const char *sql;
} RemoteCheck;

/* A unique key, or a foreign key. */
typedef struct RemoteKey
{
	const char *name;
	List *columns;
	Oid parent; /* for a foreign key: a foreign table here that stands for the table that it refers
	               to */
	List *parent_columns;
} RemoteKey;

/*
 * Columns are those of the foreign table, counted from 0. What concerns other columns is left out.
 */
typedef struct RemoteTable
{
	Oid relid;
	int ncolumns;
	RemoteColumn *columns;
	List *checks;      /* of RemoteCheck; the other server shows them only to the table's owner */
	List *unique_keys; /* of RemoteKey, the primary key first */
	List *foreign_keys;
	const char *cascading_key; /* one that acts when a row of this table is deleted, if any */
	bool cascades_only_within;
	bool is_view;
	bool has_before_trigger; /* which may change a row before the constraints see it */
	bool is_small;           /* its rows can all be read to compare with */
	bool sorts_alike;        /* its text has the locale of this database */
	List *stand_ins;         /* kept by foreign_defaults.c */
} RemoteTable;

/* Read once in a transaction, with the current user's mapping. */
extern RemoteTable *remote_table(Oid relid);

/* Those that an INSERT into any table can reach. */
extern List *remote_tables(Oid relid);

/* Refuses to delete rows where that could change others on the other server, unseen. */
extern void remote_require_no_cascade(Oid relid, bool deletes_all);

/* The columns of each unique key; NIL for any other kind of table. */
extern List *remote_unique_keys(Oid relid);

#endif
