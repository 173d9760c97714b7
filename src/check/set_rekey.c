/*
 * Rows that their pushed key does not find in the target. One whose key a trigger changed is given
 * the stored key, and is then matched as any other. One with a null in its key is known by all its
 * values, and equal ones are counted. One that could not be followed is lost: known only to have
 * loaded.
 */
#include "postgres.h"

#include "check/set_rekey.h"
#include "check/set_rewrite.h"
#include "check/set_unique.h"
#include "exec/typed_keys.h"
#include "ledger/key_hashes.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/text.h"

/* SQL: an entry, k, of the map $1 has a stored hash, as its index wants it said. */
#define HAS_STORED "k.map_id = $1 AND k.pushed IS NULL AND k.stored"

/* The key of a typed row under an alias. */
static List *
key_of(const SetChecks *checks, const char *alias)
{
	return clause_columns(alias, checks->typed, checks->binding->key);
}

/* A hash of all that a typed row supplies. */
static char *
values_digest(const SetChecks *checks, const char *alias)
{
	return clause_digest(clause_columns(alias, checks->typed, checks->binding->supplied));
}

static const char *
is_unkeyed(const SetChecks *checks, const char *alias)
{
	return binding_lacks_key(checks->binding, checks->typed, alias);
}

static char *
identity_digest(const SetChecks *checks)
{
	return binding_identity(checks->binding, checks->typed, "r");
}

static const char *
target_name(const SetChecks *checks)
{
	return checks->binding->source->target->name;
}

static SqlArg
find_map(const SetChecks *checks, KeyKind kind)
{
	return key_hashes_find(target_name(checks), kind);
}

/* The rows that are not rejected: all, or those with a null in their key. */
static Spool *
spool_valid(const SetChecks *checks, bool all)
{
	Spool *valid = spool_create("winnow_valid", checks->typed);
	const TupleTableSlot *row;

	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
		if ((all || key_has_null(checks->binding->key, row->tts_isnull)) &&
		    !rowset_has(checks->fates->rejected,
		                DatumGetInt64(row->tts_values[checks->typed->natts - 1])))
			spool_put(valid, row->tts_values, row->tts_isnull);
	return valid;
}

/* Adds to a set those of some rows that the target has under a key with a null. */
static void
count_off(const SetChecks *checks, Spool *rows, RowSet *found)
{
	const Binding *binding = checks->binding;
	const Target *target = binding->source->target;
	Spool *ours = sql_spool(
		"winnow_ours",
		psprintf("SELECT _row, %s AS digest FROM %s AS r", values_digest(checks, "r"), rows->name),
		list_make1(rows));
	Spool *theirs = sql_spool(
		"winnow_theirs",
		psprintf("SELECT %s AS digest, pg_catalog.count(*) AS n FROM %s AS t WHERE %s GROUP BY 1",
	             clause_digest(clause_columns("t", binding->columns, binding->supplied)),
	             target->relation,
	             clause_any_null(clause_columns("t", binding->columns, binding->key))),
		NIL);

	/* A row that was altered counts under the values that it was pushed with. */
	store_each(
		"WITH altered AS (SELECT source_key::uuid AS digest, stored, least(count(*), n) AS n FROM winnow._key AS k "
		"  JOIN winnow_theirs AS t ON " HAS_STORED " = t.digest GROUP BY source_key, stored, t.n), "
		"held AS (TABLE winnow_theirs UNION ALL SELECT digest, n FROM altered "
		"  UNION ALL SELECT stored, -n FROM altered) "
		"SELECT _row FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY _row) "
		"  FROM winnow_ours) AS ours JOIN (SELECT digest, sum(n) FROM held GROUP BY 1) AS theirs "
		"USING (digest) WHERE row_number <= sum",
		ARGS(find_map(checks, KEYS_UNKEYED)), list_make2(ours, theirs), sql_collect_row_number,
		found);
	spool_free(theirs);
	spool_free(ours);
}

void
set_find_unkeyed(const SetChecks *checks, RowSet *found)
{
	const Binding *binding = checks->binding;
	bool any_row;
	Spool *valid;

	if (binding->nulls_match ||
	    (!checks->saw_null_key && key_is_required(binding->columns, binding->key)))
		return;
	any_row = !find_map(checks, KEYS_UNKEYED).isnull;
	if (!checks->saw_null_key && !any_row)
		return;
	valid = spool_valid(checks, any_row);
	if (valid->count > 0)
		count_off(checks, valid, found);
	spool_free(valid);
}

