/*
 * Where a table's rows are, by their values. The checksum of a row's key chooses its bucket, and
 * that of all its values is kept there. So a changed row is compared with the few in nearby
 * buckets, and the chance that it passes for one is about 1 in 10^18, whatever the table's size.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "exec/checksum.h"
#include "exec/row_places.h"

/* Each bucket is a miss in the processor's caches, so new ones wait while theirs is prefetched. */
#define WAITING 16

typedef struct Bucket
{
	uint64 checksum;
	ItemPointerData place; /* invalid if the bucket is free */
} Bucket;

typedef struct HashedRow
{
	uint64 home; /* the first bucket to try */
	Bucket bucket;
} HashedRow;

struct RowPlaces
{
	TupleDesc desc;
	const List *key;
	const List *others;
	MemoryContext memory;
	MemoryContext scratch; /* for values that are toasted */
	Bucket *buckets;
	uint64 mask;
	uint64 count;
	HashedRow waiting[WAITING];
	int nwaiting;
};

/* An estimate may be low, so there is room for half as many again. */
RowPlaces *
row_places_create(TupleDesc desc, const List *key, const List *columns, double expected_rows,
                  Size bytes)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow row places", ALLOCSET_SMALL_SIZES);
	RowPlaces *places = MemoryContextAlloc(memory, sizeof(RowPlaces));
	uint64 size = Min(pg_nextpower2_64((uint64) (2 * expected_rows) + 1024),
	                  pg_prevpower2_64(Min(bytes, MaxAllocSize) / sizeof(Bucket)));

	*places = (RowPlaces){
		.desc = desc,
		.key = key,
		.others = list_difference_int(columns, key),
		.memory = memory,
		.scratch = AllocSetContextCreate(memory, "winnow row place", ALLOCSET_DEFAULT_SIZES),
		.buckets = MemoryContextAllocZero(memory, size * sizeof(Bucket)),
		.mask = size - 1};
	return places;
}

void
row_places_free(RowPlaces *places)
{
	MemoryContextDelete(places->memory);
}

static inline HashedRow
hash_and_prefetch(const RowPlaces *places, const Datum *values, const bool *nulls)
{
	uint64 of_key = checksum_columns(places->desc, places->key, values, nulls);

	__builtin_prefetch(&places->buckets[of_key & places->mask]);
	return (HashedRow){
		of_key,
		{.checksum = of_key + checksum_columns(places->desc, places->others, values, nulls)}};
}

/* The bucket that has a row, or the free one where it would be. */
static inline Bucket *
find_bucket(const RowPlaces *places, const HashedRow *row)
{
	for (uint64 at = row->home;; at++)
	{
		Bucket *bucket = &places->buckets[at & places->mask];

		if (bucket->checksum == row->bucket.checksum || !ItemPointerIsValid(&bucket->place))
			return bucket;
	}
}

static void
add_waiting(RowPlaces *places)
{
	for (int i = 0; i < places->nwaiting; i++)
		*find_bucket(places, &places->waiting[i]) = places->waiting[i].bucket;
	places->nwaiting = 0;
	MemoryContextReset(places->scratch);
}

void
row_places_add(RowPlaces *places, const TupleTableSlot *stored)
{
	HashedRow *row = &places->waiting[places->nwaiting];
	MemoryContext caller;

	if (++places->count > places->mask / 4 * 3)
		return;
	caller = MemoryContextSwitchTo(places->scratch);
	*row = hash_and_prefetch(places, stored->tts_values, stored->tts_isnull);
	row->bucket.place = stored->tts_tid;
	MemoryContextSwitchTo(caller);
	if (++places->nwaiting == WAITING)
		add_waiting(places);
}

void
row_places_find(RowPlaces *places, const Chunk *rows, ItemPointerData *found)
{
	HashedRow hashed[CHUNK_ROWS];

	add_waiting(places);
	for (int row = 0; row < rows->nrows; row++)
		hashed[row] = hash_and_prefetch(places, chunk_values(rows, row), chunk_nulls(rows, row));
	for (int row = 0; row < rows->nrows; row++)
		found[row] = find_bucket(places, &hashed[row])->place;
}
