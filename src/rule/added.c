/* The rows that a target's insert rules have added. */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/census.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/sql.h"
#include "rule/added.h"

/* Is any row of a target remembered? */
static bool
has_added(const Target *target)
{
	return store_run("SELECT FROM winnow._added WHERE target = $1 LIMIT 1",
	                 ARGS(arg_text(target->name)))
	           ->nrows > 0;
}

/* Forgets the rows of an emptied table. */
void
added_forget_if_empty(const Target *target, Oid relid)
{
	if (has_added(target) && table_is_empty(relid))
		store_run("DELETE FROM winnow._added WHERE target = $1", ARGS(arg_text(target->name)));
}

/* The condition that a row of the target, t, has the key that a remembered one, k, was given. */
static char *
has_stored_key(TupleDesc key)
{
	List *stored = NIL;

	for (int i = 0; i < key->natts; i++)
		stored = lappend(stored, psprintf("k.stored_key[%d]::%s", i + 1,
		                                  clause_type(TupleDescAttr(key, i)->atttypid)));
	return clause_not_distinct(clause_columns("t", key, desc_all(key)), stored, key, desc_all(key));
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
	Spool *digests;
	Spool *known;
	Spool *rest;

	if (!has_added(rule->target))
		return rows;
	digests = spool_digests(rule, rows);
	known = store_spool("winnow_known",
	                    "SELECT digest, stored_key FROM winnow._added "
	                    "WHERE target = $1 AND digest IN (TABLE winnow_digests)",
	                    ARGS(arg_text(rule->target->name)), list_make1(digests));
	rest =
		sql_spool(rows->name,
	              psprintf("SELECT * FROM %s AS v WHERE NOT EXISTS (SELECT FROM winnow_known AS k "
	                       "JOIN %s AS t ON %s WHERE k.digest OPERATOR(pg_catalog.=) %s)",
	                       rows->name, rule_table(rule), has_stored_key(key),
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
	bool changes = table_has_reactions(target_find_relation(target));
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
spool_strays(const Rule *rule, Spool *rows, Spool *keys)
{
	Spool *strays =
		spool_create("winnow_strays", desc_of("digest", UUIDOID, "stored_key", TEXTARRAYOID, NULL));
	Spool *digests = spool_digests(rule, rows);
	const Renderer *renderer = renderer_create(keys->desc, keys->desc->natts);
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
			spool_put(strays,
			          (Datum[]){digests->slot->tts_values[0],
			                    render_array(renderer, key->tts_values, key->tts_isnull)},
			          (bool[]){false, false});
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	spool_free(digests);
	return strays;
}

/* Remembers the rows, unless a trigger kept some back and the turns are lost. */
void
added_remember(const Rule *rule, Spool *rows, Spool *keys)
{
	Persona persona;
	Spool *strays;

	if (rows->count != keys->count || rows->count == 0)
		return;
	persona = persona_enter_path(NULL);
	setting_pin("DateStyle", "ISO");
	strays = spool_strays(rule, rows, keys);
	persona_leave(persona);
	if (strays->count > 0)
		store_run_over(
			"INSERT INTO winnow._added SELECT DISTINCT ON (digest) $1, * FROM winnow_strays "
			"ON CONFLICT (target, digest) DO UPDATE SET stored_key = excluded.stored_key",
			ARGS(arg_text(rule->target->name)), list_make1(strays));
	spool_free(strays);
}
