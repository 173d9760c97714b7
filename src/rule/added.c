/* The rows that a target's insert rules have added. */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "exec/typed_keys.h"
#include "ledger/key_hashes.h"
#include "pg/clause.h"
#include "pg/key_text.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/sql.h"
#include "pg/table.h"
#include "rule/added.h"

/* The condition that a row of the target, t, has the key that a remembered one, k, was given. */
static char *
has_stored_key(TupleDesc key, const Spool *known)
{
	return clause_not_distinct(clause_columns("t", key, desc_all(key)),
	                           clause_columns("k", known->desc, desc_all(key)), key, desc_all(key));
}

/* The positions among some rows of the key that the rule's view gives; NIL if it gives none. */
static List *
own_key(const RuleShape *shape, TupleDesc rows)
{
	List *key = NIL;
	ListCell *cell;

	foreach (cell, shape->naming)
		key = lappend_int(key, desc_find(rows, desc_name(shape->table_columns, lfirst_int(cell))));
	return key;
}

/* The hash by which a row, v, is known: of its own key or, without a whole one, its values. */
static char *
identity_digest(const Rule *rule, TupleDesc rows)
{
	List *key = clause_columns("v", rows, own_key(rule_shape(rule), rows));
	char *values = clause_digest(clause_columns("v", rows, desc_all(rows)));

	return key ? psprintf("CASE WHEN %s THEN %s ELSE %s END", clause_any_null(key), values,
	                      clause_digest(key))
	           : values;
}

/* The digest of each of some rows. */
static Spool *
spool_digests(const Rule *rule, Spool *rows)
{
	return sql_spool(
		"winnow_digests",
		psprintf("SELECT %s AS digest FROM %s AS v", identity_digest(rule, rows->desc), rows->name),
		list_make1(rows));
}

/* Leaves out the rows that are there. */
Spool *
added_leave_out(const Rule *rule, Spool *rows, TupleDesc key)
{
	SqlArg map = key_hashes_find(rule->target->name, KEYS_ADDED);
	Spool *digests;
	Spool *known;
	Spool *rest;

	if (map.isnull)
		return rows;
	digests = spool_digests(rule, rows);
	known = typed_keys_read(
		"winnow_known", key,
		store_spool(
			"winnow_texts",
			"SELECT target_key, digest FROM winnow_digests JOIN winnow._key AS k ON " KEY_IS_UNDER(
				"digest"),
			ARGS(map), list_make1(digests)));
	rest =
		sql_spool(rows->name,
	              psprintf("SELECT * FROM %s AS v WHERE NOT EXISTS (SELECT FROM winnow_known AS k "
	                       "JOIN %s AS t ON %s WHERE k.digest OPERATOR(pg_catalog.=) %s)",
	                       rows->name, rule_table(rule), has_stored_key(key, known),
	                       identity_digest(rule, rows->desc)),
	              list_make2(rows, known));
	spool_free(known);
	spool_free(digests);
	spool_free(rows);
	return rest;
}

/*
 * Is a key with a null worth remembering? It may be other rows' too, so only where something would
 * change the row's values, by which it is otherwise found, and no procedure is there to delete it.
 */
static bool
values_may_change(const Target *target)
{
	bool changes = table_has_triggers_or_rules(target_find_relation(target));
	ListCell *cell;

	foreach (cell, rules_get(target, NULL))
	{
		const Rule *rule = lfirst(cell);

		if (!status_runs(rule->status))
			continue;
		if (rule->type == RULE_MANUAL && rule->recon == RECON_DELETES)
			return false;
		changes = changes || rule->type == RULE_UPDATE || rule->type == RULE_MANUAL;
	}
	return changes;
}

/* Has a row, by name, the very key that the table gave it? */
static bool
has_own_key(const TupleTableSlot *row, const TupleTableSlot *key)
{
	for (int i = 0; i < key->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(key->tts_tupleDescriptor, i);
		int column = desc_find(row->tts_tupleDescriptor, NameStr(attr->attname));

		if (column < 0 || row->tts_isnull[column] ||
		    !datum_image_eq(row->tts_values[column], key->tts_values[i], attr->attbyval,
		                    attr->attlen))
			return false;
	}
	return true;
}

/* The digest and the key of each row that its own key will not find. */
static Spool *
spool_rekeyed(const Rule *rule, Spool *rows, Spool *keys)
{
	Spool *rekeyed =
		spool_create("winnow_rekeyed", desc_of("digest", UUIDOID, "target_key", TEXTOID, NULL));
	Spool *digests = spool_digests(rule, rows);
	const KeyText *writer = key_text_create(keys->desc, desc_all(keys->desc));
	bool keeps_nulls = values_may_change(rule->target);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow added", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	spool_rewind(rows);
	for (spool_rewind(keys); spool_next(keys) && spool_next(rows) && spool_next(digests);
	     MemoryContextReset(scratch))
	{
		const TupleTableSlot *key = keys->slot;

		if (memchr(key->tts_isnull, true, keys->desc->natts) ? keeps_nulls
		                                                     : !has_own_key(rows->slot, key))
		{
			const text *written = key_text_write(writer, key->tts_values, key->tts_isnull);

			spool_put(rekeyed, (Datum[]){digests->slot->tts_values[0], PointerGetDatum(written)},
			          (bool[]){false, written == NULL});
		}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	spool_free(digests);
	return rekeyed;
}

/* Remembers the rows, unless a trigger kept some back and the turns are lost. */
void
added_remember(const Rule *rule, Spool *rows, Spool *keys)
{
	Spool *rekeyed;

	if (rows->count != keys->count || rows->count == 0)
		return;
	rekeyed = spool_rekeyed(rule, rows, keys);
	key_hashes_write(rule->target->name, KEYS_ADDED, "SELECT *, NULL, NULL FROM winnow_rekeyed",
	                 NULL, list_make1(rekeyed));
	spool_free(rekeyed);
}
