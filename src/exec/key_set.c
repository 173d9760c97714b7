/* The hashes of the keys that an input's rows have had, and the keys of those that went direct. */
#include "postgres.h"

#include <sys/mman.h>

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "exec/bloom_filter.h"
#include "exec/key_set.h"
#include "pg/compat.h"

#define FEWEST_SLOTS 256
#define BLOCK_BYTES 32768
#define HUGE_PAGE_BYTES ((Size) 2 * 1024 * 1024)

/* Hashes in an open-addressed table that doubles, or in a Bloom filter once that may not. */
typedef struct Hashes
{
	Size bytes;
	uint64 *slots; /* 0 is a free one */
	uint64 nslots;
	uint64 count;
	BloomFilter *bloom;
} Hashes;

/*
 * A kept row starts with this, unaligned. Its key's values follow, as datumSerialize writes them.
 */
typedef struct Kept
{
	uint64 hash;
	int64 row;
	Size size; /* with those */
} Kept;

struct KeySet
{
	MemoryContext memory;
	TupleDesc typed;
	const List *columns;
	Hashes seen;
	Hashes repeated;
	StringInfoData block; /* a bytea of kept rows */
	Spool *blocks;
};

static inline uint64 *
find_slot(const Hashes *hashes, uint64 hash)
{
	uint64 at = hash & (hashes->nslots - 1);

	while (hashes->slots[at] != 0 && hashes->slots[at] != hash)
		at = (at + 1) & (hashes->nslots - 1);
	return &hashes->slots[at];
}

static inline bool
hashes_have(const Hashes *hashes, uint64 hash)
{
	hash = Max(hash, 1);
	return hashes->bloom ? bloom_filter_may_have(hashes->bloom, hash)
	                     : *find_slot(hashes, hash) != 0;
}

static bool
slots_fit(const Hashes *hashes, uint64 nslots)
{
	return nslots <= FEWEST_SLOTS || nslots * sizeof(uint64) <= hashes->bytes;
}

/*
 * Each probe is at a random place, so with small pages most of its time goes on finding the page.
 */
static uint64 *
allocate_slots(Size bytes)
{
	char *slots = palloc_extended(bytes, MCXT_ALLOC_HUGE);

#ifdef MADV_HUGEPAGE
	if (bytes > 2 * HUGE_PAGE_BYTES)
		madvise((void *) TYPEALIGN(HUGE_PAGE_BYTES, slots), bytes - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
#endif
	return memset(slots, 0, bytes);
}

/* Moves the hashes to a table of another size, or to a Bloom filter if that is too large. */
static void
hashes_resize(Hashes *hashes, uint64 nslots, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Hashes old = *hashes;

	hashes->nslots = nslots;
	if (slots_fit(hashes, nslots))
		hashes->slots = allocate_slots(nslots * sizeof(uint64));
	else
		hashes->bloom = bloom_filter_of_bytes(hashes->bytes);
	for (uint64 i = 0; i < old.nslots; i++)
		if (old.slots[i] != 0 && hashes->bloom != NULL)
			bloom_filter_add(hashes->bloom, old.slots[i]);
		else if (old.slots[i] != 0)
			*find_slot(hashes, old.slots[i]) = old.slots[i];
	if (old.slots != NULL)
		pfree(old.slots);
	MemoryContextSwitchTo(caller);
}

static inline uint64
capacity(uint64 nslots)
{
	return nslots / 4 * 3;
}

/* Returns whether the hash may have been there. */
static inline bool
hashes_add(Hashes *hashes, uint64 hash, MemoryContext memory)
{
	uint64 *slot;

	hash = Max(hash, 1);
	if (hashes->bloom != NULL)
		return bloom_filter_add(hashes->bloom, hash);
	slot = find_slot(hashes, hash);
	if (*slot != 0)
		return true;
	*slot = hash;
	if (++hashes->count > capacity(hashes->nslots))
		hashes_resize(hashes, hashes->nslots * 2, memory);
	return false;
}

KeySet *
key_set_create(TupleDesc typed, const List *columns, double expected_keys, Size bytes)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow key set", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	KeySet *set = palloc(sizeof(KeySet));
	uint64 nslots = FEWEST_SLOTS;

	/* While one grows, its old form is in memory too. */
	*set = (KeySet){memory, typed, columns, .seen.bytes = bytes / 2, .repeated.bytes = bytes / 4};
	while ((double) capacity(nslots) < expected_keys && slots_fit(&set->seen, nslots * 2))
		nslots *= 2;
	hashes_resize(&set->seen, nslots, memory);
	hashes_resize(&set->repeated, FEWEST_SLOTS, memory);
	initStringInfo(&set->block);
	set->block.len = VARHDRSZ;
	set->blocks = spool_create("winnow_kept", desc_of("block", BYTEAOID, NULL));
	MemoryContextSwitchTo(caller);
	return set;
}

