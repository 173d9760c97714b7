/* Counting the rows that fail each of some checks on values. */
#ifndef WINNOW_TALLY_H
#define WINNOW_TALLY_H

#include "check/check.h"
#include "pg/chunk.h"

typedef struct Tally Tally;

/* Compiles checks, or refuses one, for rows with columns of these names and types. */
extern Tally *tally_create(const List *checks, const List *names, const Oid *types);

/* Adds the failures of a chunk's rows to a count for each check, and empties the chunk. */
extern void tally_chunk(Tally *tally, Chunk *rows, int64 *counts);

#endif
