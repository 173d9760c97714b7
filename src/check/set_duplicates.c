/*
 * Duplicates: rows of one input with the same unique values. The key set says which rows may be
 * such, and usually that is none. Only those are compared, in SQL.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "check/set_duplicates.h"
#include "check/set_rows.h"
#include "check/set_unique.h"
#include "pg/clause.h"
#include "pg/text.h"

/* A key's duplicates, as they are read in the order of the rows. */
typedef struct Duplicates
{
	const UniqueKey *key;
	Spool *rows;       /* _row, the first row with its values, and the values as text */
	RowSet *claimed;   /* by first row: the values that have an owner */
	HTAB *late_owners; /* of LateOwner */
} Duplicates;

/* The owner of some values whose first row was rejected. */
typedef struct LateOwner
{
	int64 first;
	int64 row;
} LateOwner;

/* The rows that a key applies to and whose hashes repeat, whether they were deferred or not. */
static Spool *
spool_suspects(const SetChecks *checks, const UniqueKey *key)
{
	Spool *suspects = spool_create("winnow_suspects", checks->typed);
	MemoryContext caller = MemoryContextSwitchTo(checks->scratch);
	const TupleTableSlot *row;

	if (key->set != NULL)
		key_set_spool_repeats(key->set, suspects);
	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;
	     MemoryContextReset(checks->scratch))
		if (set_unique_covers(key, row->tts_values, row->tts_isnull) &&
		    (key->set == NULL ||
		     key_set_repeats(key->set, set_unique_hash(key, row->tts_values, row->tts_isnull))))
			spool_put(suspects, row->tts_values, row->tts_isnull);
	MemoryContextSwitchTo(caller);
	return suspects;
}

static Duplicates *
find_duplicates(const SetChecks *checks, const UniqueKey *key)
{
	Spool *suspects = spool_suspects(checks, key);
	Duplicates *duplicates = palloc(sizeof(Duplicates));
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(LateOwner), .hcxt = CurrentMemoryContext};

	*duplicates = (Duplicates){
		key, NULL, rowset_create(),
		hash_create("winnow owners", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	duplicates->rows = sql_spool(
		"winnow_duplicates",
		psprintf("SELECT _row, first, value FROM (SELECT r._row, %s AS value, "
	             "pg_catalog.min(r._row) OVER w AS first, pg_catalog.count(*) OVER w AS n "
	             "FROM winnow_suspects AS r WINDOW w AS (PARTITION BY %s)) AS counted "
	             "WHERE n OPERATOR(pg_catalog.>) 1 ORDER BY _row",
	             set_value_text(checks, key->values),
	             strings_join(clause_columns("r", checks->typed, key->values), ", ")),
		list_make1(suspects));
	spool_free(suspects);
	spool_next(duplicates->rows);
	return duplicates;
}

/* The row that is being read, or 0 at the end. */
static int64
current_row(const Duplicates *duplicates)
{
	const TupleTableSlot *slot = duplicates->rows->slot;

	return TTS_EMPTY(slot) ? 0 : DatumGetInt64(slot->tts_values[0]);
}

/* The first row that has its values. */
static int64
first_row(const Duplicates *duplicates)
{
	return DatumGetInt64(duplicates->rows->slot->tts_values[1]);
}

/* The lowest row that any key is at, or 0. */
static int64
next_row(const List *all)
{
	int64 lowest = 0;
	ListCell *cell;

	foreach (cell, all)
		if (current_row(lfirst(cell)) > 0 && (lowest == 0 || current_row(lfirst(cell)) < lowest))
			lowest = current_row(lfirst(cell));
	return lowest;
}

/* Reports the row that is being read, if another owns its values. */
static void
report_if_owned(const SetChecks *checks, const Duplicates *duplicates, int64 row)
{
	const UniqueKey *key = duplicates->key;
	int64 first = first_row(duplicates);
	const LateOwner *late = hash_search(duplicates->late_owners, &first, HASH_FIND, NULL);

	if (rowset_has(key->taken, row) || !rowset_has(duplicates->claimed, first))
		return;

	/* If the table may yet refuse the owner, its index is the one to check a second new row. */
	if (checks->table_may_refuse && key->is_indexed && fate_is_load(checks->fates, row) &&
	    !rowset_has(checks->fates->changed, row))
		return;
	set_report(checks, &key->label, row, TextDatumGetCString(duplicates->rows->slot->tts_values[2]),
	           "is also in row " INT64_FORMAT, late ? late->row : first);
}

/* Makes the row that is being read the owner of its values, unless they have one. */
static void
claim_values(const Duplicates *duplicates, int64 row)
{
	int64 first = first_row(duplicates);

	if (rowset_add(duplicates->claimed, first) && row != first)
		((LateOwner *) hash_search(duplicates->late_owners, &first, HASH_ENTER, NULL))->row = row;
}

/* Checks one row by all its keys. It claims its values only if it is still valid after that. */
static void
check_row(const SetChecks *checks, const List *all, int64 row)
{
	MemoryContext caller = MemoryContextSwitchTo(checks->scratch);
	ListCell *cell;

	foreach (cell, all)
		if (current_row(lfirst(cell)) == row)
			report_if_owned(checks, lfirst(cell), row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checks->scratch);
	foreach (cell, all)
	{
		const Duplicates *duplicates = lfirst(cell);

		if (current_row(duplicates) != row)
			continue;

		/* The key of a row that clashes is yet to be made by the trigger. */
		if (!rowset_has(checks->fates->rejected, row) &&
		    !(duplicates->key->is_match_key && rowset_has(checks->key_clashes, row)))
			claim_values(duplicates, row);
		spool_next(duplicates->rows);
	}
}

void
set_duplicates_check(SetChecks *checks)
{
	List *all = NIL;
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		UniqueKey *key = lfirst(cell);

		if (key->set != NULL ? key_set_has_repeats(key->set) : checks->rows->count > 1)
			all = lappend(all, find_duplicates(checks, key));
		if (key->set != NULL)
			key_set_free(key->set);
		key->set = NULL;
	}
	for (int64 row; (row = next_row(all)) > 0;)
		check_row(checks, all, row);
	foreach (cell, all)
	{
		const Duplicates *duplicates = lfirst(cell);

		spool_free(duplicates->rows);
		hash_destroy(duplicates->late_owners);
	}
}
