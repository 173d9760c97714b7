/*
 * Removing the target's rows by key: deleting them, setting on_remove, or closing their versions.
 * It never cascades.
 */
#ifndef WINNOW_REMOVAL_H
#define WINNOW_REMOVAL_H

#include "load/load.h"

/*
 * A spool of keys to remove: the key's columns as k1, k2, ..., with history _time, and then _row.
 */
extern Spool *removal_spool(const Binding *binding, const char *name);

/* Adds the key of a row that has the table's columns in their places. */
extern void removal_put(Spool *keys, const Load *load, RowImage row, int64 number);

/* The condition that a row of the table has the key of a row of such a spool. */
extern char *removal_same_key(const Binding *binding, const char *table_alias,
                              const char *spool_alias);

/*
 * Removes rows, and frees their keys. Returns the keys of those that stay, because others refer to
 * them. A set, if given, takes the _row of each that was removed.
 */
extern Spool *removal_run(Load *load, Spool *keys, RowSet *removed);

#endif
