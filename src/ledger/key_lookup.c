/*
 * Looking source keys up. A few are found by the index. Once there have been many, as much of the
 * map as fits is read into a hash table, and only the rest is left to the index.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "ledger/key_lookup.h"
#include "ledger/key_scan.h"
#include "pg/compat.h"

#define PROBES_BEFORE_HASHING 10000

/*
 * A record is a state's byte, the source key and the target key, each a text with a short header.
 */
typedef struct Bucket
{
	uint32 hash;
	uint32 record; /* its offset, or 0 */
} Bucket;

struct KeyLookup
{
	const char *target;
	const char *source;
	Size bytes;
	MemoryContext memory;
	int32 map_id; /* -1 until the first key */
	int64 probes;

	StringInfoData records;
	Bucket *buckets; /* NULL until the map has been read */
	uint32 mask;
	bool is_whole;
};

KeyLookup *
key_lookup_create(const char *target, const char *source, Size bytes)
{
	KeyLookup *lookup = palloc(sizeof(KeyLookup));

	*lookup = (KeyLookup){
		.target = target,
		.source = source,
		.bytes = Min(bytes, MaxAllocSize / 2),
		.memory = AllocSetContextCreate(CurrentMemoryContext, "winnow keys", ALLOCSET_SMALL_SIZES),
		.map_id = -1};
	return lookup;
}

KeyLookup *
key_lookup_of_map(int32 map_id, Size bytes)
{
	KeyLookup *lookup = key_lookup_create(NULL, NULL, bytes);

	lookup->map_id = map_id;
	return lookup;
}

void
key_lookup_free(KeyLookup *lookup)
{
	MemoryContextDelete(lookup->memory);
}

static inline uint32
hash_key(const text *key)
{
	return hash_bytes((const unsigned char *) VARDATA_ANY(key), (int) VARSIZE_ANY_EXHDR(key));
}

static inline const text *
record_key(const char *record)
{
	return (const text *) (record + 1);
}

static inline const text *
record_target_key(const char *record)
{
	return (const text *) (record + 1 + VARSIZE_1B(record + 1));
}

/* The bucket that has a key, or the free one where it would be. */
static inline Bucket *
find_bucket(const KeyLookup *lookup, const text *key, uint32 hash)
{
	for (uint32 at = hash;; at++)
	{
		Bucket *bucket = &lookup->buckets[at & lookup->mask];
		const text *held = record_key(lookup->records.data + bucket->record);

		if (bucket->record == 0 ||
		    (bucket->hash == hash && VARSIZE_ANY_EXHDR(held) == VARSIZE_ANY_EXHDR(key) &&
		     memcmp(VARDATA_ANY(held), VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key)) == 0))
			return bucket;
	}
}

/* Adds an entry to the records, if it has a row and its keys are short. */
static bool
add_record(KeyLookup *lookup, const TupleTableSlot *entry)
{
	const char *source_key = DatumGetPointer(entry->tts_values[KEY_SOURCE_KEY]);
	const char *target_key = DatumGetPointer(entry->tts_values[KEY_TARGET_KEY]);

	if (entry->tts_isnull[KEY_TARGET_KEY] || !VARATT_IS_SHORT(source_key) ||
	    VARATT_IS_EXTERNAL(source_key) || !VARATT_IS_SHORT(target_key) ||
	    VARATT_IS_EXTERNAL(target_key))
		return false;
	appendStringInfoCharMacro(&lookup->records, DatumGetChar(entry->tts_values[KEY_STATE]));
	appendBinaryStringInfoNT(&lookup->records, source_key, VARSIZE_1B(source_key));
	appendBinaryStringInfoNT(&lookup->records, target_key, VARSIZE_1B(target_key));
	return true;
}

static uint32
buckets_for(uint32 count)
{
	return pg_nextpower2_32(count + count / 4 + 1);
}

