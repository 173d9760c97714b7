/* Quick 64-bit checksums (XXH3) of values as the server stores them. They detect accidents only. */
#ifndef WINNOW_CHECKSUM_H
#define WINNOW_CHECKSUM_H

#include "nodes/pg_list.h"

#include "pg/chunk.h"

extern uint64 checksum_number(uint64 number, uint64 seed);
extern char *checksum_text(uint64 checksum);

/* Of some columns of a row. */
extern uint64 checksum_columns(TupleDesc desc, const List *columns, const Datum *values,
                               const bool *nulls);

/* Of a chunk's rows with their numbers. An input's checksum is the sum of its chunks'. */
extern uint64 checksum_chunk(const Chunk *chunk);

#endif
