/*
 * Twins: rows of one input with the same values. They are first sought by hash, which is quick and
 * usually finds none; only rows whose hashes repeat are then compared, in SQL.
 */
#include "postgres.h"

#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "check/set_depend.h"
#include "pg/clause.h"
#include "pg/compat.h"
#include "pg/text.h"

/* Each rehearsal reads all twins, and frees one more row of each value at least. */
#define MAX_REHEARSALS 16

/* A key's twins, as they are met in the order of the rows. */
typedef struct Twins
{
	UniqueKey *key;
	Spool *rows;     /* _row, the first row with its values, and the values as text */
	RowSet *claimed; /* by first row: the values that a row which loads has taken */
	RowSet *winners;
} Twins;

/* A sieve of the hashes that repeat, or NULL if none does. Ends the sort. */
static bloom_filter *
repeated_hashes(const SetChecks *checks, UniqueKey *key)
{
	bloom_filter *repeated = NULL;
	Datum previous = 0;
	Datum hash;
	bool isnull;

	tuplesort_performsort(key->hashes);
	for (bool first = true; sort_next_datum(key->hashes, &hash, &isnull); first = false)
	{
		if (!first && hash == previous)
		{
			if (repeated == NULL)
				repeated = bloom_create(checks->rows->count / 2 + 1, work_mem, 0);
			bloom_add_element(repeated, (unsigned char *) &hash, sizeof(hash));
		}
		previous = hash;
	}
	tuplesort_end(key->hashes);
	return repeated;
}

/* The rows that may have a twin; NULL if none does. */
static Spool *
suspect_rows(const SetChecks *checks, UniqueKey *key)
{
	bloom_filter *repeated;
	Spool *suspects;
	const TupleTableSlot *row;
	MemoryContext caller;

	if (key->hashers == NULL)
		return checks->rows;
	repeated = repeated_hashes(checks, key);
	if (repeated == NULL)
		return NULL;
	suspects = spool_create("winnow_suspects", checks->typed);
	caller = MemoryContextSwitchTo(checks->scratch);
	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;
	     MemoryContextReset(checks->scratch))
	{
		uint64 hash;

		if (set_unique_hash(key, row->tts_values, row->tts_isnull, &hash) &&
		    !bloom_lacks_element(repeated, (unsigned char *) &hash, sizeof(hash)))
			spool_put(suspects, row->tts_values, row->tts_isnull);
	}
	MemoryContextSwitchTo(caller);
	bloom_free(repeated);
	return suspects;
}

/* A key's twins; NULL if it has none. */
static Twins *
find_twins(const SetChecks *checks, UniqueKey *key)
{
	Spool *suspects = suspect_rows(checks, key);
	Twins *twins;

	if (suspects == NULL)
		return NULL;
	twins = palloc(sizeof(Twins));
	*twins = (Twins){.key = key};
	twins->rows = sql_spool(
		"winnow_twins",
		psprintf(
			"SELECT _row, first, value FROM (SELECT r._row, %s AS value, pg_catalog.min(r._row) OVER w AS first, "
			"pg_catalog.count(*) OVER w AS n FROM %s AS r WHERE %s WINDOW w AS (PARTITION BY %s)) AS counted "
			"WHERE n OPERATOR(pg_catalog.>) 1 ORDER BY _row",
			set_value_text(checks, key->values), suspects->name, set_unique_subject(checks, key),
			strings_join(clause_columns("r", checks->typed, key->values), ", ")),
		list_make1(suspects));
	if (suspects != checks->rows)
		spool_free(suspects);
	return twins;
}

/* The row that some twins are at, or 0 at their end. */
static int64
twins_row(const Twins *twins)
{
	return TTS_EMPTY(twins->rows->slot) ? 0 : DatumGetInt64(twins->rows->slot->tts_values[0]);
}

/* The lowest row that any of the keys' twins are at, or 0. */
static int64
next_twin(const List *all)
{
	int64 lowest = 0;
	ListCell *cell;

	foreach (cell, all)
		if (twins_row(lfirst(cell)) > 0 && (lowest == 0 || twins_row(lfirst(cell)) < lowest))
			lowest = twins_row(lfirst(cell));
	return lowest;
}

/* Reports a row if another one that loads has its values. */
static void
report_twin(const SetChecks *checks, const Twins *twins, int64 row)
{
	const Datum *values = twins->rows->slot->tts_values;
	int64 first = DatumGetInt64(values[1]);

	if (!rowset_has(twins->claimed, first) || rowset_has(twins->key->taken, row))
		return;
	/* If the table may yet refuse the first row, its index is the one to judge a second new one. */
	if (checks->table_may_refuse && twins->key->is_indexed && fate_is_load(checks->fates, row) &&
	    !rowset_has(checks->fates->changed, row))
		return;
	set_report_repeat(checks, twins->key, row, values[2],
	                  rowset_has(twins->winners, first) ? first : 0);
}

