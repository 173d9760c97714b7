/* Sifting rows as they come: one whose keys have not been met before has no twin to wait for. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "check/set_check.h"
#include "pg/census.h"

/* Well short of the load at which a table would grow by itself. */
#define FULL 0.75

typedef struct Met
{
	uint64 hash;
	uint32 row;
	char status;
} Met;

#define SH_PREFIX met
#define SH_ELEMENT_TYPE Met
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* The most slots that one key's table may have. The tables share maintenance_work_mem. */
static uint32
most_slots(const SetChecks *checks)
{
	uint64 slots =
		(uint64) maintenance_work_mem * 1024 / sizeof(Met) / list_length(checks->uniques);

	return pg_prevpower2_32((uint32) Min(Max(slots, CHUNK_ROWS), PG_INT32_MAX));
}

/* Starts sifting, if the target's rows, as the input fills it, will tell which rows are twins. */
bool
set_checks_begin_sifting(SetChecks *checks, double expected_rows)
{
	ListCell *cell;

	if (checks->references != NIL || checks->together != NIL)
		return false;
	foreach (cell, checks->uniques)
	{
		const UniqueKey *key = lfirst(cell);

		/* Only derived keys: a registered one may be a warning, or judge what the target lacks. */
		if (key->hashers == NULL || key->in_table == NIL || key->search_path != NULL)
			return false;
	}
	if (checks->uniques != NIL && !table_is_empty(checks->binding->relid))
		return false;
	foreach (cell, checks->uniques)
		((UniqueKey *) lfirst(cell))->met = met_create(
			CurrentMemoryContext, (uint32) Min(expected_rows + 1, most_slots(checks) * FULL), NULL);
	checks->sifting = true;
	return true;
}

/* Sifts a chunk by one key. Once its table is full, all rows wait. */
static void
sift_by_key(UniqueKey *key, uint32 slots, const Chunk *typed, const RowSet *rejected, bool *waits)
{
	uint64 hashes[CHUNK_ROWS];
	bool judged[CHUNK_ROWS];

	/* Each place in a large table is a miss in the processor's caches, so fetch them together. */
	for (int i = 0; i < typed->nrows; i++)
	{
		judged[i] = set_unique_hash(key, chunk_values(typed, i), chunk_nulls(typed, i), &hashes[i]);
		if (judged[i])
			__builtin_prefetch(&key->met->data[hashes[i] & key->met->sizemask]);
	}
	for (int i = 0; i < typed->nrows; i++)
	{
		int64 row = chunk_row_number(typed, i);
		bool is_full = key->met->members >= slots * FULL || row > PG_UINT32_MAX;
		bool again = false;

		if (judged[i] && (is_full || rowset_has(rejected, row)))
			again = met_lookup(key->met, hashes[i]) != NULL;
		else if (judged[i])
		{
			Met *met = met_insert(key->met, hashes[i], &again);

			met->row = again ? met->row : (uint32) row;
		}
		key->met_again = key->met_again || again;
		waits[i] = waits[i] || again || is_full;
	}
}

/* Says of each row of a chunk whether it must wait for the set checks. */
void
set_checks_sift(SetChecks *checks, const Chunk *typed, const RowSet *rejected, bool *waits)
{
	ListCell *cell;

	memset(waits, false, typed->nrows);
	foreach (cell, checks->uniques)
		sift_by_key(lfirst(cell), most_slots(checks), typed, rejected, waits);
}

/* The first valid row that had the same hash as this one, or 0. */
int64
set_first_met(const UniqueKey *key, const Datum *values, const bool *nulls)
{
	uint64 hash;
	const Met *met = set_unique_hash(key, values, nulls, &hash) ? met_lookup(key->met, hash) : NULL;

	return met ? met->row : 0;
}
