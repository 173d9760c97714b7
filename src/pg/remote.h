/* The remote tables that a transaction knows. */
#ifndef WINNOW_REMOTE_H
#define WINNOW_REMOTE_H

#include "pg/foreign_table.h"
#include "pg/remote_table.h"

/* Read once in a transaction, with the current user's mapping. */
extern RemoteTable *remote_table(Oid relid);

/* Those that an INSERT into any table can reach. */
extern List *remote_tables(Oid relid);

/* Refuses to delete rows where that could change others on the other server, unseen. */
extern void remote_require_no_cascade(Oid relid, bool deletes_all);

/* The columns of each plain unique key; NIL for any other kind of table. */
extern List *remote_unique_keys(Oid relid);

#endif
