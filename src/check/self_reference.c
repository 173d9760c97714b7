/* key_of within one source. */
#include "postgres.h"

#include "utils/builtins.h"

#include "check/key_of.h"
#include "check/self_reference.h"
#include "check/set_depend.h"
#include "check/set_rewrite.h"
#include "pg/clause.h"
#include "pg/relation.h"

typedef struct SelfReference
{
	const SetChecks *checks;
	const KeyOf *key_of;
	int pending; /* the old key's position in the typed row */
	KeyText *new_key;
	KeyLookup *lookup;
} SelfReference;

typedef struct Parents
{
	const Fates *fates;
	const RowSet *sent;
} Parents;

List *
self_references_create(SetChecks *checks, Validator *validator)
{
	const Binding *binding = checks->binding;
	List *references = NIL;
	ListCell *cell;

	foreach (cell, binding->key_ofs)
	{
		const KeyOf *key_of = lfirst(cell);
		CheckLabel label = key_of_label(key_of);
		SelfReference *reference;

		if (!key_of->is_self || key_of->column < 0)
			continue;
		reference = palloc(sizeof(SelfReference));
		*reference =
			(SelfReference){checks, key_of, validator_add_text(validator, &label),
		                    key_text_create(binding->columns, list_make1_int(key_of->column)),
		                    key_of_lookup(binding, key_of)};
		references = lappend(references, reference);
		checks->pending = lappend_int(checks->pending, reference->pending);
	}
	return references;
}

static void
fill_reference(const SelfReference *reference, const Chunk *pushed, Chunk *typed)
{
	int field = reference->key_of->field;
	const text *keys[CHUNK_ROWS] = {NULL};
	KeyEntry found[CHUNK_ROWS];
	bool is_there[CHUNK_ROWS] = {false};
	Chunk parents = *typed;

	for (int row = 0; row < pushed->nrows; row++)
		if (!chunk_nulls(pushed, row)[field])
			keys[row] = DatumGetTextPP(chunk_values(pushed, row)[field]);
	key_lookup_find(reference->lookup, pushed->nrows, keys, found);
	parents.values = palloc(sizeof(Datum) * typed->nrows * typed->width);
	parents.nulls = palloc((Size) typed->nrows * typed->width);
	for (int row = 0; row < pushed->nrows; row++)
	{
		is_there[row] = key_has_row(found[row].state);
		if (is_there[row])
			key_text_read(reference->checks->source_keys->of_table, found[row].target_key,
			              chunk_values(&parents, row), chunk_nulls(&parents, row));
	}
	source_keys_probe(reference->checks->binding, &parents, is_there);
	for (int row = 0; row < pushed->nrows; row++)
	{
		if (is_there[row])
			key_text_read(reference->new_key, found[row].target_key, chunk_values(typed, row),
			              chunk_nulls(typed, row));
		chunk_values(typed, row)[reference->pending] = PointerGetDatum(keys[row]);
		chunk_nulls(typed, row)[reference->pending] = keys[row] == NULL || is_there[row];
	}
}

void
self_references_fill(const SetChecks *checks, const Chunk *pushed, Chunk *typed)
{
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);
	ListCell *cell;

	foreach (cell, checks->self_references)
		fill_reference(lfirst(cell), pushed, typed);
	MemoryContextSwitchTo(caller);
}

/* No row of the input has the key, which is the query's last column. */
static void
report_orphan(TupleTableSlot *row, void *arg)
{
	const SelfReference *reference = arg;
	const text *key = DatumGetTextPP(row->tts_values[row->tts_nvalid - 1]);
	KeyEntry found;

	key_lookup_find(reference->lookup, 1, &key, &found);
	key_of_report(reference->key_of, reference->checks->fates->sink,
	              DatumGetInt64(row->tts_values[0]), text_to_cstring(key), found.state);
}

static void
report_fallen(int64 row, const char *key, void *arg)
{
	const SelfReference *reference = arg;

	key_of_report(reference->key_of, reference->checks->fates->sink, row, key, KEY_REJECTED);
}

