/* Finding rows by their source's key. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "check/source_keys.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"

int
validator_add_text(Validator *validator, const CheckLabel *label)
{
	return validator_add_expression(validator, (Expr *) makeNullConst(TEXTOID, -1, C_COLLATION_OID),
	                                label);
}

/* The source keys of a chunk's rows; NULL where one has a null. */
static void
write_keys(const SourceKeys *keys, const Chunk *pushed, const text **written)
{
	for (int row = 0; row < pushed->nrows; row++)
		written[row] = key_has_null(keys->checks->binding->source_key, chunk_nulls(pushed, row))
		                   ? NULL
		                   : key_text_write(keys->of_source, chunk_values(pushed, row),
		                                    chunk_nulls(pushed, row));
}

void
source_keys_find_generated(Chunk *typed, void *arg)
{
	const SourceKeys *keys = arg;
	const text *written[CHUNK_ROWS] = {NULL};
	KeyEntry found[CHUNK_ROWS];
	Datum *values = palloc(sizeof(Datum) * typed->width);
	bool *nulls = palloc(typed->width);
	List *generated =
		list_difference_int(keys->checks->binding->key, keys->checks->binding->supplied);
	ListCell *cell;

	write_keys(keys, keys->pushed, written);
	key_lookup_find(keys->lookup, typed->nrows, written, found);
	for (int row = 0; row < typed->nrows; row++)
	{
		key_text_read(keys->of_table, found[row].target_key, values, nulls);
		foreach (cell, generated)
		{
			chunk_values(typed, row)[lfirst_int(cell)] = values[lfirst_int(cell)];
			chunk_nulls(typed, row)[lfirst_int(cell)] = nulls[lfirst_int(cell)];
		}
	}
}

SourceKeys *
source_keys_create(const SetChecks *checks, Validator *validator)
{
	const Binding *binding = checks->binding;
	const Source *source = binding->source;
	SourceKeys *keys;

	if (binding->source_key == NIL)
		return NULL;
	keys = palloc0(sizeof(SourceKeys));
	keys->checks = checks;
	keys->label = (CheckLabel){
		.name = "key",
		.path = strings_join(desc_names(desc_select(binding->fields, binding->source_key)), ", "),
		.kind = "unique",
		.label = strings_join(source->key, ", ")};
	keys->position = validator_add_text(validator, &keys->label);
	keys->of_source = key_text_create(binding->fields, binding->source_key);
	keys->known = rowset_create();
	if (binding->table_key != NIL)
		keys->of_table = key_text_create(binding->columns, binding->table_key);
	if (binding->follows_key_map && source->target->mode != MODE_APPEND)
		keys->lookup = key_lookup_create(source->target->name, source->name,
		                                 (Size) maintenance_work_mem * 1024);
	return keys;
}

static void
note_found(TupleTableSlot *row, void *found)
{
	((bool *) found)[DatumGetInt32(row->tts_values[0])] = true;
}

/* The subquery is run for each row, by the table's index. */
void
source_keys_probe(const Binding *binding, const Chunk *typed, bool *asked)
{
	const List *key = binding->table_key;
	Spool *rows =
		spool_create("winnow_asked", desc_append(desc_select(typed->desc, key), "place", INT4OID));
	char *same = clause_equal(clause_columns("t", binding->columns, key),
	                          clause_columns("r", typed->desc, key), binding->columns, key);

	for (int row = 0; row < typed->nrows; row++)
	{
		for (int i = 0; asked[row] && i < list_length(key); i++)
		{
			rows->slot->tts_values[i] = chunk_values(typed, row)[list_nth_int(key, i)];
			rows->slot->tts_isnull[i] = chunk_nulls(typed, row)[list_nth_int(key, i)];
		}
		rows->slot->tts_values[list_length(key)] = Int32GetDatum(row);
		rows->slot->tts_isnull[list_length(key)] = false;
		if (asked[row])
			spool_put(rows, rows->slot->tts_values, rows->slot->tts_isnull);
		asked[row] = false;
	}
	if (rows->count > 0)
		sql_each(psprintf("SELECT r.place FROM winnow_asked AS r WHERE EXISTS "
		                  "(SELECT FROM %s AS t WHERE %s%s)",
		                  citus_lookup(binding->relid, binding->source->target->relation, "t",
		                               "winnow_asked AS r", same),
		                  same, citus_has_table(binding->relid) ? "" : " OFFSET 0"),
		         list_make1(rows), note_found, asked);
	spool_free(rows);
}

/* Does a row supply another key than the one that it was stored under? */
static bool
supplies_other_key(const Binding *binding, RowImage typed, RowImage stored)
{
	ListCell *cell;

	foreach (cell, binding->key)
	{
		int column = lfirst_int(cell);
		Form_pg_attribute attr = TupleDescAttr(binding->columns, column);

		if (binding->field_of[column] >= 0 &&
		    (typed.nulls[column] != stored.nulls[column] ||
		     (!typed.nulls[column] && !datum_image_eq(typed.values[column], stored.values[column],
		                                              attr->attbyval, attr->attlen))))
			return true;
	}
	return false;
}

