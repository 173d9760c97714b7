/* The definition of the table behind a foreign table of postgres_fdw. */
#ifndef WINNOW_REMOTE_TABLE_H
#define WINNOW_REMOTE_TABLE_H

#include "nodes/pg_list.h"

typedef struct RemoteColumn
{
	const char *holder; /* what messages call it; NULL if the remote table lacks it */
	const char *name;
	Oid type; /* a built-in one, with any domain resolved; else InvalidOid */
	int32 typmod;
	List *labels; /* of an enum */
	const char *type_name;
	bool is_required;
	bool fills_itself;    /* with a default, an identity or a generated value */
	const char *constant; /* the value of its default, if that is a constant */
} RemoteColumn;

typedef struct RemoteCheck
{
	const char *name;
	const char *sql;
	const char *of_column; /* for a domain's: the remote column that VALUE stands for */
} RemoteCheck;

/* A unique index. */
typedef struct RemoteUnique
{
	const char *name;
	List *columns;         /* NIL if it has an expression, or a column that is missing here */
	List *values;          /* its columns and expressions, as SQL */
	const char *predicate; /* NULL unless it is partial */
	bool nulls_match;
} RemoteUnique;

/* A foreign key. */
typedef struct RemoteReference
{
	const char *name;
	List *columns;
	Oid parent; /* a foreign table here that stands for the table that it refers to */
	List *parent_columns;
	Oid parent_type; /* of the first of those on the other server, if that is built in */
} RemoteReference;

/* A BEFORE ROW trigger, which may change a row before the constraints see it. */
typedef struct RemoteTrigger
{
	int16 type; /* as in pg_trigger */
	const char *language;
	const char *source;
	const char *argument; /* the first, or NULL */
} RemoteTrigger;

/* Columns are those of the foreign table, counted from 0. */
typedef struct RemoteTable
{
	Oid relid;
	int ncolumns;
	RemoteColumn *columns;
	List *checks;              /* of RemoteCheck */
	List *unique_keys;         /* of RemoteUnique, the primary key first */
	List *foreign_keys;        /* of RemoteReference */
	List *before_triggers;     /* of RemoteTrigger */
	const char *cascading_key; /* one that acts when a row of this table is deleted, if any */
	bool cascades_only_within;
	bool is_view;
	bool sorts_alike;       /* its text has the locale of this database */
	bool reads_ascii_alike; /* ASCII letters have the same case and class in both */
	List *stand_ins;        /* kept by foreign_defaults.c */
} RemoteTable;

/* Is an index on plain columns, and on every row? */
static inline bool
remote_unique_is_plain(const RemoteUnique *key)
{
	return key->columns != NIL && key->predicate == NULL;
}

#endif
