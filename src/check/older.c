/* Following the rows that earlier runs loaded through a unit's changes to them. */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/uuid.h"

#include "check/older.h"
#include "check/set_match.h"
#include "pg/digest.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/row_counts.h"
#include "pg/versions.h"

/* What a source knows a row by. Its columns are positions among the table's live ones. */
typedef struct Outlook
{
	const Binding *binding;
	List *key;
	Digester *of_key;
	Digester *of_rest;
	Digester *of_all;
	Renderer *key_renderer;
	bool repeats_key; /* of an earlier outlook */
} Outlook;

struct Older
{
	const Target *target;
	Oid relid;
	int64 updated; /* the transaction's statistic at the start */
	Snapshot start;
	Snapshot before_rules;

	/* While the rows are followed. */
	TupleDesc columns;
	List *outlooks;
	Versions *versions;
	Spool *changes;
	MemoryContext scratch;
};

/* The columns of winnow_changes: the digests of a row as it was and as it is, and its new key. */
enum
{
	DIGEST_KEY, /* null for a key that matches nothing */
	DIGEST_REST,
	DIGEST_ALL,
	NDIGESTS,
	NEW_KEY = 2 * NDIGESTS
};

/* Notes the start. */
Older *
older_begin(const Target *target)
{
	Older *older;

	if (target->mode != MODE_INSERT && !mode_merges(target->mode))
		return NULL;
	older = palloc0(sizeof(Older));
	older->target = target;
	older->relid = target_relation(target, AccessShareLock);
	older->updated = table_updates(older->relid);
	older->start = snapshot_take();
	return older;
}

/* Notes the end of the load. */
void
older_before_rules(Older *older)
{
	if (older != NULL)
		older->before_rules = snapshot_take();
}

/* The positions of some of a binding's columns among the live ones. */
static List *
positions(const Older *older, const Binding *binding, const List *columns)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, columns)
		found = lappend_int(
			found, desc_find(older->columns, desc_name(binding->columns, lfirst_int(cell))));
	return found;
}

/* Adds a source's outlook, unless another source has the same. */
static void
add_outlook(Older *older, const Binding *binding)
{
	Outlook *outlook = palloc0(sizeof(Outlook));
	List *all = positions(older, binding, binding->supplied);
	ListCell *cell;

	foreach (cell, older->outlooks)
	{
		const Binding *other = ((const Outlook *) lfirst(cell))->binding;

		if (equal(other->supplied, binding->supplied))
			return;
		outlook->repeats_key = outlook->repeats_key || equal(other->key, binding->key);
	}
	outlook->binding = binding;
	outlook->key = positions(older, binding, binding->key);
	outlook->of_key = digester_create(older->columns, outlook->key);
	outlook->of_rest = digester_create(older->columns, list_difference_int(all, outlook->key));
	outlook->of_all = digester_create(older->columns, all);
	outlook->key_renderer =
		renderer_create(desc_select(older->columns, outlook->key), list_length(outlook->key));
	older->outlooks = lappend(older->outlooks, outlook);
}

/*
 * Finds the outlooks that are worth reading the table for. Without a procedure, those are the ones
 * whose key can match nothing: there a trigger's change would let a row load twice.
 */
static void
find_outlooks(Older *older, bool ran_procedure)
{
	ListCell *cell;

	older->columns = relation_columns(older->relid);
	foreach (cell, target_sources(older->target))
	{
		const Binding *binding = binding_as_fed(lfirst(cell));

		if (binding->key != NIL &&
		    (ran_procedure ||
		     (!binding->nulls_match && !key_is_required(binding->columns, binding->key))))
			add_outlook(older, binding);
	}
}

/* Sets the digests of a version of a row. */
static void
digest_version(const Outlook *outlook, const TupleTableSlot *row, Datum *values, bool *nulls)
{
	Digester *digesters[NDIGESTS] = {outlook->of_key, outlook->of_rest, outlook->of_all};

	for (int i = 0; i < NDIGESTS; i++)
		values[i] =
			datumCopy(digest_row(digesters[i], row->tts_values, row->tts_isnull), false, UUID_LEN);
	nulls[DIGEST_KEY] =
		!outlook->binding->nulls_match && key_has_null(outlook->key, row->tts_isnull);
}

/* A row's key, as texts. */
static Datum
render_key(const Outlook *outlook, const TupleTableSlot *row)
{
	Datum *values = palloc(sizeof(Datum) * list_length(outlook->key));
	bool *nulls = palloc(sizeof(bool) * list_length(outlook->key));

	for (int i = 0; i < list_length(outlook->key); i++)
	{
		values[i] = row->tts_values[list_nth_int(outlook->key, i)];
		nulls[i] = row->tts_isnull[list_nth_int(outlook->key, i)];
	}
	return render_array(outlook->key_renderer, values, nulls);
}

/* Has one of a change's digests stayed the same? */
static bool
stays(const Datum *values, int digest)
{
	return datumIsEqual(values[digest], values[NDIGESTS + digest], false, UUID_LEN);
}

