/* A set of row numbers: one bit for each number from about the lowest to the highest. */
#ifndef WINNOW_ROWSET_H
#define WINNOW_ROWSET_H

typedef struct RowSet
{
	uint64 *words;
	int64 first; /* how many words lie before them; a shard's numbers start high */
	int64 nwords;
	int64 count;
} RowSet;

extern RowSet *rowset_create(void);

/* Returns whether the row is new to the set. */
extern bool rowset_add(RowSet *set, int64 row);

extern void rowset_remove(RowSet *set, int64 row);
extern void rowset_add_all(RowSet *set, const RowSet *more);

/* The lowest member above a row, or -1. */
extern int64 rowset_next(const RowSet *set, int64 row);

static inline bool
rowset_has(const RowSet *set, int64 row)
{
	uint64 word = (uint64) row / 64 - (uint64) set->first;

	return word < (uint64) set->nwords && (set->words[word] >> (row % 64) & 1) != 0;
}

#endif
