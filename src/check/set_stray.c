/*
 * Rows that their pushed key does not find in the target. One whose key a trigger changed is given
 * the stored key, and is then matched as any other. One with a null in its key is known by all its
 * values, and equal ones are counted. One that could not be followed is lost: known only to have
 * loaded.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "check/set_stray.h"
#include "check/set_unique.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/text.h"
#include "pg/versions.h"

/* The kinds of row in winnow._stray. */
#define KEYED "(stored_key IS NULL) = false"
#define UNKEYED "(stored_key IS NULL) = true AND stored IS NOT NULL"
#define LOST "(stored_key IS NULL) = true AND stored IS NULL"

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

/* The condition that a typed row's key matches nothing. */
static const char *
is_unkeyed(const SetChecks *checks, const char *alias)
{
	return checks->binding->nulls_match ? "false" : clause_any_null(key_of(checks, alias));
}

/* The hash by which a pushed row, r, is known when it comes again. */
static char *
identity_digest(const SetChecks *checks)
{
	return psprintf("CASE WHEN %s THEN %s ELSE %s END", is_unkeyed(checks, "r"),
	                values_digest(checks, "r"), clause_digest(key_of(checks, "r")));
}

/* Is a stray of the target remembered, of one kind? */
static bool
has_strays(const SetChecks *checks, const char *kind)
{
	return store_run(psprintf("SELECT FROM winnow._stray WHERE target = $1 AND %s LIMIT 1", kind),
	                 ARGS(arg_text(checks->binding->source->target->name)))
	           ->nrows > 0;
}

/* Forgets what became of earlier rows, now that the target has none. */
void
set_match_forget(const SetChecks *checks)
{
	const Source *source = checks->binding->source;

	if (!source_is_shard(source))
		store_run("WITH strays AS (DELETE FROM winnow._stray WHERE target = $1) "
		          "DELETE FROM winnow._altered WHERE target = $1",
		          ARGS(arg_text(source->target->name)));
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
		"WITH altered AS (SELECT s.digest, stored, least(count(*), n) AS n FROM winnow._stray AS s "
		"  JOIN winnow_theirs AS t ON t.digest = stored WHERE target = $1 AND stored_key IS NULL "
		"  GROUP BY s.digest, stored, t.n), "
		"held AS (TABLE winnow_theirs UNION ALL SELECT digest, n FROM altered "
		"  UNION ALL SELECT stored, -n FROM altered) "
		"SELECT _row FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY _row) "
		"  FROM winnow_ours) AS ours JOIN (SELECT digest, sum(n) FROM held GROUP BY 1) AS theirs "
		"USING (digest) WHERE row_number <= sum",
		ARGS(arg_text(target->name)), list_make2(ours, theirs), sql_collect_row_number, found);
	spool_free(theirs);
	spool_free(ours);
}

/* Adds to a set the rows that the target has under a key with a null, perhaps one that it made. */
void
set_find_unkeyed(const SetChecks *checks, RowSet *found)
{
	const Binding *binding = checks->binding;
	bool any_row;
	Spool *valid;

	if (binding->nulls_match ||
	    (!checks->saw_null_key && key_is_required(binding->columns, binding->key)))
		return;
	any_row = has_strays(checks, UNKEYED);
	if (!checks->saw_null_key && !any_row)
		return;
	valid = spool_valid(checks, any_row);
	if (valid->count > 0)
		count_off(checks, valid, found);
	spool_free(valid);
}

/* The rows that are remembered as lost. Under a policy, only here is an emptied table noticed. */
RowSet *
set_find_lost(const SetChecks *checks)
{
	Oid relid = checks->binding->relid;
	RowSet *lost = rowset_create();
	Spool *ours;

	if (!has_strays(checks, LOST))
		return lost;
	if (table_has_versions(relid) && table_has_no_rows(relid))
	{
		set_match_forget(checks);
		return lost;
	}
	ours = sql_spool(
		"winnow_ours",
		psprintf("SELECT _row, %s AS digest FROM winnow_rows AS r", identity_digest(checks)),
		list_make1(checks->rows));
	store_each("SELECT _row FROM winnow_ours WHERE digest IN "
	           "(SELECT digest FROM winnow._stray WHERE target = $1 AND " LOST ")",
	           ARGS(arg_text(checks->binding->source->target->name)), list_make1(ours),
	           sql_collect_row_number, lost);
	spool_free(ours);
	return lost;
}

