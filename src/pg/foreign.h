/* What writing to foreign tables needs beyond a plain statement. */
#ifndef WINNOW_FOREIGN_H
#define WINNOW_FOREIGN_H

#include "pg/spool.h"

/* The foreign tables among a table and its children. */
extern List *foreign_parts(Oid relid);

/* As sql_into, for an INSERT into a table. Where postgres_fdw has no batch_size, it gets one. */
extern int64 foreign_insert(Oid relid, Spool *returning, const char *sql, const List *spools);

/* Refuses to go on if an UPDATE or a DELETE of one row of a table could hit others too. */
extern void foreign_require_addresses(Oid relid);

#endif