/* A row is lost under the identity that it had in the table, which its entry may give. */
RowSet *
set_find_lost(const SetChecks *checks)
{
	SqlArg map = find_map(checks, KEYS_LOST);
	RowSet *lost = rowset_create();
	Spool *ours;

	if (map.isnull)
		return lost;
	ours = sql_spool(
		"winnow_ours",
		psprintf("SELECT _row, %s AS digest FROM winnow_rows AS r", identity_digest(checks)),
		list_make1(checks->rows));
	store_each("SELECT _row FROM (TABLE winnow_ours UNION ALL SELECT _row, stored FROM winnow_ours "
	           "  JOIN winnow._key ON map_id IN ($2, $3) AND source_key = digest::text) AS o "
	           "JOIN winnow._key AS k ON " KEY_IS_UNDER("digest"),
	           ARGS(map, find_map(checks, KEYS_REKEYED), find_map(checks, KEYS_UNKEYED)),
	           list_make1(ours), sql_collect_row_number, lost);
	spool_free(ours);
	return lost;
}

/* The number and the key of those of some typed rows that have one. */
static Spool *
spool_keys(const SetChecks *checks, Spool *rows)
{
	return sql_spool("winnow_keys",
	                 psprintf("SELECT _row, %s FROM %s AS s WHERE NOT %s ORDER BY _row",
	                          strings_join(key_of(checks, "s"), ", "), rows->name,
	                          is_unkeyed(checks, "s")),
	                 list_make1(rows));
}

void
set_remember_missing(const SetChecks *checks, Spool *stored, bool keyed_too)
{
	const Target *target = checks->binding->source->target;
	Spool *valid = spool_valid(checks, keyed_too);
	RowSet *found = rowset_create();
	Spool *keyless;
	Spool *lost;

	if (stored != NULL)
		set_replace(valid, checks->binding->key, spool_keys(checks, stored));
	keyless =
		sql_spool("winnow_keyless",
	              psprintf("SELECT %s AS digest, _row FROM winnow_valid AS r WHERE NOT EXISTS "
	                       "(SELECT FROM %s AS t WHERE %s)",
	                       identity_digest(checks),
	                       citus_lookup(checks->binding->relid, target->relation, "t",
	                                    "winnow_valid AS r", set_same_key(checks)),
	                       set_same_key(checks)),
	              list_make1(valid));
	if (keyless->count > 0)
		set_find_unkeyed(checks, found);
	if (checks->deletes != NULL)
		rowset_add_all(found, checks->deletes);
	lost = set_pick_others(keyless, "winnow_lost", found);
	key_hashes_write(target->name, KEYS_LOST, "SELECT digest, NULL, NULL, NULL FROM winnow_lost",
	                 NULL, list_make1(lost));
	spool_free(lost);
	spool_free(keyless);
	spool_free(valid);
}

/* The query of the known rows that the target still has, each numbered under its hash. */
static char *
living_rows(const SetChecks *checks)
{
	const Binding *binding = checks->binding;
	List *names = key_of(checks, NULL);
	List *typed = NIL;

	for (int i = 0; i < list_length(names); i++)
		typed = lappend(typed, psprintf("k%d AS %s", i + 1, (char *) list_nth(names, i)));
	return psprintf(
		"SELECT *, pg_catalog.row_number() OVER (PARTITION BY digest ORDER BY %s) AS n "
		"FROM (SELECT digest, %s FROM winnow_known) AS r WHERE EXISTS (SELECT FROM %s AS t WHERE %s)",
		strings_join(names, ", "), strings_join(typed, ", "), binding->source->target->relation,
		binding_same_key(binding, checks->typed, binding->nulls_match));
}

/*
 * Finds the clashes: rows that have not been given a key, and whose own is one that another row
 * was given. Where the target has lost that row, it is forgotten, as the key is about to mean this
 * one.
 */
static void
find_clashes(SetChecks *checks, SqlArg map, Spool *valid, Spool *rekeyed)
{
	const Binding *binding = checks->binding;
	List *theirs = clause_columns("t", binding->columns, binding->key);
	Spool *keys = sql_spool(
		"winnow_pushed_keys",
		psprintf(
			"SELECT r._row, %1$s AS digest, true AS is_held FROM winnow_valid AS r "
			"JOIN %2$s AS t ON %3$s WHERE NOT EXISTS "
			"(SELECT FROM winnow_keys AS k WHERE k._row OPERATOR(pg_catalog.=) r._row) UNION ALL "
			"SELECT r._row, %4$s, false FROM winnow_valid AS r "
			"WHERE NOT EXISTS (SELECT FROM %2$s AS t WHERE %3$s)",
			clause_digest(theirs), binding->source->target->relation, set_same_key(checks),
			clause_digest(key_of(checks, "r"))),
		list_make2(valid, rekeyed));

	key_map_delete(HAS_STORED " IN (SELECT digest FROM winnow_pushed_keys WHERE NOT is_held)",
	               ARGS(map), list_make1(keys));
	store_each("SELECT _row FROM winnow_pushed_keys JOIN winnow._key AS k ON " HAS_STORED
	           " = digest WHERE is_held",
	           ARGS(map), list_make1(keys), sql_collect_row_number, checks->key_clashes);
	spool_free(keys);
}

