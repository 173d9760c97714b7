/* Sifting rows as they come: one whose keys have not been met before has no twin to wait for. */
#include "postgres.h"

#include "miscadmin.h"

#include "check/set_check.h"
#include "pg/census.h"

#define CACHED_SLOTS 32768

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

/* Starts sifting, if the target's rows, as the input fills it, will tell which rows are twins. */
bool
set_checks_begin_sifting(SetChecks *checks)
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
		((UniqueKey *) lfirst(cell))->met = met_create(CurrentMemoryContext, CHUNK_ROWS, NULL);
	checks->sifting = true;
	return true;
}

/* Is there room for another key? The tables share maintenance_work_mem. */
static bool
has_room(const SetChecks *checks, const met_hash *met, int64 row)
{
	uint64 slots =
		(uint64) maintenance_work_mem * 1024 / sizeof(Met) / list_length(checks->uniques);

	/* Well short of the load at which the table would grow by itself. */
	return row <= PG_UINT32_MAX && (met->size * 2 <= slots || met->members < met->size / 4 * 3);
}

/* Has the processor fetch the places of a chunk's keys together, as each is a miss in its caches.
 */
void
set_checks_foresee(const SetChecks *checks, const Chunk *typed)
{
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		const UniqueKey *key = lfirst(cell);
		uint64 hash;

		for (int row = 0; row < typed->nrows && key->met->size > CACHED_SLOTS; row++)
			if (set_unique_hash(key, chunk_values(typed, row), chunk_nulls(typed, row), &hash))
				__builtin_prefetch(&key->met->data[hash & key->met->sizemask]);
	}
}

/* Must a row wait for the set checks? Once the tables are full, all do. */
bool
set_checks_must_wait(SetChecks *checks, const Datum *values, const bool *nulls, bool rejected)
{
	int64 row = DatumGetInt64(values[checks->typed->natts - 1]);
	bool waits = false;
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		UniqueKey *key = lfirst(cell);
		bool room = has_room(checks, key->met, row);
		bool again;
		uint64 hash;

		waits = waits || !room;
		if (!set_unique_hash(key, values, nulls, &hash))
			continue;
		if (rejected || !room)
			again = met_lookup(key->met, hash) != NULL;
		else
		{
			Met *met = met_insert(key->met, hash, &again);

			met->row = again ? met->row : (uint32) row;
		}
		key->met_again = key->met_again || again;
		waits = waits || again;
	}
	return waits;
}

/* The first valid row that had the same hash as this one, or 0. */
int64
set_first_met(const UniqueKey *key, const Datum *values, const bool *nulls)
{
	uint64 hash;
	const Met *met = set_unique_hash(key, values, nulls, &hash) ? met_lookup(key->met, hash) : NULL;

	return met ? met->row : 0;
}