/* Judges one row by all its keys. It claims its values only if it still stands after that. */
static void
judge_twin(SetChecks *checks, const List *all, int64 row)
{
	MemoryContext caller = MemoryContextSwitchTo(checks->scratch);
	ListCell *cell;

	foreach (cell, all)
		if (twins_row(lfirst(cell)) == row)
			report_twin(checks, lfirst(cell), row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checks->scratch);
	if (rowset_has(checks->fates->rejected, row))
	{
		dependents_reject(checks, row);
		return;
	}
	foreach (cell, all)
	{
		Twins *twins = lfirst(cell);

		/* A namesake's key is yet to be made by the trigger. */
		if (twins_row(twins) == row &&
		    !(twins->key->is_match_key && rowset_has(checks->namesakes, row)) &&
		    rowset_add(twins->claimed, DatumGetInt64(twins->rows->slot->tts_values[1])))
			rowset_add(twins->winners, row);
	}
}

/* Judges, in their order, the twins that are in a set, or those that are not. */
static void
judge_some(SetChecks *checks, const List *all, const RowSet *set, bool members)
{
	ListCell *cell;

	foreach (cell, all)
	{
		spool_rewind(((Twins *) lfirst(cell))->rows);
		spool_next(((Twins *) lfirst(cell))->rows);
	}
	for (int64 row; (row = next_twin(all)) > 0;)
	{
		if (rowset_has(set, row) == members)
			judge_twin(checks, all, row);
		foreach (cell, all)
			if (twins_row(lfirst(cell)) == row)
				spool_next(((Twins *) lfirst(cell))->rows);
	}
}

/* Judges all twins. Those that yield come after the others. */
static void
judge_all(SetChecks *checks, const List *all, const RowSet *yielding)
{
	ListCell *cell;

	foreach (cell, all)
	{
		((Twins *) lfirst(cell))->claimed = rowset_create();
		((Twins *) lfirst(cell))->winners = rowset_create();
	}
	judge_some(checks, all, yielding, false);
	if (yielding->count > 0)
		judge_some(checks, all, yielding, true);
}

/* Adds the rows that claimed values and were then rejected to a set. Returns whether it grew. */
static bool
add_fallen_winners(const SetChecks *checks, const List *all, RowSet *fallen)
{
	int64 before = fallen->count;
	ListCell *cell;

	foreach (cell, all)
		for (int64 row = 0; (row = rowset_next(((Twins *) lfirst(cell))->winners, row)) > 0;)
			if (rowset_has(checks->fates->rejected, row))
				rowset_add(fallen, row);
	return fallen->count > before;
}

/*
 * The rows that should yield to their twins. One that claims a value may fall afterwards, with its
 * parent or its group, and would leave that value to nobody. So the judging is rehearsed, each time
 * with such rows last, and the rehearsal that rejects the fewest counts.
 */
static RowSet *
find_yielding(const SetChecks *checks, const List *all)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory =
		AllocSetContextCreate(caller, "winnow rehearsal", ALLOCSET_DEFAULT_SIZES);
	RowSet *fallen = rowset_create();
	RowSet *best = rowset_create();
	int64 fewest = PG_INT64_MAX;
	bool grew = true;

	for (int i = 0; i < MAX_REHEARSALS && grew; i++)
	{
		SetChecks *rehearsal;

		MemoryContextSwitchTo(memory);
		rehearsal = set_checks_rehearsal(checks);
		judge_all(rehearsal, all, fallen);
		MemoryContextSwitchTo(caller);
		if (rehearsal->fates->rejected->count < fewest)
		{
			fewest = rehearsal->fates->rejected->count;
			rowset_add_all(best, fallen);
		}
		grew = add_fallen_winners(rehearsal, all, fallen);
		MemoryContextReset(memory);
	}
	MemoryContextDelete(memory);
	return best;
}

/* Of rows with equal values, lets the first valid one load. */
void
set_unique_in_input(SetChecks *checks)
{
	List *all = NIL;
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		Twins *twins = find_twins(checks, lfirst(cell));

		if (twins != NULL)
			all = lappend(all, twins);
	}
	if (all == NIL)
		return;
	judge_all(checks, all, checks->dependencies ? find_yielding(checks, all) : rowset_create());
	foreach (cell, all)
		spool_free(((Twins *) lfirst(cell))->rows);
}