static void
add_dependency(SetChecks *checks, SelfReference *reference)
{
	CheckLabel label = key_of_label(reference->key_of);

	/* The map has had entries added for the rows that this input left out. */
	key_lookup_free(reference->lookup);
	reference->lookup = key_of_lookup(checks->binding, reference->key_of);
	key_lookup_find(reference->lookup, 0, NULL, NULL);
	dependency_add_by_value(
		checks, &label,
		psprintf(
			"SELECT _row, supports, NOT supports, pg_catalog.dense_rank() OVER (ORDER BY key), key "
			"FROM (SELECT _row, true AS supports, c%1$d AS key FROM winnow_rows WHERE c%1$d IS NOT NULL "
			"UNION ALL SELECT _row, false, c%2$d FROM winnow_rows WHERE c%2$d IS NOT NULL) AS family "
			"ORDER BY key, supports DESC",
			checks->source_keys->position + 1, reference->pending + 1),
		report_orphan, report_fallen, reference);
}

static bool
can_be_parent(int64 row, const void *arg)
{
	const Parents *parents = arg;

	return !rowset_has(parents->fates->rejected, row) &&
	       (parents->sent == NULL || rowset_has(parents->sent, row) ||
	        rowset_has(parents->fates->unchanged, row) || rowset_has(parents->fates->changed, row));
}

/* Of rows with the same source key, the first is the one that loads. */
static void
resolve(const SelfReference *reference, Spool *valid)
{
	const SetChecks *checks = reference->checks;
	const KeyOf *key_of = reference->key_of;

	set_replace(
		checks->rows, list_make2_int(key_of->column, reference->pending),
		sql_spool(
			"winnow_resolved",
			psprintf("SELECT DISTINCT ON (r._row) r._row, p.c%1$d::%2$s AS new, "
	                 "NULL::pg_catalog.text AS old FROM winnow_rows AS r JOIN winnow_valid AS p "
	                 "ON p.c%3$d OPERATOR(pg_catalog.=) r.c%4$d WHERE p.c%1$d IS NOT NULL "
	                 "ORDER BY r._row, p._row",
	                 key_of->parent_column + 1,
	                 clause_type(TupleDescAttr(checks->typed, key_of->column)->atttypid),
	                 checks->source_keys->position + 1, reference->pending + 1),
			list_make2(checks->rows, valid)));
}

void
self_references_resolve(const SetChecks *checks, const RowSet *sent)
{
	Spool *valid =
		set_pick(checks->rows, "winnow_valid", can_be_parent, &(Parents){checks->fates, sent});
	ListCell *cell;

	foreach (cell, checks->self_references)
		resolve(lfirst(cell), valid);
	spool_free(valid);
}

void
self_references_prepare(SetChecks *checks)
{
	ListCell *cell;

	foreach (cell, checks->rows->count > 0 ? checks->self_references : NIL)
		add_dependency(checks, lfirst(cell));
}

void
self_references_resolve_supplied(const SetChecks *checks)
{
	if (checks->rows->count > 0 && checks->self_references != NIL &&
	    !checks->binding->insert_decides &&
	    list_difference_int(checks->binding->table_key, checks->binding->supplied) == NIL)
		self_references_resolve(checks, NULL);
}

static void
reject_pending(const SetChecks *checks, const SelfReference *reference)
{
	CheckLabel label = key_of_label(reference->key_of);
	const TupleTableSlot *row;

	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
		if (!row->tts_isnull[reference->pending] &&
		    fate_is_load(checks->fates, typed_row_number(row)))
			set_report(checks, &label, typed_row_number(row),
			           TextDatumGetCString(row->tts_values[reference->pending]),
			           "leads into a cycle of new rows, none of which has a key before it loads");
}

void
self_references_reject_pending(SetChecks *checks)
{
	ListCell *cell;

	foreach (cell, checks->self_references)
		reject_pending(checks, lfirst(cell));
}
