/* The hashes of the keys that have been met: a table of them, or a sieve and a list on disk. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "port/pg_bitutils.h"

#include "check/met.h"
#include "pg/compat.h"
#include "pg/sieve.h"
#include "pg/spool.h"

/* Well short of the load at which a table would grow by itself. */
#define FULL 0.75

typedef struct Entry
{
	uint64 hash;
	uint32 row; /* 0 if it is not known */
	char status;
} Entry;

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Met
{
	MemoryContext memory;
	Size bytes;
	bool may_sieve;
	entries_hash *table; /* beside a sieve, only the hashes that seem to have come again */
	uint32 most_entries;

	Sieve *sieve;
	Spool *list; /* the sieve's entries, some in each row */
	int nlisted;
	struct
	{
		int64 header;
		Entry entries[CHUNK_ROWS];
	} listed;
};

/* Starts a table that can grow to some size. */
static void
start_table(Met *met, double expected_keys, Size bytes)
{
	uint64 slots = Min(Max(bytes / sizeof(Entry), CHUNK_ROWS), PG_INT32_MAX);

	met->most_entries = (uint32) (pg_prevpower2_32((uint32) slots) * FULL);
	met->table =
		entries_create(met->memory, (uint32) Min(expected_keys + 1, met->most_entries), NULL);
}

/* Writes out the entries that have gathered. */
static void
flush_listed(Met *met)
{
	SET_VARSIZE(&met->listed, sizeof(int64) + sizeof(Entry) * met->nlisted);
	spool_put(met->list, (Datum[]){PointerGetDatum(&met->listed)}, (bool[]){false});
	met->nlisted = 0;
}

/* Adds an entry to the list. */
static inline void
list_entry(Met *met, Entry entry)
{
	met->listed.entries[met->nlisted++] = entry;
	if (met->nlisted == CHUNK_ROWS)
		flush_listed(met);
}

/* Reads the list, and calls a function with each entry. */
static void
read_list(Met *met, void (*function)(Met *met, Entry entry))
{
	flush_listed(met);
	for (spool_rewind(met->list); spool_next(met->list) != NULL;)
	{
		const bytea *some = (const bytea *) DatumGetPointer(met->list->slot->tts_values[0]);
		Entry entry;

		for (Size at = sizeof(int64) - VARHDRSZ; at < VARSIZE_ANY_EXHDR(some); at += sizeof(Entry))
			function(met, *(Entry *) memcpy(&entry, VARDATA_ANY(some) + at, sizeof(Entry)));
	}
}

/* Adds an entry to the sieve. */
static void
sieve_entry(Met *met, Entry entry)
{
	sieve_add(met->sieve, entry.hash);
}

/* Puts a sieve in the table's place. The entries go by way of the list, as both would not fit. */
static void
start_sieve(Met *met)
{
	MemoryContext caller = MemoryContextSwitchTo(met->memory);
	entries_iterator iterator;

	met->list = spool_create("winnow_met", desc_of("entries", BYTEAOID, NULL));
	entries_start_iterate(met->table, &iterator);
	for (const Entry *entry; (entry = entries_iterate(met->table, &iterator)) != NULL;)
		list_entry(met, *entry);
	entries_destroy(met->table);
	start_table(met, 0, met->bytes / 4);
	met->sieve = sieve_of_bytes(met->bytes);
	read_list(met, sieve_entry);
	MemoryContextSwitchTo(caller);
}

/* Starts with a table, unless that is known to be too small. */
Met *
met_create(double expected_keys, Size bytes, bool may_sieve)
{
	Met *met = palloc0(sizeof(Met));
	bool needs_sieve = may_sieve && expected_keys > (double) bytes / sizeof(Entry);

	met->memory = CurrentMemoryContext;
	met->bytes = bytes;
	met->may_sieve = may_sieve;
	start_table(met, needs_sieve ? 0 : expected_keys, bytes);
	if (needs_sieve)
		start_sieve(met);
	return met;
}

