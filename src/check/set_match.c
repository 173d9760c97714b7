/* Matching rows with the target's by key: which are there already, and with which values. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "check/set_match.h"
#include "check/set_stray.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pg/writer.h"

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

/* Each row whose key the target has, with equal values or with others, and its digests. */
static Spool *
spool_digests(const SetChecks *checks, bool equal, const RowSet *left_out)
{
	const Binding *binding = checks->binding;
	List *rest = list_difference_int(binding->supplied, binding->key);
	Digesting digesting = {
		spool_create("winnow_digests", desc_of("_row", INT8OID, "key_digest", UUIDOID, "pushed",
	                                           UUIDOID, "stored", UUIDOID, NULL)),
		left_out};

	sql_each(
		psprintf("SELECT r._row, %s, %s, %s FROM winnow_rows AS r JOIN %s AS t ON %s WHERE %s (%s)",
	             clause_digest(clause_columns("r", checks->typed, binding->key)),
	             clause_digest(clause_columns("r", checks->typed, rest)),
	             clause_digest(clause_columns("t", binding->columns, rest)),
	             binding->source->target->relation, set_same_key(checks), equal ? "" : "NOT",
	             same_values(checks)),
		list_make1(checks->rows), keep_digests, &digesting);
	return digesting.digests;
}

/* Is any row of the target remembered as altered? */
static bool
has_altered(const Target *target)
{
	return store_run("SELECT FROM winnow._altered WHERE target = $1 LIMIT 1",
	                 ARGS(arg_text(target->name)))
	           ->nrows > 0;
}

bool
set_remembers_rows(const Target *target)
{
	return has_altered(target) || store_run("SELECT FROM winnow._stray WHERE target = $1 LIMIT 1",
	                                        ARGS(arg_text(target->name)))
	                                      ->nrows > 0;
}

/* Collects the rows that a statement on winnow._altered and those digests returns. */
static void
consult_altered(const SetChecks *checks, bool equal, const char *sql, RowSet *rows)
{
	const SqlArg *target = ARGS(arg_text(checks->binding->source->target->name));
	Spool *digests;

	if (!has_altered(checks->binding->source->target))
		return;
	digests = spool_digests(checks, equal, NULL);
	store_each(sql, target, list_make1(digests), sql_collect_row_number, rows);
	spool_free(digests);
}

/* Counts as unchanged the rows that differ only by what a target rule or a trigger did to them. */
static void
excuse_altered(const SetChecks *checks)
{
	consult_altered(checks, false,
	                "SELECT _row FROM winnow_digests JOIN winnow._altered "
	                "USING (key_digest, pushed, stored) WHERE target = $1",
	                checks->fates->unchanged);
}

/* Counts as changed the rows whose new values are just what a rule made of their old ones. */
static void
find_coincidences(const SetChecks *checks)
{
	consult_altered(
		checks, true,
		"DELETE FROM winnow._altered AS a USING winnow_digests AS d WHERE target = $1 "
		"AND a.key_digest = d.key_digest AND a.stored = d.stored AND a.pushed <> d.pushed RETURNING _row",
		checks->fates->changed);
}

/* Adds some rows to winnow._altered in batches, and frees them. */
static void
insert_altered(Spool *rows)
{
	Persona persona = store_enter();
	WriterPlan plan =
		writer_plan_by_name(relation_find("winnow._altered", RowExclusiveLock), rows->desc);
	Writer *writer = writer_open(&plan);

	while (spool_next(rows) != NULL)
		writer_put(writer, rows->slot->tts_values, rows->slot->tts_isnull);
	writer_close(writer);
	persona_leave(persona);
	spool_free(rows);
}