static void
take_stored_key(const SourceKeys *keys, Chunk *typed, const Chunk *stored, int row)
{
	ListCell *cell;

	foreach (cell, keys->checks->binding->key)
	{
		chunk_values(typed, row)[lfirst_int(cell)] = chunk_values(stored, row)[lfirst_int(cell)];
		chunk_nulls(typed, row)[lfirst_int(cell)] = chunk_nulls(stored, row)[lfirst_int(cell)];
	}
	rowset_add(keys->known, chunk_row_number(typed, row));
}

/* Unless a trigger sets the key, another one is the source's doing, and no merge changes a key. */
static void
settle_other_keys(const SourceKeys *keys, Chunk *typed, const Chunk *stored,
                  const text *const *written, bool *differs)
{
	const SetChecks *checks = keys->checks;

	source_keys_probe(checks->binding, stored, differs);
	for (int row = 0; row < typed->nrows; row++)
	{
		if (!differs[row])
			continue;
		if (!checks->binding->insert_decides &&
		    !rowset_has(checks->fates->rejected, chunk_row_number(typed, row)))
			set_report(checks, &keys->label, chunk_row_number(typed, row),
			           text_to_cstring(written[row]),
			           "is in %s under the key %s, which a load does not change",
			           get_rel_name(checks->binding->relid),
			           text_to_cstring(key_text_write(keys->of_table, chunk_values(stored, row),
			                                          chunk_nulls(stored, row))));
		take_stored_key(keys, typed, stored, row);
	}
}

static void
take_stored_keys(const SourceKeys *keys, Chunk *typed, const text *const *written)
{
	KeyEntry found[CHUNK_ROWS];
	bool differs[CHUNK_ROWS] = {false};
	Chunk stored = *typed;

	key_lookup_find(keys->lookup, typed->nrows, written, found);
	stored.values = palloc(sizeof(Datum) * typed->nrows * typed->width);
	stored.nulls = palloc((Size) typed->nrows * typed->width);
	for (int row = 0; row < typed->nrows; row++)
	{
		if (found[row].state != KEY_LOADED)
			continue;
		key_text_read(keys->of_table, found[row].target_key, chunk_values(&stored, row),
		              chunk_nulls(&stored, row));
		differs[row] = supplies_other_key(keys->checks->binding, chunk_image(typed, row),
		                                  chunk_image(&stored, row));
		if (!differs[row])
			take_stored_key(keys, typed, &stored, row);
	}
	if (memchr(differs, true, typed->nrows) != NULL)
		settle_other_keys(keys, typed, &stored, written, differs);
}

static void
refuse_key(const SourceKeys *keys, int64 row, const text *written)
{
	CheckLabel label = keys->label;

	label.kind = written ? "length" : "required";
	label.name = psprintf("key.%s", label.kind);
	if (written == NULL)
		set_report(keys->checks, &label, row, NULL, "no value, but the source's key needs one");
	else
		set_report(keys->checks, &label, row, NULL, "%zu bytes, but a source's key has at most %d",
		           (Size) VARSIZE_ANY_EXHDR(written), SOURCE_KEY_BYTES);
}

void
source_keys_fill(const SourceKeys *keys, const Chunk *pushed, Chunk *typed)
{
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);
	const text *written[CHUNK_ROWS] = {NULL};

	write_keys(keys, pushed, written);
	for (int row = 0; row < typed->nrows; row++)
	{
		if (written[row] == NULL || VARSIZE_ANY_EXHDR(written[row]) > SOURCE_KEY_BYTES)
		{
			refuse_key(keys, chunk_row_number(typed, row), written[row]);
			written[row] = NULL;
		}
		chunk_values(typed, row)[keys->position] = PointerGetDatum(written[row]);
		chunk_nulls(typed, row)[keys->position] = written[row] == NULL;
	}
	if (keys->lookup != NULL)
		take_stored_keys(keys, typed, written);
	MemoryContextSwitchTo(caller);
}

bool
source_keys_find_written(const SourceKeys *keys, const Datum *parts, Datum *values, bool *nulls)
{
	const Binding *binding = keys->checks->binding;
	TupleDesc texts = desc_select(binding->fields, binding->source_key);
	const text *written;
	KeyEntry found;

	for (int i = 0; i < texts->natts; i++)
		if (TupleDescAttr(texts, i)->atttypid != BPCHAROID)
			TupleDescInitEntry(texts, (AttrNumber) (i + 1), NULL, TEXTOID, -1, 0);
	written = key_text_write(key_text_create(texts, desc_all(texts)), parts, palloc0(texts->natts));
	key_lookup_find(keys->lookup, 1, &written, &found);
	key_text_read(keys->of_table, found.target_key, values, nulls);
	return key_has_row(found.state);
}
