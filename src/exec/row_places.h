/* Where a table's rows are, by a hash of their values. It holds as many as fit in its memory. */
#ifndef WINNOW_ROW_PLACES_H
#define WINNOW_ROW_PLACES_H

#include "executor/tuptable.h"

#include "pg/chunk.h"

typedef struct RowPlaces RowPlaces;

/* For some columns of a row type. It has its own memory context, below the current one. */
extern RowPlaces *row_places_create(TupleDesc desc, const List *key, const List *columns,
                                    double expected_rows, Size bytes);
extern void row_places_free(RowPlaces *places);

/* Takes a stored row whose values have been read. */
extern void row_places_add(RowPlaces *places, const TupleTableSlot *stored);

/* For each row of a chunk, gives the place of one with the same checksums, or an invalid one. */
extern void row_places_find(RowPlaces *places, const Chunk *rows, ItemPointerData *found);

#endif
