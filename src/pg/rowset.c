/* A set of row numbers. The server's Bitmapset stops at 2^31, and grows a word at a time. */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "pg/rowset.h"

/* Makes an empty set, which grows in the current memory context. */
RowSet *
rowset_create(void)
{
	RowSet *set = palloc(sizeof(RowSet));

	*set = (RowSet){palloc0(sizeof(uint64)), 1, 0};
	return set;
}

/* Adds a row. */
bool
rowset_add(RowSet *set, int64 row)
{
	if (row < 0)
		elog(ERROR, "invalid row number " INT64_FORMAT, row);
	if (rowset_has(set, row))
		return false;
	if (row / 64 >= set->nwords)
	{
		int64 nwords = Max(row / 64 + 1, set->nwords * 2);

		set->words = repalloc(set->words, nwords * sizeof(uint64));
		memset(set->words + set->nwords, 0, (nwords - set->nwords) * sizeof(uint64));
		set->nwords = nwords;
	}
	set->words[row / 64] |= UINT64CONST(1) << (row % 64);
	set->count++;
	return true;
}

/* The lowest member above a row, or -1. */
int64
rowset_next(const RowSet *set, int64 row)
{
	for (row++; row / 64 < set->nwords; row += 64 - row % 64)
	{
		uint64 rest = set->words[row / 64] >> (row % 64);

		if (rest != 0)
			return row + pg_rightmost_one_pos64(rest);
	}
	return -1;
}
