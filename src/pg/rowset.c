/* A set of row numbers. The server's Bitmapset stops at 2^31, and grows a word at a time. */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "pg/rowset.h"

/* Makes an empty set, which grows in the current memory context. */
RowSet *
rowset_create(void)
{
	RowSet *set = palloc(sizeof(RowSet));

	*set = (RowSet){palloc0(sizeof(uint64)), 0, 1, 0};
	return set;
}

/* Makes room for a word, by at least doubling the set on that side. */
static void
widen(RowSet *set, int64 word)
{
	int64 before = word < set->first ? Min(Max(set->first - word, set->nwords), set->first) : 0;
	int64 after = before > 0 ? 0 : Max(word + 1 - set->first - set->nwords, set->nwords);

	set->words = repalloc_huge(set->words, (before + set->nwords + after) * sizeof(uint64));
	memmove(set->words + before, set->words, set->nwords * sizeof(uint64));
	memset(set->words, 0, before * sizeof(uint64));
	memset(set->words + before + set->nwords, 0, after * sizeof(uint64));
	set->first -= before;
	set->nwords += before + after;
}

/* Adds a row. */
bool
rowset_add(RowSet *set, int64 row)
{
	if (row < 0)
		elog(ERROR, "invalid row number " INT64_FORMAT, row);
	if (rowset_has(set, row))
		return false;
	if (set->count == 0)
		set->first = row / 64;
	if (row / 64 < set->first || row / 64 >= set->first + set->nwords)
		widen(set, row / 64);
	set->words[row / 64 - set->first] |= UINT64CONST(1) << (row % 64);
	set->count++;
	return true;
}

void
rowset_remove(RowSet *set, int64 row)
{
	if (!rowset_has(set, row))
		return;
	set->words[row / 64 - set->first] &= ~(UINT64CONST(1) << (row % 64));
	set->count--;
}

/* The lowest member above a row, or -1. */
int64
rowset_next(const RowSet *set, int64 row)
{
	for (row = Max(row + 1, set->first * 64); row / 64 < set->first + set->nwords;
	     row += 64 - row % 64)
	{
		uint64 rest = set->words[row / 64 - set->first] >> (row % 64);

		if (rest != 0)
			return row + pg_rightmost_one_pos64(rest);
	}
	return -1;
}

/* Adds another set's rows. */
void
rowset_add_all(RowSet *set, const RowSet *more)
{
	for (int64 row = -1; (row = rowset_next(more, row)) >= 0;)
		rowset_add(set, row);
}