/* Notes what a source would see of a row's change. */
static void
note_change(const Older *older, const Outlook *outlook, const TupleTableSlot *was,
            const TupleTableSlot *is)
{
	Datum values[NEW_KEY + 1] = {0};
	bool nulls[NEW_KEY + 1] = {false};

	digest_version(outlook, was, values, nulls);
	digest_version(outlook, is, values + NDIGESTS, nulls + NDIGESTS);
	if (stays(values, DIGEST_ALL))
		return;
	/* A row that is found by its key may have been merged, which is no change to remember. */
	if (!nulls[DIGEST_KEY] &&
	    (older->before_rules == NULL || !versions_stood(older->versions, was, older->before_rules)))
		return;
	nulls[NEW_KEY] = nulls[NDIGESTS + DIGEST_KEY] || stays(values, DIGEST_KEY);
	if (!nulls[NEW_KEY] && !nulls[DIGEST_KEY] && outlook->repeats_key)
		return;
	if (!nulls[NEW_KEY])
		values[NEW_KEY] = render_key(outlook, is);
	spool_put(older->changes, values, nulls);
}

/* Notes what became of a row. */
static void
follow(const TupleTableSlot *was, void *arg)
{
	const Older *older = arg;
	const TupleTableSlot *is = versions_newest(older->versions, was->tts_tableOid, was->tts_tid);
	MemoryContext caller = MemoryContextSwitchTo(older->scratch);
	ListCell *cell;

	foreach (cell, is ? older->outlooks : NIL)
		note_change(older, lfirst(cell), was, is);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(older->scratch);
}

/* Remembers the rows that have no key, or a new one. A stray keeps its pushed digest. */
static void
remember_strays(const Older *older)
{
	store_run_over(
		"WITH c AS (SELECT *, row_number() OVER (PARTITION BY was) AS n FROM ("
		"  SELECT coalesce(was_key, was_all) AS was, coalesce(is_key, is_all) AS stored, new_key, "
		"    CASE WHEN is_key IS NULL THEN was_all ELSE coalesce(was_key, was_all) END AS digest "
		"  FROM winnow_changes WHERE is_key IS NULL OR new_key IS NOT NULL) AS strayed), "
		"s AS (SELECT ctid AS place, digest, stored AS was, row_number() OVER (PARTITION BY stored) AS n "
		"  FROM winnow._stray WHERE target = $1 AND stored IN (SELECT was FROM c)), "
		"followed AS (SELECT place, coalesce(s.digest, c.digest) AS digest, new_key, stored "
		"  FROM c LEFT JOIN s USING (was, n)), "
		"gone AS (DELETE FROM winnow._stray WHERE ctid IN (SELECT place FROM followed)) "
		"INSERT INTO winnow._stray SELECT $1, digest, new_key, stored FROM followed WHERE digest <> stored",
		ARGS(arg_text(older->target->name)), list_make1(older->changes));
}

/* Remembers the other values of the rows that have a key, as they were pushed and as they are. */
static void
remember_altered(const Older *older)
{
	Spool *digests = store_spool(
		"winnow_digests",
		"SELECT DISTINCT ON (is_key) is_key AS key_digest, coalesce(pushed, was_rest) AS pushed, "
		"is_rest AS stored FROM winnow_changes LEFT JOIN winnow._altered "
		"ON (target, key_digest, stored) = ($1, was_key, was_rest) "
		"WHERE is_key IS NOT NULL AND coalesce(was_rest <> is_rest OR pushed <> is_rest, false) "
		"ORDER BY is_key, _altered.pushed IS NULL",
		ARGS(arg_text(older->target->name)), list_make1(older->changes));

	if (digests->count > 0)
		set_store_altered(older->target, digests);
	spool_free(digests);
}

/* Finds the changed rows, and remembers them. */
static void
follow_all(Older *older)
{
	Persona persona = persona_enter_path(NULL);

	setting_pin("DateStyle", "ISO");
	older->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow older rows", ALLOCSET_DEFAULT_SIZES);
	older->changes =
		spool_create("winnow_changes", desc_of("was_key", UUIDOID, "was_rest", UUIDOID, "was_all",
	                                           UUIDOID, "is_key", UUIDOID, "is_rest", UUIDOID,
	                                           "is_all", UUIDOID, "new_key", TEXTARRAYOID, NULL));
	older->versions = versions_open(older->relid, older->columns, older->start);
	versions_each_ended(older->versions, follow, older);
	versions_close(older->versions);
	if (older->changes->count > 0)
	{
		remember_strays(older);
		remember_altered(older);
	}
	spool_free(older->changes);
	persona_leave(persona);
}

/* Follows the rows, if the statistics show more updates than are known. */
void
older_end(Older *older, int64 known_updates, bool ran_procedure)
{
	if (older == NULL)
		return;
	if ((ran_procedure || table_has_reactions(older->relid)) &&
	    table_updates(older->relid) != older->updated + known_updates &&
	    table_has_versions(older->relid))
		find_outlooks(older, ran_procedure);
	if (older->outlooks != NIL)
		follow_all(older);
	UnregisterSnapshot(older->before_rules);
	UnregisterSnapshot(older->start);
}