/* Remembers as lost the rows that are not rejected, and that neither key nor values find. */
void
set_strays_remember_lost(const SetChecks *checks, bool keyed_too)
{
	const Target *target = checks->binding->source->target;
	Spool *valid = spool_valid(checks, keyed_too);
	RowSet *found = rowset_create();
	Spool *keyless =
		sql_spool("winnow_keyless",
	              psprintf("SELECT _row, %s AS digest FROM winnow_valid AS r WHERE NOT EXISTS "
	                       "(SELECT FROM %s AS t WHERE %s)",
	                       identity_digest(checks),
	                       citus_lookup(checks->binding->relid, target->relation, "t",
	                                    "winnow_valid AS r", set_same_key(checks)),
	                       set_same_key(checks)),
	              list_make1(valid));
	Spool *lost = spool_create("winnow_lost", keyless->desc);

	if (keyless->count > 0)
		set_find_unkeyed(checks, found);
	while (spool_next(keyless) != NULL)
		if (!rowset_has(found, DatumGetInt64(keyless->slot->tts_values[0])))
			spool_put(lost, keyless->slot->tts_values, keyless->slot->tts_isnull);
	if (lost->count > 0)
		store_run_over("INSERT INTO winnow._stray SELECT DISTINCT $1, digest FROM winnow_lost AS l "
		               "WHERE NOT EXISTS (SELECT FROM winnow._stray "
		               "WHERE (target, digest) = ($1, l.digest) AND " LOST ")",
		               ARGS(arg_text(target->name)), list_make1(lost));
	spool_free(lost);
	spool_free(keyless);
	spool_free(valid);
}

/*
 * Gives rows other keys, from a spool of _row and the key's columns, in the rows' order. Before
 * their twins have been sought, the new keys must be noted.
 */
static void
replace_keys(SetChecks *checks, Spool *keys, bool notes)
{
	const List *key = checks->binding->key;
	int width = checks->typed->natts;
	Spool *copy = spool_create("winnow_rekeyed", checks->typed);
	const TupleTableSlot *next = spool_next(keys);
	MemoryContext caller = MemoryContextSwitchTo(checks->scratch);
	TupleTableSlot *row;

	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
		spool_put(copy, row->tts_values, row->tts_isnull);
	spool_clear(checks->rows);
	for (; (row = spool_next(copy)) != NULL; MemoryContextReset(checks->scratch))
	{
		bool has_new = next != NULL && DatumGetInt64(next->tts_values[0]) ==
		                                   DatumGetInt64(row->tts_values[width - 1]);

		for (int i = 0; has_new && i < list_length(key); i++)
		{
			row->tts_values[list_nth_int(key, i)] = next->tts_values[i + 1];
			row->tts_isnull[list_nth_int(key, i)] = next->tts_isnull[i + 1];
		}
		spool_put(checks->rows, row->tts_values, row->tts_isnull);
		if (has_new && notes)
			set_unique_note(checks, row->tts_values, row->tts_isnull);
		if (has_new)
			next = spool_next(keys);
	}
	MemoryContextSwitchTo(caller);
	spool_free(copy);
}

/* The query of the known strays that the target still has, with their keys typed and numbered. */
static char *
living_strays(const SetChecks *checks)
{
	const Binding *binding = checks->binding;
	List *names = key_of(checks, NULL);
	List *typed = NIL;

	for (int i = 0; i < list_length(names); i++)
		typed = lappend(
			typed,
			psprintf(
				"stored_key[%d]::%s AS %s", i + 1,
				clause_type(TupleDescAttr(checks->typed, list_nth_int(binding->key, i))->atttypid),
				(char *) list_nth(names, i)));
	return psprintf(
		"SELECT *, pg_catalog.row_number() OVER (PARTITION BY digest ORDER BY %s) AS n "
		"FROM (SELECT digest, %s FROM winnow_known) AS r WHERE EXISTS (SELECT FROM %s AS t WHERE %s)",
		strings_join(names, ", "), strings_join(typed, ", "), binding->source->target->relation,
		binding_same_key(binding, checks->typed, binding->nulls_match));
}

/*
 * Finds the namesakes: rows that have not been given a key, and whose own is one that a stray has.
 * Where the target has lost that stray, it is forgotten, as the key is about to mean another row.
 */
