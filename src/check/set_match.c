/* Matching rows with the target's by key: which are there already, and with which values. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "check/set_match.h"
#include "check/set_rekey.h"
#include "check/set_rewrite.h"
#include "check/source_keys.h"
#include "exec/typed_keys.h"
#include "ledger/key_hashes.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"

#define FEW_ROWS 1000

typedef struct Digesting
{
	Spool *digests;
	const RowSet *left_out;
} Digesting;

/* The key by which rows are matched, as a check; NULL if they are not. */
static UniqueKey *
match_key(const SetChecks *checks)
{
	UniqueKey *first = checks->uniques ? linitial(checks->uniques) : NULL;

	return first != NULL && first->is_match_key ? first : NULL;
}

/* The condition that a row, r, has the values of the target's, t. 1.0 and 1.00 are one number. */
static char *
same_values(const SetChecks *checks)
{
	const Binding *binding = checks->binding;
	StringInfo same = makeStringInfo();
	ListCell *cell;

	appendStringInfoString(same, "true");
	foreach (cell, list_difference_int(binding->supplied, binding->key))
	{
		List *column = list_make1_int(lfirst_int(cell));
		List *theirs = clause_columns("t", binding->columns, column);
		List *ours = clause_columns("r", checks->typed, column);

		appendStringInfo(same, " AND (%s", clause_same(theirs, ours));
		if (getBaseType(TupleDescAttr(binding->columns, lfirst_int(cell))->atttypid) == NUMERICOID)
			appendStringInfo(same, " OR (%s) IS TRUE",
			                 clause_equal(theirs, ours, binding->columns, column));
		appendStringInfoChar(same, ')');
	}
	foreach (cell, checks->pending)
		appendStringInfo(same, " AND r.c%d IS NULL", lfirst_int(cell) + 1);
	return same->data;
}

/* Spools a row of digests, unless it is to be left out. */
static void
keep_digests(TupleTableSlot *row, void *arg)
{
	const Digesting *digesting = arg;

	if (digesting->left_out == NULL ||
	    !rowset_has(digesting->left_out, DatumGetInt64(row->tts_values[0])))
		spool_put(digesting->digests, row->tts_values, row->tts_isnull);
}

/* Each row whose key the target has, whether the values are the same too, and its digests. */
static Spool *
spool_digests(const SetChecks *checks, bool only_different, const RowSet *left_out)
{
	const Binding *binding = checks->binding;
	List *rest = list_difference_int(binding->supplied, binding->key);
	const char *same = same_values(checks);
	Digesting digesting = {
		spool_create("winnow_digests",
	                 desc_of("_row", INT8OID, "same", BOOLOID, "key_digest", UUIDOID, "pushed",
	                         UUIDOID, "stored", UUIDOID, NULL)),
		left_out};

	sql_each(
		psprintf(
			"SELECT r._row, %s, %s, %s, %s FROM winnow_rows AS r JOIN %s AS t ON %s WHERE NOT (%s)",
			same, clause_digest(clause_columns("r", checks->typed, binding->key)),
			clause_digest(clause_columns("r", checks->typed, rest)),
			clause_digest(clause_columns("t", binding->columns, rest)),
			binding->source->target->relation, set_same_key(checks),
			only_different ? same : "false"),
		list_make1(checks->rows), keep_digests, &digesting);
	return digesting.digests;
}

bool
set_remembers_rows(const Target *target)
{
	static const KeyKind kinds[] = {KEYS_ALTERED, KEYS_REKEYED, KEYS_UNKEYED, KEYS_LOST};
	bool remembers = false;

	for (size_t i = 0; i < lengthof(kinds) && !remembers; i++)
		remembers = !key_hashes_find(target->name, kinds[i]).isnull;
	return remembers;
}

/* Counts as unchanged the rows that differ only by what a target rule or a trigger did to them. */
static void
excuse_altered(const SetChecks *checks, SqlArg map, Spool *digests)
{
	store_each("SELECT _row FROM winnow_digests AS d JOIN winnow._key AS k ON " KEY_IS_UNDER(
				   "key_digest") " AND (k.pushed, k.stored) = (d.pushed, d.stored) WHERE NOT same",
	           ARGS(map), list_make1(digests), sql_collect_row_number, checks->fates->unchanged);
}

/* Counts as changed the rows whose new values are just what a rule made of their old ones. */
static void
find_coincidences(const SetChecks *checks, SqlArg map, Spool *digests)
{
	Spool *found = store_spool(
		"winnow_found",
		"SELECT _row, key_digest FROM winnow_digests AS d JOIN winnow._key AS k ON " KEY_IS_UNDER(
			"key_digest") " AND k.stored = d.stored AND k.pushed <> d.pushed WHERE same",
		ARGS(map), list_make1(digests));

	while (spool_next(found) != NULL)
		sql_collect_row_number(found->slot, checks->fates->changed);
	if (found->count > 0)
		key_map_delete("map_id = $1 AND source_key IN (SELECT key_digest::text FROM winnow_found)",
		               ARGS(map), list_make1(found));
	spool_free(found);
}

