/* What writing to foreign tables needs beyond a plain statement. */
#ifndef WINNOW_FOREIGN_H
#define WINNOW_FOREIGN_H

#include "pg/spool.h"

/* The foreign tables among a table and its children. */
extern List *foreign_parts(Oid relid);

/*
 * As sql_into, for an INSERT of the named columns; the rest is what follows the table's name. With
 * postgres_fdw, rows go in batches, and the other columns take their remote defaults.
 */
extern int64 foreign_insert(Oid relid, const List *columns, Spool *returning, const char *rest,
                            const List *spools);

/* Refuses to go on if an UPDATE or a DELETE of one row of a table could hit others too. */
extern void foreign_require_addresses(Oid relid);

#endif