/* Has the table no room left? */
static inline bool
table_is_full(const Met *met)
{
	return met->table->members >= met->most_entries;
}

/* Is every key taken for an old one? */
bool
met_is_full(const Met *met)
{
	return !met->may_sieve && table_is_full(met);
}

/* Meets a hash in the table, and returns whether it was there. */
static inline bool
table_meet(const Met *met, Entry met_now, bool add)
{
	bool again;
	Entry *entry;

	if (!add)
		return entries_lookup(met->table, met_now.hash) != NULL;
	entry = entries_insert(met->table, met_now.hash, &again);
	if (!again)
		entry->row = met_now.row;
	return again;
}

/* Meets a hash in the sieve. */
static inline bool
sieve_meet(Met *met, Entry met_now, bool add)
{
	bool again =
		add ? sieve_add(met->sieve, met_now.hash) : sieve_may_have(met->sieve, met_now.hash);

	if (add)
		list_entry(met, met_now);
	if (again && !table_is_full(met))
		table_meet(met, (Entry){.hash = met_now.hash}, true);
	return again;
}

/*
 * Each hash is a miss in the processor's caches, so some are fetched together. Unless this is
 * inlined first, gcc takes it for a function that does nothing, and drops the call.
 */
static pg_attribute_always_inline void
prefetch(const Met *met, int count, const uint64 *hashes)
{
	for (int i = 0; i < count; i++)
		if (met->sieve != NULL)
			__builtin_prefetch(sieve_block(met->sieve, hashes[i]));
		else
			__builtin_prefetch(&met->table->data[hashes[i] & met->table->sizemask]);
}

/* Prepares to add some hashes. */
static void
make_room(Met *met, int count, const uint64 *hashes)
{
	if (met->sieve == NULL && met->may_sieve && met->table->members + count > met->most_entries)
		start_sieve(met);
	prefetch(met, count, hashes);
}

/* Adds some hashes. */
void
met_add(Met *met, int count, const uint64 *hashes)
{
	make_room(met, count, hashes);
	for (int i = 0; i < count; i++)
		if (met->sieve != NULL)
			sieve_add(met->sieve, hashes[i]);
		else
			table_meet(met, (Entry){.hash = hashes[i]}, !table_is_full(met));
}

/* Asks after some hashes. */
void
met_ask(const Met *met, int count, const uint64 *hashes, bool *found)
{
	prefetch(met, count, hashes);
	for (int i = 0; i < count; i++)
		found[i] = met->sieve != NULL ? sieve_may_have(met->sieve, hashes[i])
		                              : entries_lookup(met->table, hashes[i]) != NULL;
}

/* Meets some hashes. */
void
met_meet(Met *met, int count, const uint64 *hashes, const int64 *rows, bool *again)
{
	make_room(met, count, hashes);
	for (int i = 0; i < count; i++)
	{
		Entry entry = {.hash = hashes[i], .row = rows[i] <= PG_UINT32_MAX ? (uint32) rows[i] : 0};

		again[i] = met->sieve != NULL ? sieve_meet(met, entry, rows[i] > 0)
		                              : table_meet(met, entry, rows[i] > 0 && !table_is_full(met));
	}
}

/* Gives a hash that came again its first row. */
static void
note_first_row(Met *met, Entry listed)
{
	Entry *entry = entries_lookup(met->table, listed.hash);

	if (entry != NULL && entry->row == 0)
		entry->row = listed.row;
}

/* Finds the first rows that a sieve could not keep, and frees the list. */
void
met_end(Met *met)
{
	if (met->list != NULL && met->table->members > 0)
		read_list(met, note_first_row);
	spool_free(met->list);
}

/* A hash's first row. */
int64
met_first_row(const Met *met, uint64 hash)
{
	const Entry *entry = entries_lookup(met->table, hash);

	return entry ? entry->row : 0;
}