/* The rows that have one of a few keys; all, if those are many or of other columns. */
static Spool *
rows_with_keys(const SetChecks *checks, Spool *keys)
{
	const Binding *binding = checks->binding;

	if (keys == NULL || keys->count > checks->rows->count / 4 ||
	    !desc_matches(keys->desc, desc_select(binding->columns, binding->key)))
		return checks->rows;
	return sql_spool(
		checks->rows->name,
		psprintf("SELECT * FROM winnow_rows AS r WHERE EXISTS (SELECT FROM %s AS t WHERE %s)",
	             keys->name, set_same_key(checks)),
		list_make2(checks->rows, keys));
}

/* The digests of the rows that differ from the target's, among those with some keys. */
static Spool *
seek_altered(SetChecks *checks, Spool *keys)
{
	Spool *all = checks->rows;
	Spool *altered;

	checks->rows = rows_with_keys(checks, keys);
	altered = spool_digests(checks, true, checks->fates->rejected);
	if (checks->rows != all)
		spool_free(checks->rows);
	checks->rows = all;
	return altered;
}

void
set_remember_changed(SetChecks *checks, Spool *stored, Spool *updated)
{
	const Binding *binding = checks->binding;
	Spool *altered;

	if (match_key(checks) == NULL || !table_is_readable(binding->relid, binding->supplied))
		return;
	if (stored != NULL && stored->count > 0)
		set_remember_keys(checks, stored);
	altered = seek_altered(checks, updated);
	key_hashes_write(binding->source->target->name, KEYS_ALTERED,
	                 "SELECT key_digest, NULL, pushed, stored FROM winnow_digests", NULL,
	                 list_make1(altered));
	spool_free(altered);
}

void
set_remember_lost(const SetChecks *checks, Spool *stored, bool keyed_too)
{
	const Binding *binding = checks->binding;

	if (match_key(checks) != NULL &&
	    (keyed_too || (checks->saw_null_key && !binding->nulls_match)) &&
	    table_is_readable(binding->relid, binding->supplied))
		set_remember_missing(checks, stored, keyed_too);
}

/* Notes a row whose key the target has. */
static void
note_match(TupleTableSlot *row, void *arg)
{
	const Fates *fates = ((SetChecks *) arg)->fates;
	int64 number = DatumGetInt64(row->tts_values[0]);
	bool same = DatumGetBool(row->tts_values[1]) && !rowset_has(fates->changed, number);

	rowset_add(same ? fates->unchanged : fates->changed, number);
}

/* Rejects the rows that may be in the target in a form that could not be followed. */
static void
reject_lost(const SetChecks *checks, const UniqueKey *key)
{
	RowSet *lost = set_find_lost(checks);

	for (int64 row = 0; (row = rowset_next(lost, row)) > 0;)
		if (!rowset_has(checks->fates->unchanged, row))
			set_report(
				checks, &key->label, row, NULL,
				"this row was loaded before, but cannot be found in %s, as a trigger or a "
				"procedure changed it or a policy hides it; to add it again, use the mode append",
				get_rel_name(checks->binding->relid));
}

/* Notes each row whose key the target has, where a rule or a trigger has altered some of its rows.
 */
static void
find_altered_matches(SetChecks *checks, SqlArg map)
{
	Spool *digests = spool_digests(checks, false, NULL);

	if (mode_merges(checks->binding->source->target->mode))
		find_coincidences(checks, map, digests);
	for (spool_rewind(digests); spool_next(digests) != NULL;)
		note_match(digests->slot, checks);
	if (checks->fates->changed->count > 0)
		excuse_altered(checks, map, digests);
	spool_free(digests);
}

/*
 * Notes each row whose key the target has. At the default cost of a page, the planner would read a
 * target hundreds of times the size of a small batch; a few probes are never slow.
 */
static void
find_matches(SetChecks *checks, SqlArg altered)
{
	SavedUserContext saved_user = user_context_enter_path(NULL);

	if (checks->rows->count <= FEW_ROWS)
		setting_pin("random_page_cost", "1");
	if (!altered.isnull)
		find_altered_matches(checks, altered);
	else
		sql_each(psprintf("SELECT r._row, %s FROM winnow_rows AS r JOIN %s AS t ON %s",
		                  same_values(checks), checks->binding->source->target->relation,
		                  set_same_key(checks)),
		         list_make1(checks->rows), note_match, checks);
	user_context_leave(saved_user);
}

