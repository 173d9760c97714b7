/* Quick checksums of values as the server stores them. */
#include "postgres.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "exec/checksum.h"
#include "value/span.h"

/* Mixes a number. */
uint64
checksum_number(uint64 number, uint64 seed)
{
	return XXH3_64bits_withSeed(&number, sizeof(number), seed);
}

/* The checksum of a value. Each column has its own seed, so a row's can be their sum. */
static inline uint64
checksum_value(Datum value, int16 length, bool by_value, uint64 seed)
{
	Span bytes;

	if (by_value)
		return checksum_number(value, seed);
	bytes = length == -1 ? span_of_datum(value) : (Span){DatumGetPointer(value), length};
	return XXH3_64bits_withSeed(
		bytes.data, bytes.length < 0 ? strlen(bytes.data) : (size_t) bytes.length, seed);
}

/* The seeds are far apart, as with close ones some short texts could swap columns unnoticed. */
uint64
checksum_columns(TupleDesc desc, const List *columns, const Datum *values, const bool *nulls)
{
	uint64 sum = 0;
	ListCell *cell;

	foreach (cell, columns)
	{
		int column = lfirst_int(cell);
		Form_pg_attribute attr = TupleDescAttr(desc, column);

		if (!nulls[column])
			sum += checksum_value(values[column], attr->attlen, attr->attbyval,
			                      (uint64) column * XXH_PRIME64_1);
	}
	return sum;
}

/*
 * The checksum of a chunk. A column's values tend to be alike, so it is quicker column by column.
 * Runs keep it and later ones compare with it, so it must not change between versions.
 */
Checksums
checksum_chunk(const Chunk *chunk)
{
	uint64 rows[CHUNK_ROWS] = {0};
	Checksums sums = {0};

	for (int column = 0; column < chunk->width - 1; column++)
	{
		int16 length = TupleDescAttr(chunk->desc, column)->attlen;
		bool by_value = TupleDescAttr(chunk->desc, column)->attbyval;

		for (int row = 0; row < chunk->nrows; row++)
			if (!chunk_nulls(chunk, row)[column])
				rows[row] += checksum_value(chunk_values(chunk, row)[column], length, by_value,
				                            (uint64) column);
	}
	for (int row = 0; row < chunk->nrows; row++)
	{
		sums.in_order += checksum_number(rows[row], (uint64) chunk_row_number(chunk, row));
		sums.in_any_order += checksum_number(rows[row], 0);
	}
	return sums;
}

/* A checksum in hexadecimal. */
char *
checksum_text(uint64 checksum)
{
	return psprintf("%016llx", (unsigned long long) checksum);
}
