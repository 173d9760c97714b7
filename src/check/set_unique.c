/*
 * Values that must not repeat. Twins within the input are first sought by hash, which is quick and
 * usually finds none; only rows whose hashes repeat are then compared, in SQL.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "common/hashfn.h"
#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "check/set_check.h"
#include "ledger/place.h"
#include "pg/clause.h"
#include "pg/compat.h"
#include "pg/deadline.h"
#include "pg/text.h"
#include "pg/citus.h"

typedef struct KeyCall
{
	SetChecks *checks;
	UniqueKey *key;
} KeyCall;

/* A key's twins, as they are met in the order of the rows. */
typedef struct Twins
{
	UniqueKey *key;
	Spool *rows;     /* _row, the first row with its values, and the values as text */
	RowSet *claimed; /* by first row: the values that a row which loads has taken */
	RowSet *winners;
} Twins;

/* Looks up how to hash a key's values. */
void
set_unique_prepare(const SetChecks *checks, UniqueKey *key)
{
	int count = list_length(key->values);

	key->taken = rowset_create();
	key->hashers = palloc(sizeof(FmgrInfo) * count);
	key->collations = palloc(sizeof(Oid) * count);
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(checks->typed, list_nth_int(key->values, i));
		Oid hasher = lookup_type_cache(getBaseType(attr->atttypid),
		                               TYPECACHE_EQ_OPR | TYPECACHE_HASH_EXTENDED_PROC)
		                 ->hash_extended_proc;

		type_equality(attr->atttypid);
		if (!OidIsValid(hasher))
		{
			key->hashers = NULL;
			return;
		}
		fmgr_info(hasher, &key->hashers[i]);
		key->collations[i] = attr->attcollation;
	}
	key->hashes = tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false, work_mem,
	                                    NULL, TUPLESORT_NONE);
}

/* Hashes a typed row's key. False if the check does not judge the row. */
bool
set_unique_hash(const UniqueKey *key, const Datum *values, const bool *nulls, uint64 *hash)
{
	if (key_has_null(key->values, nulls) ||
	    (key->filter >= 0 && (nulls[key->filter] || !DatumGetBool(values[key->filter]))))
		return false;
	*hash = 0;
	for (int i = 0; i < list_length(key->values); i++)
		*hash = hash_combine64(*hash, DatumGetUInt64(FunctionCall2Coll(
										  &key->hashers[i], key->collations[i],
										  values[list_nth_int(key->values, i)], Int64GetDatum(0))));
	return true;
}

/* Notes the keys of a spooled row. Hashing may allocate in the current memory context. */
void
set_checks_note(SetChecks *checks, const Datum *values, const bool *nulls)
{
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		const UniqueKey *key = lfirst(cell);
		uint64 hash;

		if (key->is_match_key && key_has_null(key->values, nulls))
			checks->saw_null_key = true;
		if (key->hashers && set_unique_hash(key, values, nulls, &hash))
			tuplesort_putdatum(key->hashes, UInt64GetDatum(hash), false);
	}
}

/* Reports a row whose values an earlier row has; 0 if it is not known which. */
static void
report_repeat(const SetChecks *checks, const UniqueKey *key, int64 row, Datum value, int64 earlier)
{
	set_report(checks, &key->label, row, TextDatumGetCString(value), "is also in %s",
	           earlier > 0 ? psprintf("row " INT64_FORMAT, earlier) : "an earlier row");
}

/*
 * Reports a row, followed by its values as text, that the target has; unless that is the row
 * itself.
 */
static void
report_taken(TupleTableSlot *row, void *arg)
{
	const KeyCall *call = arg;
	const SetChecks *checks = call->checks;
	int64 number = DatumGetInt64(row->tts_values[checks->typed->natts - 1]);
	Datum value = row->tts_values[checks->typed->natts];

	if (rowset_has(checks->fates->unchanged, number))
		return;
	rowset_add(call->key->taken, number);
	if (checks->sifting)
	{
		int64 first = set_first_met(call->key, row->tts_values, row->tts_isnull);

		report_repeat(checks, call->key, number, value, first < number ? first : 0);
	}
	else
		set_report(checks, &call->key->label, number, TextDatumGetCString(value),
		           "is already in %s", get_rel_name(checks->binding->relid));
}

