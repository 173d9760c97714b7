/*
 * The versions of a table's rows, read from its heaps and its children's, past any policy. A row
 * that this transaction has updated leads on to its newer version until the transaction ends.
 * They are only for a table of which table_has_versions is true.
 */
#ifndef WINNOW_VERSIONS_H
#define WINNOW_VERSIONS_H

#include "executor/tuptable.h"
#include "pg/table.h"

#include "pg/snapshot.h"
#include "pg/spool.h"

typedef struct Versions Versions;

/* A row has the chosen columns, and its place in tts_tableOid and tts_tid. */
typedef void (*VersionFunction)(const TupleTableSlot *row, void *arg);

/* Some columns, by name. "Then" is a snapshot taken so, or NULL, and "now" is that with our changes
 * since. */
extern Versions *versions_open(Oid relid, TupleDesc columns, Snapshot then);
extern void versions_close(Versions *versions);

/* The present version of the row at a place, valid until the next call; NULL if it is gone. */
extern const TupleTableSlot *versions_newest(Versions *versions, Oid relid, ItemPointerData tid);

/* Each version that was there then and is not now; and the other way round. They read every row. */
extern void versions_each_ended(Versions *versions, VersionFunction function, void *arg);
extern void versions_each_begun(Versions *versions, VersionFunction function, void *arg);

/* Adds to a spool its columns of each row that we have inserted since a snapshot. It reads every
 * row. */
extern void table_spool_inserted(Oid relid, Snapshot then, Spool *into);

/* Did a version that versions_each_ended is at still stand under a later snapshot? */
extern bool versions_stood(Versions *versions, const TupleTableSlot *row, Snapshot snapshot);

/* Has a table no row at all? */
extern bool table_has_no_rows(Oid relid);

#endif