/* The search for duplicates must know the new keys. */
static void
take_keys(SetChecks *checks, Spool *keys)
{
	RowSet *rekeyed = rowset_create();
	const TupleTableSlot *row;

	for (spool_rewind(keys); (row = spool_next(keys)) != NULL;)
		rowset_add(rekeyed, DatumGetInt64(row->tts_values[0]));
	set_replace(checks->rows, checks->binding->key, keys);
	for (spool_rewind(checks->rows);
	     rekeyed->count > 0 && (row = spool_next(checks->rows)) != NULL;)
		if (rowset_has(rekeyed, typed_row_number(row)))
			set_unique_note(checks, row->tts_values, row->tts_isnull);
}

void
set_rekey(SetChecks *checks)
{
	SqlArg map = find_map(checks, KEYS_REKEYED);
	Spool *valid;
	Spool *ours;
	Spool *known;
	Spool *keys;

	if (map.isnull)
		return;
	valid = spool_valid(checks, true);
	ours = sql_spool("winnow_ours",
	                 psprintf("SELECT _row, %s AS digest, %s AS is_unkeyed FROM winnow_valid AS r",
	                          identity_digest(checks), is_unkeyed(checks, "r")),
	                 list_make1(valid));
	known = typed_keys_read(
		"winnow_known", desc_select(checks->typed, checks->binding->key),
		store_spool(
			"winnow_texts",
			"SELECT DISTINCT target_key, digest FROM winnow_ours JOIN winnow._key AS k ON " KEY_IS_UNDER(
				"digest"),
			ARGS(map), list_make1(ours)));
	keys = sql_spool(
		"winnow_keys",
		psprintf(
			"SELECT _row, %s FROM (SELECT _row, digest, CASE WHEN is_unkeyed THEN "
			"pg_catalog.row_number() OVER (PARTITION BY digest ORDER BY _row) ELSE 1 END AS n "
			"FROM winnow_ours) AS o JOIN (%s) AS k ON o.digest OPERATOR(pg_catalog.=) k.digest "
			"AND o.n OPERATOR(pg_catalog.=) k.n ORDER BY _row",
			strings_join(key_of(checks, "k"), ", "), living_rows(checks)),
		list_make2(ours, known));
	find_clashes(checks, map, valid, keys);
	take_keys(checks, keys);
	spool_free(known);
	spool_free(ours);
	spool_free(valid);
}

/* The number, the key and the two identities of each row that has a key, but not its pushed one. */
static Spool *
spool_rekeyed(const SetChecks *checks, Spool *stored)
{
	return sql_spool(
		"winnow_rekeyed",
		psprintf("SELECT s._row, %s, %s AS pushed, %s AS stored FROM %s AS s JOIN winnow_rows AS r "
	             "ON r._row OPERATOR(pg_catalog.=) s._row WHERE NOT %s AND NOT (%s) ORDER BY 1",
	             strings_join(key_of(checks, "s"), ", "), identity_digest(checks),
	             clause_digest(key_of(checks, "s")), stored->name, is_unkeyed(checks, "s"),
	             clause_same(key_of(checks, "s"), key_of(checks, "r"))),
		list_make2(stored, checks->rows));
}

static void
remember_rekeyed(const SetChecks *checks, Spool *rekeyed)
{
	int width = list_length(checks->binding->key);
	Spool *found = keys_written("winnow_found", rekeyed, 1, width);
	SqlArg map = find_map(checks, KEYS_REKEYED);

	/* Where a key is unique, an earlier row that had it is gone. */
	if (!map.isnull && ((const UniqueKey *) linitial(checks->uniques))->is_indexed)
		key_map_delete(HAS_STORED " IN (SELECT stored FROM winnow_found)", ARGS(map),
		               list_make1(found));
	key_hashes_write(
		target_name(checks), KEYS_REKEYED,
		"SELECT pushed, target_key, NULL, stored FROM winnow_found WHERE pushed <> stored ORDER BY 1",
		NULL, list_make1(found));
	spool_free(found);
}

static void
remember_unkeyed(const SetChecks *checks, Spool *stored)
{
	Spool *found =
		sql_spool("winnow_found",
	              psprintf("SELECT %s AS pushed, %s AS stored FROM %s AS s JOIN winnow_rows AS r "
	                       "ON r._row OPERATOR(pg_catalog.=) s._row WHERE %s",
	                       values_digest(checks, "r"), values_digest(checks, "s"), stored->name,
	                       is_unkeyed(checks, "s")),
	              list_make2(stored, checks->rows));

	key_hashes_write(target_name(checks), KEYS_UNKEYED,
	                 "SELECT pushed, NULL, NULL, stored FROM winnow_found WHERE pushed <> stored",
	                 NULL, list_make1(found));
	spool_free(found);
}

void
set_remember_keys(SetChecks *checks, Spool *stored)
{
	const Binding *binding = checks->binding;
	Spool *rekeyed = spool_rekeyed(checks, stored);

	if (!binding->nulls_match && !key_is_required(binding->columns, binding->key))
		remember_unkeyed(checks, stored);
	if (rekeyed->count > 0)
		remember_rekeyed(checks, rekeyed);
	set_replace(checks->rows, binding->key, rekeyed);
}
