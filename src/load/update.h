/* Merging changed rows into the target's rows of the same key. */
#ifndef WINNOW_UPDATE_H
#define WINNOW_UPDATE_H

#include "catalog/binding.h"
#include "pg/spool.h"

/* The supplied columns outside the key that are identities which an UPDATE cannot set. */
extern List *fixed_identities(const Binding *binding);

/* The SET list that merges a typed row, r, into a row of the table, t. */
extern char *update_assignments(const Binding *binding, TupleDesc typed);

/* Raises unless each changed row had one row to be merged into, by some condition. */
extern void update_require_each(const Binding *binding, Spool *changed, const char *same,
                                int64 updated);

/*
 * Returns how many rows were merged, from a spool of typed rows named winnow_changed. The other
 * spools, if given, take their keys, and their changes as change.h has them.
 */
extern int64 update_rows(const Binding *binding, Spool *changed, bool has_null_key, Spool *keys,
                         Spool *changes);

#endif