/* Stores digests. ON CONFLICT would cost twice as much, and the target's lock keeps others out. */
void
set_store_altered(const Target *target, Spool *digests)
{
	const SqlArg *args = ARGS(arg_text(target->name));
	bool has_some = has_altered(target);

	if (has_some)
		store_run_over(
			"UPDATE winnow._altered AS a SET pushed = d.pushed, stored = d.stored "
			"FROM winnow_digests AS d WHERE (a.target, a.key_digest) = ($1, d.key_digest) "
			"AND (a.pushed, a.stored) <> (d.pushed, d.stored)",
			args, list_make1(digests));
	insert_altered(
		store_spool("winnow_fresh",
	                psprintf("SELECT DISTINCT ON (key_digest) $1 AS target, key_digest, "
	                         "pushed, stored FROM winnow_digests AS d %s ORDER BY key_digest",
	                         has_some ? "WHERE NOT EXISTS (SELECT FROM winnow._altered "
	                                    "WHERE (target, key_digest) = ($1, d.key_digest))"
	                                  : ""),
	                args, list_make1(digests)));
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
	altered = spool_digests(checks, false, checks->fates->rejected);
	if (checks->rows != all)
		spool_free(checks->rows);
	checks->rows = all;
	return altered;
}

/* Remembers the rows that are in the target, but no longer as they were pushed. */
void
set_remember_altered(SetChecks *checks, Spool *strays, Spool *altered, Spool *updated)
{
	const Binding *binding = checks->binding;

	if (match_key(checks) == NULL || !table_is_readable(binding->relid, binding->supplied))
		return;
	if (strays != NULL && strays->count > 0)
		set_strays_remember(checks, strays);
	if (altered == NULL)
		altered = seek_altered(checks, updated);
	if (altered->count > 0)
		set_store_altered(binding->source->target, altered);
	spool_free(altered);
}

/* Remembers the rows that are not to be found, though they have been loaded. */
void
set_remember_lost(const SetChecks *checks, bool keyed_too)
{
	const Binding *binding = checks->binding;

	if (match_key(checks) != NULL &&
	    (keyed_too || (checks->saw_null_key && !binding->nulls_match)) &&
	    table_is_readable(binding->relid, binding->supplied) && !source_is_shard(binding->source))
		set_strays_remember_lost(checks, keyed_too);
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
			set_report(checks, &key->label, row, NULL,
			           "this row was loaded before, but cannot be found in %s, as a trigger or a "
			           "rule changed it or a policy hides it; to add it again, use the mode append",
			           get_rel_name(checks->binding->relid));
}

/*
 * Notes each row whose key the target has. At the default cost of a page, the planner would read a
 * target hundreds of times the size of a small batch; a few probes are never slow.
 */
static void
find_matches(SetChecks *checks)
{
	Persona persona = persona_enter_path(NULL);

	if (checks->rows->count <= FEW_ROWS)
		setting_pin("random_page_cost", "1");
	sql_each(psprintf("SELECT r._row, %s FROM winnow_rows AS r JOIN %s AS t ON %s",
	                  same_values(checks), checks->binding->source->target->relation,
	                  set_same_key(checks)),
	         list_make1(checks->rows), note_match, checks);
	persona_leave(persona);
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
 * The rows but for the namesakes, which are new. One may load only if a trigger can give it another
 * key, and an index would refuse it otherwise.
 */
static Spool *
set_aside_namesakes(const SetChecks *checks, UniqueKey *key)
{
	Spool *others = spool_create(checks->rows->name, checks->typed);
	const TupleTableSlot *row;

	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
		if (!rowset_has(checks->namesakes, typed_row_number(row)))
			spool_put(others, row->tts_values, row->tts_isnull);
		else if (!checks->binding->insert_decides || !key->is_indexed)
			reject_taken(checks, key, row,
			             "as the key that a trigger or a rule gave another row; to change that "
			             "row, send it with the key that it was loaded with");
	return others;
}

/* Sorts the rows by what the target has under their keys. */
static void
match_rows(SetChecks *checks, UniqueKey *key)
{
	const Fates *fates = checks->fates;
	bool merges = mode_merges(checks->binding->source->target->mode);
	const TupleTableSlot *row;

	if (merges)
		find_coincidences(checks);
	find_matches(checks);
	set_find_unkeyed(checks, fates->unchanged);
	if (fates->changed->count > 0)
		excuse_altered(checks);
	reject_lost(checks, key);
	if (fates->changed->count == 0)
		return;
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
		set_strays_rekey(checks);
	if (checks->namesakes->count > 0)
		checks->rows = set_aside_namesakes(checks, key);
	match_rows(checks, key);
	if (checks->rows != all)
		spool_free(checks->rows);
	checks->rows = all;
}
