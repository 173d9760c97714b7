/* Sifting rows as they come: one whose keys have not been met before has no twin to wait for. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"

#include "check/met.h"
#include "check/set_check.h"
#include "pg/census.h"
#include "pg/relation.h"

/* The rows of a chunk that a key judges. */
typedef struct Hashed
{
	int count;
	uint64 hashes[CHUNK_ROWS];
	int64 rows[CHUNK_ROWS]; /* 0 for a rejected one */
	int places[CHUNK_ROWS];
} Hashed;

/* Has the target a default, such as a serial number, that shows the order in which rows load? */
static bool
order_shows(const Binding *binding)
{
	Relation table = table_open(binding->relid, NoLock);
	bool shows = false;
	ListCell *cell;

	foreach (cell, list_difference_int(desc_all(binding->columns), binding->supplied))
		shows =
			shows || contain_volatile_functions(build_column_default(table, lfirst_int(cell) + 1));
	table_close(table, NoLock);
	return shows;
}

/*
 * Starts each key's memory of what it has met. A new row that a sieve holds back loads after the
 * others, so there is none where that would show; its table may then be twice the size.
 */
static bool
begin_keys(SetChecks *checks, const Inflow *input)
{
	bool may_sieve = !order_shows(checks->binding);
	bool has_rows = !table_is_empty(checks->binding->relid);
	Size bytes = (Size) maintenance_work_mem * 1024 / (may_sieve ? 2 : 1) /
	             (list_length(checks->uniques) + has_rows);
	ListCell *cell;

	if (has_rows && !set_had_begin(checks, input, bytes, may_sieve))
		return false;
	checks->had_rows = has_rows;
	foreach (cell, checks->uniques)
	{
		UniqueKey *key = lfirst(cell);

		key->met = met_create(input->expected_rows, bytes, may_sieve);
		key->met_again = rowset_create();
	}
	return true;
}

/* Starts sifting, if the target's rows, as the input fills it, will tell which rows are twins. */
bool
set_checks_begin_sifting(SetChecks *checks, const Inflow *input)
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
	checks->sifting = checks->uniques == NIL || begin_keys(checks, input);
	return checks->sifting;
}

/* Hashes a chunk's keys. A rejected row will only ask whether it has a twin. */
static void
hash_keys(const UniqueKey *key, const Chunk *typed, const RowSet *rejected, Hashed *hashed)
{
	for (int i = 0; i < typed->nrows; i++)
	{
		int64 row = chunk_row_number(typed, i);

		hashed->places[hashed->count] = i;
		hashed->rows[hashed->count] = rowset_has(rejected, row) ? 0 : row;
		hashed->count += set_unique_hash(key, chunk_values(typed, i), chunk_nulls(typed, i),
		                                 &hashed->hashes[hashed->count]);
	}
}

/* Has the rows wait whose keys the target may have had, and takes them out. */
static void
hold_back_had(const UniqueKey *key, Hashed *hashed, bool *waits)
{
	bool had[CHUNK_ROWS];
	int kept = 0;

	met_ask(key->had, hashed->count, hashed->hashes, had);
	for (int i = 0; i < hashed->count; i++)
	{
		waits[hashed->places[i]] |= had[i];
		hashed->hashes[kept] = hashed->hashes[i];
		hashed->rows[kept] = hashed->rows[i];
		hashed->places[kept] = hashed->places[i];
		kept += !had[i];
	}
	hashed->count = kept;
}

/* Sifts a chunk by one key. */
static void
sift_by_key(const UniqueKey *key, const Chunk *typed, const RowSet *rejected, bool *waits)
{
	Hashed hashed = {0};
	bool again[CHUNK_ROWS];

	hash_keys(key, typed, rejected, &hashed);
	if (key->had != NULL)
		hold_back_had(key, &hashed, waits);
	met_meet(key->met, hashed.count, hashed.hashes, hashed.rows, again);
	for (int i = 0; i < hashed.count; i++)
	{
		if (!again[i])
			continue;
		rowset_add(key->met_again, chunk_row_number(typed, hashed.places[i]));
		waits[hashed.places[i]] = true;
	}
	if (met_is_full(key->met))
		memset(waits, true, typed->nrows);
}

/* Says of each row of a chunk whether it must wait for the set checks. */
void
set_checks_sift(SetChecks *checks, const Chunk *typed, const RowSet *rejected, bool *waits)
{
	ListCell *cell;

	memset(waits, false, typed->nrows);
	foreach (cell, checks->uniques)
		sift_by_key(lfirst(cell), typed, rejected, waits);
}

/* Ends the sifting. */
void
set_checks_end_sifting(const SetChecks *checks)
{
	ListCell *cell;

	foreach (cell, checks->uniques)
		met_end(((UniqueKey *) lfirst(cell))->met);
}

/* The first valid row that had the same hash as this one, or 0. */
int64
set_first_met(const UniqueKey *key, const Datum *values, const bool *nulls)
{
	uint64 hash;

	return set_unique_hash(key, values, nulls, &hash) ? met_first_row(key->met, hash) : 0;
}