static void
find_namesakes(SetChecks *checks, Spool *valid, Spool *rekeyed)
{
	const Binding *binding = checks->binding;
	const SqlArg *target = ARGS(arg_text(binding->source->target->name));
	List *theirs = clause_columns("t", binding->columns, binding->key);
	Spool *keys = sql_spool(
		"winnow_pushed_keys",
		psprintf(
			"SELECT r._row, %1$s AS stored, true AS is_held FROM winnow_valid AS r "
			"JOIN %2$s AS t ON %3$s WHERE NOT EXISTS "
			"(SELECT FROM winnow_keys AS k WHERE k._row OPERATOR(pg_catalog.=) r._row) UNION ALL "
			"SELECT r._row, %4$s, false FROM winnow_valid AS r "
			"WHERE NOT EXISTS (SELECT FROM %2$s AS t WHERE %3$s)",
			clause_digest(theirs), binding->source->target->relation, set_same_key(checks),
			clause_digest(key_of(checks, "r"))),
		list_make2(valid, rekeyed));

	store_run_over("DELETE FROM winnow._stray WHERE target = $1 AND stored_key IS NOT NULL "
	               "AND stored IN (SELECT stored FROM winnow_pushed_keys WHERE NOT is_held)",
	               target, list_make1(keys));
	store_each("SELECT _row FROM winnow_pushed_keys JOIN winnow._stray USING (stored) "
	           "WHERE target = $1 AND stored_key IS NOT NULL AND is_held",
	           target, list_make1(keys), sql_collect_row_number, checks->namesakes);
	spool_free(keys);
}

/* Gives the rows that were loaded under other keys those keys, where the target still has them. */
void
set_strays_rekey(SetChecks *checks)
{
	Spool *valid;
	Spool *ours;
	Spool *known;
	Spool *keys;

	if (!has_strays(checks, KEYED))
		return;
	valid = spool_valid(checks, true);
	ours = sql_spool("winnow_ours",
	                 psprintf("SELECT _row, %s AS digest, %s AS is_unkeyed FROM winnow_valid AS r",
	                          identity_digest(checks), is_unkeyed(checks, "r")),
	                 list_make1(valid));
	known = store_spool("winnow_known",
	                    "SELECT DISTINCT digest, stored_key FROM winnow._stray WHERE target = $1 "
	                    "AND " KEYED " AND digest IN (SELECT digest FROM winnow_ours)",
	                    ARGS(arg_text(checks->binding->source->target->name)), list_make1(ours));
	keys = sql_spool(
		"winnow_keys",
		psprintf(
			"SELECT _row, %s FROM (SELECT _row, digest, CASE WHEN is_unkeyed THEN "
			"pg_catalog.row_number() OVER (PARTITION BY digest ORDER BY _row) ELSE 1 END AS n "
			"FROM winnow_ours) AS o JOIN (%s) AS k ON o.digest OPERATOR(pg_catalog.=) k.digest "
			"AND o.n OPERATOR(pg_catalog.=) k.n ORDER BY _row",
			strings_join(key_of(checks, "k"), ", "), living_strays(checks)),
		list_make2(ours, known));
	find_namesakes(checks, valid, keys);
	spool_rewind(keys);
	if (keys->count > 0)
		replace_keys(checks, keys, true);
	spool_free(keys);
	spool_free(known);
	spool_free(ours);
	spool_free(valid);
}

/* Remembers the strays that have just been loaded, and gives their rows the stored keys. */
void
set_strays_remember(SetChecks *checks, Spool *strays)
{
	const char *has_key = psprintf("NOT %s", is_unkeyed(checks, "s"));
	Spool *found = sql_spool(
		"winnow_found",
		psprintf("SELECT CASE WHEN %1$s THEN %2$s ELSE %3$s END AS digest, "
	             "CASE WHEN %1$s THEN ARRAY[%4$s] END AS stored_key, "
	             "CASE WHEN %1$s THEN %7$s ELSE %5$s END AS stored FROM %6$s AS s "
	             "JOIN winnow_rows AS r ON r._row OPERATOR(pg_catalog.=) s._row",
	             has_key, identity_digest(checks), values_digest(checks, "r"),
	             clause_each(key_of(checks, "s"), "::pg_catalog.text", ", "),
	             values_digest(checks, "s"), strays->name, clause_digest(key_of(checks, "s"))),
		list_make2(strays, checks->rows));
	Spool *keys =
		sql_spool("winnow_keys",
	              psprintf("SELECT _row, %s FROM %s AS s WHERE %s ORDER BY _row",
	                       strings_join(key_of(checks, "s"), ", "), strays->name, has_key),
	              list_make1(strays));

	/* Where a key is unique, an earlier stray that had it is gone. */
	if (((const UniqueKey *) linitial(checks->uniques))->is_indexed)
		store_run_over("DELETE FROM winnow._stray WHERE target = $1 AND stored_key IS NOT NULL "
		               "AND stored IN (SELECT stored FROM winnow_found)",
		               ARGS(arg_text(checks->binding->source->target->name)), list_make1(found));
	store_run_over("INSERT INTO winnow._stray SELECT $1, * FROM winnow_found "
	               "WHERE digest IS DISTINCT FROM stored",
	               ARGS(arg_text(checks->binding->source->target->name)), list_make1(found));
	if (keys->count > 0)
		replace_keys(checks, keys, false);
	spool_free(keys);
	spool_free(found);
}