static void
hash_records(KeyLookup *lookup, uint32 count)
{
	const char *records = lookup->records.data;

	lookup->mask = buckets_for(count) - 1;
	lookup->buckets = palloc0(sizeof(Bucket) * buckets_for(count));
	for (uint32 at = 1; at < (uint32) lookup->records.len;)
	{
		const text *key = record_key(records + at);
		uint32 hash = hash_key(key);

		*find_bucket(lookup, key, hash) = (Bucket){hash, at};
		at += 1 + VARSIZE_1B(key) + VARSIZE_1B(record_target_key(records + at));
	}
}

static void
read_map(KeyLookup *lookup)
{
	MemoryContext caller = MemoryContextSwitchTo(lookup->memory);
	KeyScan scan = key_scan_open(lookup->map_id, GetActiveSnapshot(), AccessShareLock);
	const TupleTableSlot *entry;
	uint32 count = 0;

	initStringInfo(&lookup->records);
	appendStringInfoChar(&lookup->records, '\0');
	lookup->is_whole = true;
	for (key_scan_seek(&scan, NULL); (entry = key_scan_next(&scan)) != NULL;)
	{
		bool is_full =
			lookup->records.len + sizeof(Bucket) * buckets_for(count + 1) > lookup->bytes;

		if (!is_full && add_record(lookup, entry))
			count++;
		else
			lookup->is_whole = false;
		if (is_full)
			break;
	}
	key_scan_close(&scan);
	hash_records(lookup, count);
	MemoryContextSwitchTo(caller);
}

/* Each bucket and each record is a miss in the processor's caches, unless it is prefetched. */
static void
find_hashed(const KeyLookup *lookup, int count, const text *const *keys, KeyEntry *found)
{
	const char *records = lookup->records.data;
	uint32 hashes[CHUNK_ROWS];

	for (int i = 0; i < count; i++)
	{
		hashes[i] = keys[i] != NULL ? hash_key(keys[i]) : 0;
		__builtin_prefetch(&lookup->buckets[hashes[i] & lookup->mask]);
	}
	for (int i = 0; i < count; i++)
		__builtin_prefetch(records + lookup->buckets[hashes[i] & lookup->mask].record);
	for (int i = 0; i < count; i++)
	{
		uint32 at = keys[i] != NULL ? find_bucket(lookup, keys[i], hashes[i])->record : 0;

		if (at != 0)
			found[i] = (KeyEntry){(KeyState) records[at], record_target_key(records + at)};
	}
}

static void
probe(KeyScan *scan, const text *key, KeyEntry *found)
{
	const TupleTableSlot *entry;

	for (key_scan_seek(scan, key); (entry = key_scan_next(scan)) != NULL;)
	{
		KeyState state = (KeyState) DatumGetChar(entry->tts_values[KEY_STATE]);

		if (state < found->state)
			*found = (KeyEntry){state, key_has_row(state)
			                               ? DatumGetTextPCopy(entry->tts_values[KEY_TARGET_KEY])
			                               : NULL};
	}
}

static void
probe_the_rest(KeyLookup *lookup, int count, const text *const *keys, KeyEntry *found)
{
	KeyScan scan = {0};

	for (int i = 0; i < count; i++)
	{
		if (keys[i] == NULL || found[i].state != KEY_UNKNOWN)
			continue;
		if (scan.table == NULL)
			scan = key_scan_open(lookup->map_id, GetActiveSnapshot(), AccessShareLock);
		probe(&scan, keys[i], &found[i]);
		lookup->probes++;
	}
	if (scan.table != NULL)
		key_scan_close(&scan);
}

void
key_lookup_find(KeyLookup *lookup, int count, const text *const *keys, KeyEntry *found)
{
	Assert(count <= CHUNK_ROWS);
	for (int i = 0; i < count; i++)
		found[i] = (KeyEntry){KEY_UNKNOWN, NULL};
	if (lookup->map_id < 0)
		lookup->map_id = key_map_find(lookup->target, lookup->source);
	if (lookup->map_id == 0)
		return;
	if (lookup->buckets == NULL && lookup->probes >= PROBES_BEFORE_HASHING)
		read_map(lookup);
	if (lookup->buckets != NULL)
		find_hashed(lookup, count, keys, found);
	if (!lookup->is_whole)
		probe_the_rest(lookup, count, keys, found);
}
