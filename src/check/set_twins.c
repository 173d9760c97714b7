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

/* The order in which twins are judged: in turns, and within each by their numbers. */
typedef struct Order
{
	RowSet *losers;   /* if given, all the other rows can stand together, and come first */
	RowSet *yielding; /* these come last */
} Order;

typedef enum Turn
{
	TURN_SETTLED,
	TURN_BEATEN, /* by a settled row; what falls with them then claims nothing */
	TURN_OPEN,
	TURN_YIELDING
} Turn;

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

/* Is a row at some twins, and has another one that loads its values? */
static bool
is_repeat(const SetChecks *checks, const Twins *twins, int64 row)
{
	if (twins_row(twins) != row || rowset_has(twins->key->taken, row) ||
	    !rowset_has(twins->claimed, DatumGetInt64(twins->rows->slot->tts_values[1])))
		return false;
	/* If the table may yet refuse the first row, its index is the one to judge a second new one. */
	return !(checks->table_may_refuse && twins->key->is_indexed &&
	         fate_is_load(checks->fates, row) && !rowset_has(checks->fates->changed, row));
}

/* Reports such a row. */
static void
report_twin(const SetChecks *checks, const Twins *twins, int64 row)
{
	const Datum *values = twins->rows->slot->tts_values;
	int64 first = DatumGetInt64(values[1]);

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
		if (is_repeat(checks, lfirst(cell), row))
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

/* Is it a row's turn, if it has not had one? */
static bool
has_turn(const SetChecks *checks, const List *all, Order order, Turn turn, int64 row)
{
	ListCell *cell;

	if (turn == TURN_SETTLED)
		return !rowset_has(order.losers, row);
	if (turn != TURN_BEATEN)
		return turn == TURN_YIELDING || !rowset_has(order.yielding, row);
	foreach (cell, all)
		if (((Twins *) lfirst(cell))->key->label.severity == SEVERITY_ERROR &&
		    is_repeat(checks, lfirst(cell), row))
			return true;
	return false;
}

/* Judges the twins whose turn it is, and adds them to the judged ones. */
static void
judge_some(SetChecks *checks, const List *all, Order order, Turn turn, RowSet *judged)
{
	ListCell *cell;

	foreach (cell, all)
	{
		spool_rewind(((Twins *) lfirst(cell))->rows);
		spool_next(((Twins *) lfirst(cell))->rows);
	}
	for (int64 row; (row = next_twin(all)) > 0;)
	{
		if (has_turn(checks, all, order, turn, row) && rowset_add(judged, row))
			judge_twin(checks, all, row);
		foreach (cell, all)
			if (twins_row(lfirst(cell)) == row)
				spool_next(((Twins *) lfirst(cell))->rows);
	}
}

/* Judges all twins. */
static void
judge_all(SetChecks *checks, const List *all, Order order)
{
	RowSet *judged = rowset_create();
	Turn last = order.yielding->count > 0 ? TURN_YIELDING : TURN_OPEN;
	ListCell *cell;

	foreach (cell, all)
	{
		((Twins *) lfirst(cell))->claimed = rowset_create();
		((Twins *) lfirst(cell))->winners = rowset_create();
	}
	for (Turn turn = order.losers ? TURN_SETTLED : TURN_OPEN; turn <= last; turn++)
		judge_some(checks, all, order, turn, judged);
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

/* Judges all twins on a copy of the checks, in some memory that is first emptied. */
static SetChecks *
rehearse(const SetChecks *checks, const List *all, Order order, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	SetChecks *rehearsal;

	MemoryContextReset(memory);
	rehearsal = set_checks_rehearsal(checks);
	judge_all(rehearsal, all, order);
	MemoryContextSwitchTo(caller);
	return rehearsal;
}

/*
 * Finds the rows that should yield to their twins. One that claims a value may fall afterwards,
 * with its parent or its group, and would leave that value to nobody. So the judging is rehearsed,
 * each time with such rows last, and the rehearsal that rejects the fewest counts. Returns whether
 * any fell.
 */
static bool
find_yielding(const SetChecks *checks, const List *all, RowSet *best, MemoryContext memory)
{
	RowSet *fallen = rowset_create();
	int64 fewest = PG_INT64_MAX;
	bool grew = true;

	for (int i = 0; i < MAX_REHEARSALS && grew; i++)
	{
		const SetChecks *rehearsal = rehearse(checks, all, (Order){.yielding = fallen}, memory);

		if (rehearsal->fates->rejected->count < fewest)
		{
			fewest = rehearsal->fates->rejected->count;
			rowset_add_all(best, fallen);
		}
		grew = add_fallen_winners(rehearsal, all, fallen);
	}
	return fallen->count > 0;
}

/* A rehearsal's losers, in the current memory context. */
static RowSet *
find_losers(const SetChecks *checks, const List *all, const SetChecks *rehearsal,
            MemoryContext memory)
{
	RowSet *losers = rowset_create();
	MemoryContext caller = MemoryContextSwitchTo(memory);
	List *spools = NIL;
	const RowSet *found;
	ListCell *cell;

	foreach (cell, all)
		if (((Twins *) lfirst(cell))->key->label.severity == SEVERITY_ERROR)
			spools = lappend(spools, ((Twins *) lfirst(cell))->rows);
	found = rehearsal_losers(checks, rehearsal, spools);
	MemoryContextSwitchTo(caller);
	rowset_add_all(losers, found);
	return losers;
}

/*
 * The order that rejects no row for nothing. The rows that stand in the best rehearsal are settled,
 * with all that can join them. The others are rehearsed again, as a cycle among them can only stand
 * whole.
 */
static Order
find_order(const SetChecks *checks, const List *all)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow rehearsal", ALLOCSET_DEFAULT_SIZES);
	Order order = {.yielding = rowset_create()};
	bool moves = checks->dependencies != NIL && find_yielding(checks, all, order.yielding, memory);

	for (int i = 0; i < MAX_REHEARSALS && moves; i++)
	{
		const SetChecks *rehearsal = rehearse(checks, all, order, memory);
		int64 before = order.losers ? order.losers->count : PG_INT64_MAX;

		if (!add_fallen_winners(rehearsal, all, rowset_create()))
			break;
		moves = add_fallen_winners(rehearsal, all, order.yielding);
		order.losers = find_losers(checks, all, rehearsal, memory);
		moves = moves || order.losers->count < before;
	}
	MemoryContextDelete(memory);
	return order;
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
	judge_all(checks, all, find_order(checks, all));
	foreach (cell, all)
		spool_free(((Twins *) lfirst(cell))->rows);
}
