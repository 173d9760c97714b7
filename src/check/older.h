/*
 * Rows that earlier runs loaded, and that a unit's own procedures or its table's triggers change.
 * They are followed, so that they are known when they are delivered again.
 */
#ifndef WINNOW_OLDER_H
#define WINNOW_OLDER_H

#include "catalog/target.h"

typedef struct Older Older;

/* Before the unit writes. NULL if the target's rows are never matched; the others take that too. */
extern Older *older_begin(const Target *target);

/* Before the target's rules. From here on no change is a merge's. */
extern void older_before_rules(Older *older);

/* Give it the rows that merges and generated rules updated, and whether a procedure ran. */
extern void older_end(Older *older, int64 known_updates, bool ran_procedure);

#endif
