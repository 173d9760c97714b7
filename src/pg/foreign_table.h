/* Foreign tables of postgres_fdw: where their rows are, and making others on the same server. */
#ifndef WINNOW_FOREIGN_TABLE_H
#define WINNOW_FOREIGN_TABLE_H

#include "nodes/pg_list.h"

typedef struct RemoteName
{
	Oid server;
	const char *schema;
	const char *table;
} RemoteName;

/* Is a relation a foreign table of postgres_fdw, whatever its wrapper is called? */
extern bool foreign_is_postgres(Oid relid);

/* Those that an INSERT into a table can reach: the table itself, or its partitions. */
extern List *foreign_destinations(Oid relid);

/* The value of one of some generic options, or the fallback. */
extern const char *foreign_option(const List *options, const char *name, const char *fallback);

extern RemoteName foreign_remote_name(Oid relid);
extern const char *foreign_remote_column(Oid relid, int column); /* counted from 0 */

/*
 * Makes a foreign table in our schema, from ColumnDefs and further table options. It is dropped at
 * commit, so no other session ever sees it. Its owner needs no USAGE on the server, and a query on
 * it goes through the user mapping of whoever runs that query.
 */
extern Oid foreign_create_transient(const RemoteName *remote, List *columns, const List *options,
                                    Oid owner);

#endif