void
key_set_free(KeySet *set)
{
	spool_free(set->blocks);
	MemoryContextDelete(set->memory);
}

void
key_set_prefetch(const KeySet *set, uint64 hash)
{
	const Hashes *seen = &set->seen;

	__builtin_prefetch(seen->bloom ? bloom_filter_block(seen->bloom, hash)
	                               : &seen->slots[hash & (seen->nslots - 1)]);
}

bool
key_set_probe(KeySet *set, uint64 hash, bool add)
{
	if (!(add ? hashes_add(&set->seen, hash, set->memory) : hashes_have(&set->seen, hash)))
		return false;
	hashes_add(&set->repeated, hash, set->memory);
	return true;
}

bool
key_set_is_exact(const KeySet *set)
{
	return set->seen.bloom == NULL;
}

static void
flush_block(KeySet *set)
{
	SET_VARSIZE(set->block.data, set->block.len);
	spool_put(set->blocks, (Datum[]){PointerGetDatum(set->block.data)}, (bool[]){false});
	set->block.len = VARHDRSZ;
}

void
key_set_keep(KeySet *set, uint64 hash, const Chunk *typed, int row)
{
	const Datum *values = chunk_values(typed, row);
	const bool *nulls = chunk_nulls(typed, row);
	Kept kept = {hash, chunk_row_number(typed, row), sizeof(Kept)};
	char *end;
	ListCell *cell;

	foreach (cell, set->columns)
	{
		Form_pg_attribute attr = TupleDescAttr(set->typed, lfirst_int(cell));

		kept.size += datumEstimateSpace(values[lfirst_int(cell)], nulls[lfirst_int(cell)],
		                                attr->attbyval, attr->attlen);
	}
	enlargeStringInfo(&set->block, (int) kept.size);
	end = (char *) memcpy(set->block.data + set->block.len, &kept, sizeof(Kept)) + sizeof(Kept);
	foreach (cell, set->columns)
	{
		Form_pg_attribute attr = TupleDescAttr(set->typed, lfirst_int(cell));

		datumSerialize(values[lfirst_int(cell)], nulls[lfirst_int(cell)], attr->attbyval,
		               attr->attlen, &end);
	}
	set->block.len += (int) kept.size;
	if (set->block.len >= BLOCK_BYTES)
		flush_block(set);
}

bool
key_set_has_repeats(const KeySet *set)
{
	return set->repeated.count > 0;
}

bool
key_set_repeats(const KeySet *set, uint64 hash)
{
	return hashes_have(&set->repeated, hash);
}

/* Spools the rows of one block whose hashes repeat. */
static void
spool_block(const KeySet *set, bytea *block, Spool *rows)
{
	int width = set->typed->natts;
	Datum *values = palloc0(sizeof(Datum) * width);
	bool *nulls = memset(palloc(width), true, width);
	char *end = VARDATA_ANY(block) + VARSIZE_ANY_EXHDR(block);
	Kept kept;

	nulls[width - 1] = false;
	for (char *at = VARDATA_ANY(block); at < end; at += kept.size)
	{
		char *cursor = at + sizeof(Kept);
		ListCell *cell;

		memcpy(&kept, at, sizeof(Kept));
		if (!key_set_repeats(set, kept.hash))
			continue;
		foreach (cell, set->columns)
			values[lfirst_int(cell)] = datumRestore(&cursor, &nulls[lfirst_int(cell)]);
		values[width - 1] = Int64GetDatum(kept.row);
		spool_put(rows, values, nulls);
	}
}

void
key_set_spool_repeats(KeySet *set, Spool *rows)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow kept keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	flush_block(set);
	for (spool_rewind(set->blocks); spool_next(set->blocks) != NULL; MemoryContextReset(scratch))
		spool_block(set, (bytea *) DatumGetPointer(set->blocks->slot->tts_values[0]), rows);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
