/* Looking up one key after another in a unique B-tree, without the executor. */
#ifndef WINNOW_INDEX_PROBE_H
#define WINNOW_INDEX_PROBE_H

#include "executor/tuptable.h"

typedef struct IndexProbe IndexProbe;

/* Is the index one whose table is plain, has no children, and shows the current user all it has? */
extern bool index_can_be_probed(Oid index);

/* A probe sees the table as it is now, whatever is written afterwards. */
extern IndexProbe *index_probe_open(Oid index);
extern void index_probe_close(IndexProbe *probe);

/* The row with some of an array's values, none of them null, as its key; valid until the next. */
extern TupleTableSlot *index_probe_find(IndexProbe *probe, const Datum *values,
                                        const List *positions);

#endif
