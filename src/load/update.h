/* Merging changed rows into the target's rows of the same key. */
#ifndef WINNOW_UPDATE_H
#define WINNOW_UPDATE_H

#include "catalog/binding.h"
#include "pg/spool.h"

/* The supplied columns outside the key that are identities which an UPDATE cannot set. */
extern List *fixed_identities(const Binding *binding);

/*
 * Returns how many rows were merged, from a spool of typed rows named winnow_changed. The other
 * spools, if given, take their keys, and their changes as change.h has them.
 */
extern int64 update_rows(const Binding *binding, Spool *changed, bool has_null_key, Spool *keys, Spool *changes);

#endif