/* Rejects a row whose key the target has. */
static void
reject_taken(const SetChecks *checks, UniqueKey *key, const TupleTableSlot *row, const char *how)
{
	MemoryContext caller = MemoryContextSwitchTo(checks->scratch);

	rowset_add(key->taken, typed_row_number(row));
	set_report(
		checks, &key->label, typed_row_number(row),
		set_values_as_text(checks, key->values, (RowImage){row->tts_values, row->tts_isnull}),
		"is already in %s, %s", get_rel_name(checks->binding->relid), how);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checks->scratch);
}

/*
 * The rows but for those whose key clashes, which are new. One may load only if a trigger can give
 * it another key, and an index would refuse it otherwise.
 */
static Spool *
set_aside_clashes(const SetChecks *checks, UniqueKey *key)
{
	Spool *others = spool_create(checks->rows->name, checks->typed);
	const TupleTableSlot *row;

	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
		if (!rowset_has(checks->key_clashes, typed_row_number(row)))
			spool_put(others, row->tts_values, row->tts_isnull);
		else if (!checks->binding->insert_decides || !key->is_indexed)
			reject_taken(checks, key, row,
			             "as the key that a trigger or a rule gave another row; to change that "
			             "row, send it with the key that it was loaded with");
	return others;
}

static bool
changes_unmapped_row(int64 row, const void *arg)
{
	const SetChecks *checks = arg;

	return rowset_has(checks->fates->changed, row) && fate_is_load(checks->fates, row) &&
	       !rowset_has(checks->source_keys->known, row);
}

/*
 * A source key with no entry may take over a row by its supplied key, unless another has that row.
 */
static void
reject_takeovers(const SetChecks *checks, UniqueKey *key)
{
	const Binding *binding = checks->binding;
	int32 map = key_map_find(binding->source->target->name, binding->source->name);
	Spool *rows =
		map != 0 ? set_pick(checks->rows, "winnow_rows", changes_unmapped_row, checks) : NULL;
	RowSet *taking = rowset_create();
	const TupleTableSlot *row;

	if (rows != NULL && rows->count > 0)
	{
		Spool *stored = sql_spool(
			"winnow_stored",
			psprintf("SELECT %s, r._row FROM winnow_rows AS r JOIN %s AS t ON %s",
		             strings_join(clause_columns("t", binding->columns, binding->key), ", "),
		             binding->source->target->relation, set_same_key(checks)),
			list_make1(rows));
		Spool *written = keys_written("winnow_keys", stored, 0, list_length(binding->key));

		store_each(
			"SELECT _row FROM winnow_keys JOIN winnow._key USING (target_key) WHERE map_id = $1",
			ARGS(arg_int(map)), list_make1(written), sql_collect_row_number, taking);
		spool_free(written);
		spool_free(stored);
	}
	if (taking->count > 0)
		spool_rewind(rows);
	while (taking->count > 0 && (row = spool_next(rows)) != NULL)
		if (rowset_has(taking, typed_row_number(row)))
			reject_taken(checks, key, row, "as the row of another of the source's keys");
	spool_free(rows);
}

/* Sorts the rows by what the target has under their keys. */
static void
match_rows(SetChecks *checks, UniqueKey *key)
{
	const Fates *fates = checks->fates;
	bool merges = mode_merges(checks->binding->source->target->mode);
	SqlArg altered = key_hashes_find(checks->binding->source->target->name, KEYS_ALTERED);
	const TupleTableSlot *row;

	find_matches(checks, altered);
	set_find_unkeyed(checks, fates->unchanged);
	reject_lost(checks, key);
	if (fates->changed->count == 0)
		return;
	if (checks->binding->follows_key_map && !checks->binding->key_is_generated &&
	    checks->binding->source->target->mode == MODE_MERGE)
		reject_takeovers(checks, key);
	for (spool_rewind(checks->rows); !merges && (row = spool_next(checks->rows)) != NULL;)
		if (rowset_has(fates->changed, typed_row_number(row)) &&
		    !rowset_has(fates->unchanged, typed_row_number(row)))
			reject_taken(checks, key, row, "with other values; to update it, use the mode merge");
}

/*
 * Sorts the rows into unchanged, changed and new. Unless the target merges, a change is an error.
 */
void
set_match(SetChecks *checks)
{
	const Binding *binding = checks->binding;
	const Target *target = binding->source->target;
	UniqueKey *key = match_key(checks);
	Spool *all = checks->rows;

	if (key == NULL)
		return;
	/*
	 * An owner who may not read the target can still add to it: its index will refuse a second key.
	 */
	if (!mode_merges(target->mode) && target->key == NIL &&
	    !table_is_readable(binding->relid, binding->supplied))
		return;
	if (!binding->follows_key_map)
		set_rekey(checks);
	if (checks->key_clashes->count > 0)
		checks->rows = set_aside_clashes(checks, key);
	match_rows(checks, key);
	if (checks->rows != all)
		spool_free(checks->rows);
	checks->rows = all;
}
