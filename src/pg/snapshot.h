/* Snapshots that show this transaction's own writes. */
#ifndef WINNOW_SNAPSHOT_H
#define WINNOW_SNAPSHOT_H

#include "utils/snapshot.h"

/* A registered snapshot that will not show our later changes, at any isolation level. */
extern Snapshot snapshot_take(void);

/* A registered copy of a snapshot, with all our changes so far. */
extern Snapshot snapshot_advance(Snapshot snapshot);

/*
 * Defaults, constraints and STABLE functions read under the active snapshot. A unit pushes one of
 * its own, and replaces it by a new one after each step that may have written.
 */
extern void snapshot_push(void);
extern void snapshot_refresh(void);

#endif