/* Finds the rows whose values are in another row of the target. */
void
set_unique_in_table(SetChecks *checks, UniqueKey *key)
{
	const UniqueKey *first = linitial(checks->uniques);
	Deadline deadline = {.limit = key->time_limit};
	StringInfo found = makeStringInfo();
	Persona persona;

	if (checks->sifting ? !key->met_again : key->is_match_key || key->in_table == NIL)
		return;
	appendStringInfoString(found, clause_equal(key->in_table,
	                                           clause_columns("r", checks->typed, key->values),
	                                           checks->typed, key->values));
	if (key->table_filter != NULL)
		appendStringInfo(found, " AND %s", key->table_filter);
	if (first->is_match_key && checks->fates->changed->count > 0)
		appendStringInfo(found, " AND (%s) IS NOT TRUE", set_same_key(checks));

	place_enter("check", key->label.name);
	persona = persona_enter_path(key->search_path);
	deadline_start(&deadline);
	set_query(checks,
	          psprintf("SELECT r.*, %s FROM winnow_rows AS r WHERE %s AND EXISTS "
	                   "(SELECT FROM %s AS t WHERE %s)",
	                   set_value_text(checks, key->values),
	                   set_subject(checks, key->values, key->filter),
	                   citus_lookup(checks->binding->relid, key->table, "t", "winnow_rows AS r",
	                                found->data),
	                   found->data),
	          NIL, report_taken, &(KeyCall){checks, key});
	deadline_stop(&deadline);
	persona_leave(persona);
}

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

/* A key's twins, at the first of them; NULL if it has none. */
static Twins *
find_twins(const SetChecks *checks, UniqueKey *key)
{
	Spool *suspects = suspect_rows(checks, key);
	Twins *twins;

	if (suspects == NULL)
		return NULL;
	twins = palloc(sizeof(Twins));
	*twins = (Twins){key, NULL, rowset_create(), rowset_create()};
	twins->rows = sql_spool(
		"winnow_twins",
		psprintf(
			"SELECT _row, first, value FROM (SELECT r._row, %s AS value, pg_catalog.min(r._row) OVER w AS first, "
			"pg_catalog.count(*) OVER w AS n FROM %s AS r WHERE %s WINDOW w AS (PARTITION BY %s)) AS counted "
			"WHERE n OPERATOR(pg_catalog.>) 1 ORDER BY _row",
			set_value_text(checks, key->values), suspects->name,
			set_subject(checks, key->values, key->filter),
			strings_join(clause_columns("r", checks->typed, key->values), ", ")),
		list_make1(suspects));
	if (suspects != checks->rows)
		spool_free(suspects);
	spool_next(twins->rows);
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

/* Reports a row if an earlier one that loads has its values. */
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
	report_repeat(checks, twins->key, row, values[2],
	              rowset_has(twins->winners, first) ? first : 0);
}

/* Judges one row by all its keys. It claims its values only if it still stands after that. */
static void
judge_twin(const SetChecks *checks, const List *all, int64 row)
{
	ListCell *cell;

	foreach (cell, all)
		if (twins_row(lfirst(cell)) == row)
			report_twin(checks, lfirst(cell), row);
	foreach (cell, all)
	{
		Twins *twins = lfirst(cell);

		if (twins_row(twins) != row)
			continue;
		if (!rowset_has(checks->fates->rejected, row) &&
		    rowset_add(twins->claimed, DatumGetInt64(twins->rows->slot->tts_values[1])))
			rowset_add(twins->winners, row);
		spool_next(twins->rows);
	}
}

/* Of rows with equal values, lets the first valid one load. */
void
set_unique_in_input(SetChecks *checks)
{
	List *all = NIL;
	MemoryContext caller;
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		Twins *twins = find_twins(checks, lfirst(cell));

		if (twins != NULL)
			all = lappend(all, twins);
	}
	caller = MemoryContextSwitchTo(checks->scratch);
	for (int64 row; (row = next_twin(all)) > 0; MemoryContextReset(checks->scratch))
		judge_twin(checks, all, row);
	MemoryContextSwitchTo(caller);
	foreach (cell, all)
		spool_free(((Twins *) lfirst(cell))->rows);
}
