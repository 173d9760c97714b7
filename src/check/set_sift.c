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
static void
begin_keys(const SetChecks *checks, double expected_rows)
{
	bool may_sieve = !order_shows(checks->binding);
	Size bytes = (Size) maintenance_work_mem * 1024 / (may_sieve ? 2 : 1);
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		UniqueKey *key = lfirst(cell);

		key->met = met_create(expected_rows, bytes / list_length(checks->uniques), may_sieve);
		key->met_again = rowset_create();
	}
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
	begin_keys(checks, expected_rows);
	checks->sifting = true;
	return true;
}

/* Sifts a chunk by one key. A rejected row only asks whether it has a twin. */
static void
sift_by_key(const UniqueKey *key, const Chunk *typed, const RowSet *rejected, bool *waits)
{
	uint64 hashes[CHUNK_ROWS] = {0};
	int64 rows[CHUNK_ROWS] = {0};
	int places[CHUNK_ROWS];
	bool again[CHUNK_ROWS];
	int count = 0;

	for (int i = 0; i < typed->nrows; i++)
	{
		int64 row = chunk_row_number(typed, i);

		places[count] = i;
		rows[count] = rowset_has(rejected, row) ? 0 : row;
		count +=
			set_unique_hash(key, chunk_values(typed, i), chunk_nulls(typed, i), &hashes[count]);
	}
	met_meet(key->met, count, hashes, rows, again);
	for (int i = 0; i < count; i++)
	{
		if (!again[i])
			continue;
		rowset_add(key->met_again, chunk_row_number(typed, places[i]));
		waits[places[i]] = true;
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
