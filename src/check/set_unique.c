/* Values that must not repeat: their hashes, and the rows of the target that have them. */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "check/set_unique.h"
#include "ledger/place.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/deadline.h"
#include "pg/table.h"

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
}

uint64
set_unique_hash(const UniqueKey *key, const Datum *values, const bool *nulls)
{
	uint64 hash = 0;

	for (int i = 0; i < list_length(key->values); i++)
		if (!nulls[list_nth_int(key->values, i)])
			hash =
				hash_combine64(hash, DatumGetUInt64(FunctionCall2Coll(
										 &key->hashers[i], key->collations[i],
										 values[list_nth_int(key->values, i)], Int64GetDatum(0))));
	return hash;
}

void
set_unique_note(SetChecks *checks, const Datum *values, const bool *nulls)
{
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		UniqueKey *key = lfirst(cell);

		key->saw_null = key->saw_null || key_has_null(key->values, nulls);
		checks->saw_null_key = checks->saw_null_key || (key->is_match_key && key->saw_null);
		if (key->set != NULL && set_unique_covers(key, values, nulls))
			key_set_probe(key->set, set_unique_hash(key, values, nulls), true);
	}
}

/* The condition that a typed row, r, is one that a key applies to. */
static char *
unique_subject(const SetChecks *checks, const UniqueKey *key)
{
	if (!key->nulls_match)
		return set_subject(checks, key->values, key->filter);
	return key->filter < 0 ? "true" : psprintf("r.c%d", key->filter + 1);
}

/* Takes a row's number and its values as text. An unchanged row has found itself. */
static void
report_taken(TupleTableSlot *row, void *arg)
{
	const KeyCall *call = arg;
	const SetChecks *checks = call->checks;
	int64 number = DatumGetInt64(row->tts_values[0]);

	if (rowset_has(checks->fates->unchanged, number))
		return;
	rowset_add(call->key->taken, number);
	set_report(checks, &call->key->label, number, TextDatumGetCString(row->tts_values[1]),
	           "is already in %s", get_rel_name(checks->binding->relid));
}

/* The condition that a row of the target, t, has the values of a typed row, r. */
static char *
same_values(const SetChecks *checks, const UniqueKey *key)
{
	char *same = (key->nulls_match && key->saw_null ? clause_not_distinct : clause_equal)(
		key->in_table, clause_columns("r", checks->typed, key->values), checks->typed, key->values);

	return key->table_filter ? psprintf("%s AND %s", same, key->table_filter) : same;
}

/* The valid rows that are to be merged. */
static Spool *
spool_changed(const SetChecks *checks, Spool *all)
{
	Spool *changed = spool_create("winnow_changed", checks->typed);
	const TupleTableSlot *row;

	for (spool_rewind(all); (row = spool_next(all)) != NULL;)
		if (rowset_has(checks->fates->changed, typed_row_number(row)) &&
		    fate_is_load(checks->fates, typed_row_number(row)))
			spool_put(changed, row->tts_values, row->tts_isnull);
	return changed;
}

/*
 * Takes a row's number, its values as text, and whether the row that has them is about to give
 * them up. If so, the index has the last word.
 */
static void
report_unless_freed(TupleTableSlot *row, void *arg)
{
	if (DatumGetBool(row->tts_values[2]))
		((KeyCall *) arg)->checks->frees_values = true;
	else
		report_taken(row, arg);
}

/* In a merge, the row that has the values may be the row itself, or one that gives them up. */
static void
find_taken_in_merge(SetChecks *checks, UniqueKey *key, Spool *all)
{
	const char *same = same_values(checks, key);
	Spool *changed = spool_changed(checks, all);

	set_query(
		checks,
		psprintf(
			"SELECT r._row, %1$s, freed.part IS NOT NULL FROM winnow_rows AS r JOIN %2$s AS t "
			"ON %3$s AND (%4$s) IS NOT TRUE LEFT JOIN (SELECT DISTINCT t.tableoid AS part, t.ctid "
			"FROM winnow_changed AS r JOIN %2$s AS t ON %4$s WHERE (%3$s AND %5$s) IS NOT TRUE) AS freed "
			"ON freed.part OPERATOR(pg_catalog.=) t.tableoid AND freed.ctid OPERATOR(pg_catalog.=) t.ctid "
			"WHERE %5$s",
			set_value_text(checks, key->values), key->table, same, set_same_key(checks),
			unique_subject(checks, key)),
		list_make2(checks->rows, changed), report_unless_freed, &(KeyCall){checks, key});
	spool_free(changed);
}

static void
find_taken(SetChecks *checks, UniqueKey *key, bool rows_change)
{
	const char *same = same_values(checks, key);

	if (rows_change)
		same = psprintf("%s AND (%s) IS NOT TRUE", same, set_same_key(checks));
	set_query(
		checks,
		psprintf("SELECT r._row, %s FROM winnow_rows AS r WHERE %s AND EXISTS "
	             "(SELECT FROM %s AS t WHERE %s)",
	             set_value_text(checks, key->values), unique_subject(checks, key),
	             citus_lookup(checks->binding->relid, key->table, "t", "winnow_rows AS r", same),
	             same),
		NIL, report_taken, &(KeyCall){checks, key});
}

void
set_unique_in_table(SetChecks *checks, UniqueKey *key, Spool *all)
{
	Deadline deadline = {.limit = key->time_limit};
	bool rows_change = checks->fates->changed->count > 0;
	SavedUserContext saved_user;

	if (key->in_table == NIL)
		return;
	place_enter("check", key->label.name);
	saved_user = user_context_enter_path(key->search_path);
	deadline_start(&deadline);
	if (rows_change && key->is_indexed && mode_merges(checks->binding->source->target->mode) &&
	    table_shows_places(checks->binding->relid))
		find_taken_in_merge(checks, key, all);
	else
		find_taken(checks, key, rows_change);
	deadline_stop(&deadline);
	user_context_leave(saved_user);
}
