/*
 * Index entries that wait for the end of a writer's statement. In sorted order they fill one page
 * after another, where in the order of the rows each would search the whole tree.
 */
#ifndef WINNOW_WRITER_INDEXES_H
#define WINNOW_WRITER_INDEXES_H

#include "nodes/execnodes.h"

typedef struct LateIndexes LateIndexes;

/* For a table whose indexes are open. The executor passes over an index once it is taken here. */
extern LateIndexes *late_indexes_create(ResultRelInfo *result, EState *estate, bool builds);

/* Takes a batch of rows that have just been stored, before the executor indexes them. */
extern void late_indexes_add(LateIndexes *indexes, TupleTableSlot **rows, int count);

/* Inserts the sorted entries. It raises for a unique violation, but cannot say of which row. */
extern void late_indexes_insert(const LateIndexes *indexes);

/* Once the table is closed, builds the indexes that were left for that. */
extern void late_indexes_build(const LateIndexes *indexes);

#endif
