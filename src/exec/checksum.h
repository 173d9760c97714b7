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

/* Of some rows. An input's checksums are the sums of its chunks'. */
typedef struct Checksums
{
	uint64 in_order; /* with their numbers */
	uint64 in_any_order;
} Checksums;

extern Checksums checksum_chunk(const Chunk *chunk);

#endif
