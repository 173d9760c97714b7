/* Values that must not repeat: their hashes, and the rows of the target that have them. */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "check/set_check.h"
#include "ledger/place.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/deadline.h"

typedef struct KeyCall
{
	SetChecks *checks;
	UniqueKey *key;
} KeyCall;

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
	if ((key_has_null(key->values, nulls) && !key->nulls_match) ||
	    (key->filter >= 0 && (nulls[key->filter] || !DatumGetBool(values[key->filter]))))
		return false;
	*hash = 0;
	for (int i = 0; i < list_length(key->values); i++)
		if (!nulls[list_nth_int(key->values, i)])
			*hash =
				hash_combine64(*hash, DatumGetUInt64(FunctionCall2Coll(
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
		UniqueKey *key = lfirst(cell);
		uint64 hash;

		key->saw_null = key->saw_null || key_has_null(key->values, nulls);
		checks->saw_null_key = checks->saw_null_key || (key->is_match_key && key->saw_null);
		if (key->hashers && set_unique_hash(key, values, nulls, &hash))
			tuplesort_putdatum(key->hashes, UInt64GetDatum(hash), false);
	}
}

/* The condition that a typed row, r, is one that a key judges. */
char *
set_unique_subject(const SetChecks *checks, const UniqueKey *key)
{
	if (!key->nulls_match)
		return set_subject(checks, key->values, key->filter);
	return key->filter < 0 ? "true" : psprintf("r.c%d", key->filter + 1);
}

/* Reports a row whose values another has; 0 if it is not known which. */
void
set_report_repeat(const SetChecks *checks, const UniqueKey *key, int64 row, Datum value,
                  int64 other)
{
	set_report(checks, &key->label, row, TextDatumGetCString(value), "is also in %s",
	           other > 0 ? psprintf("row " INT64_FORMAT, other) : "another row");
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
	int64 first = checks->sifting ? set_first_met(call->key, row->tts_values, row->tts_isnull) : 0;

	if (rowset_has(checks->fates->unchanged, number))
		return;
	/* A rejected row left its values to later ones, which may have been streamed since. */
	if (checks->sifting && (!rowset_has(call->key->met_again, number) || first > number))
		return;
	rowset_add(call->key->taken, number);
	if (checks->sifting)
		set_report_repeat(checks, call->key, number, value, first < number ? first : 0);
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

	if (checks->sifting ? key->met_again->count == 0 : key->is_match_key || key->in_table == NIL)
		return;
	appendStringInfoString(found,
	                       (key->nulls_match && key->saw_null ? clause_not_distinct : clause_equal)(
							   key->in_table, clause_columns("r", checks->typed, key->values),
							   checks->typed, key->values));
	if (key->table_filter != NULL)
		appendStringInfo(found, " AND %s", key->table_filter);
	if (!checks->sifting && first->is_match_key && checks->fates->changed->count > 0)
		appendStringInfo(found, " AND (%s) IS NOT TRUE", set_same_key(checks));

	place_enter("check", key->label.name);
	persona = persona_enter_path(key->search_path);
	deadline_start(&deadline);
	set_query(checks,
	          psprintf("SELECT r.*, %s FROM winnow_rows AS r WHERE %s AND EXISTS "
	                   "(SELECT FROM %s AS t WHERE %s)",
	                   set_value_text(checks, key->values), set_unique_subject(checks, key),
	                   citus_lookup(checks->binding->relid, key->table, "t", "winnow_rows AS r",
	                                found->data),
	                   found->data),
	          NIL, report_taken, &(KeyCall){checks, key});
	deadline_stop(&deadline);
	persona_leave(persona);
}
