/* Looking up one key after another in a B-tree, without the executor. */
#ifndef WINNOW_INDEX_PROBE_H
#define WINNOW_INDEX_PROBE_H

#include "executor/tuptable.h"

typedef struct IndexProbe IndexProbe;

/* Is the index one whose table is plain, has no children, and shows the current user all it has? */
extern bool index_can_be_probed(Oid index);

/* One that can be probed and that begins with some columns, counted from 0; or InvalidOid. */
extern Oid index_beginning_with(Oid relid, const List *columns);

/*
 * A probe looks at an index's first so many columns, and sees the table as it is now, whatever is
 * written afterwards. Given a column, it finds only the rows that have a null there; else give -1.
 */
extern IndexProbe *index_probe_open(Oid index, int nkeys, int null_column);
extern void index_probe_close(IndexProbe *probe);

/* The row with some of an array's values, none of them null, as its key; valid until the next. */
extern TupleTableSlot *index_probe_find(IndexProbe *probe, const Datum *values,
                                        const List *positions);

/*
 * Have so many of the marked rows been found out of the table's order that a scan of it would pay?
 * If so, it gives the table's likely number of rows; otherwise 0.
 */
extern double index_probe_wants_scan(IndexProbe *probe);

/* Marks the row that was last found, or another. A function is called with each unmarked one. */
extern void index_probe_mark(IndexProbe *probe);
extern void index_probe_mark_at(IndexProbe *probe, ItemPointer place);
extern void index_probe_each_unmarked(IndexProbe *probe,
                                      void (*function)(TupleTableSlot *row, void *arg), void *arg);

#endif
