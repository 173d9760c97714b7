/*
 * A roll call of a table that has children. A trigger may send a row from one to another, so a
 * count cannot tell that from the loss of one row and the gain of another. The rows' values can.
 */
#ifndef WINNOW_MUSTER_H
#define WINNOW_MUSTER_H

#include "executor/tuptable.h"

#include "pg/census.h"

typedef struct Muster Muster;

/*
 * Call it before the census ends. Rows are known by some columns of a row type, which have the
 * names and types of the table's. NULL where a count says all, or the rows cannot be seen.
 */
extern Muster *muster_begin(const Census *census, TupleDesc rows, const List *columns);

/* Adds a row that was sent to the table. It has those columns at the same positions. */
extern void muster_expect(Muster *muster, const TupleTableSlot *row);

/* How many of those, and of the rows that it had when the census began, it lacks. 0 for NULL. */
extern int64 muster_end(Muster *muster);

#endif
