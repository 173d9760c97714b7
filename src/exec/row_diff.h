/* What this transaction has written to a table's local heaps, past any policy. */
#ifndef WINNOW_ROW_DIFF_H
#define WINNOW_ROW_DIFF_H

#include "pg/snapshot.h"
#include "pg/spool.h"

/*
 * Reads every row, and adds to each spool its columns, by name, of the rows that have gone since a
 * snapshot, and of those that have come. An update does both. Either spool may be NULL.
 */
extern void table_diff(Oid relid, Snapshot then, Spool *gone, Spool *come);

/* Adds to a spool of keys those that more rows have now than had them then. */
extern void table_spool_inserted(Oid relid, Snapshot then, Spool *keys);

/* As table_diff's "gone", but without the rows that had gone by a later snapshot, if given. */
extern void table_spool_gone(Oid relid, Snapshot then, Snapshot later, Spool *gone);

extern bool table_has_no_rows(Oid relid);

#endif
