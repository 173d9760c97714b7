/* The mode sync: finding the target's rows that a snapshot lacks. */
#ifndef WINNOW_SYNC_H
#define WINNOW_SYNC_H

#include "load/load.h"

typedef struct Sync Sync;

/* For all inputs of a unit, which must have the same key. The first is given. */
extern Sync *sync_create(const Load *load);
extern void sync_require_key(const Sync *sync, const Binding *binding);
extern void sync_free(Sync *sync);

/* Notes that the snapshot has a key. The row has the table's columns in their places. */
extern void sync_note(Sync *sync, RowImage row);

/* If only some stored rows can be missing, the keys of the others need not be noted. */
extern void sync_add_candidate(TupleTableSlot *row, void *arg); /* arg is the Sync */
extern void sync_keep_to_candidates(Sync *sync);

/* A listener that notes each inserted row, for keys that the table makes or changes. */
extern ChangeListener *sync_listener(Sync *sync);

/* The keys of the live rows that were not noted, for removal_run. With history, give the time. */
extern Spool *sync_missing(const Sync *sync, const Load *load, Datum time);
extern int64 sync_count_live(const Sync *sync);

#endif
