/* Recording in the key map what became of each row of a source with a key. */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "check/set_rewrite.h"
#include "check/set_rows.h"
#include "exec/row_diff.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pipeline/keys/family.h"
#include "pipeline/keys/record.h"

struct KeyRecord
{
	ChangeListener listener;
	SetChecks *checks;
	const SourceKeys *keys;
	int64 run_id;
	bool must_forget;
	MemoryContext scratch;

	Spool *entries;
	Spool *notes;     /* the entries with no row */
	RowSet *inserted; /* the rows whose keys were heard */
	Spool *stored;    /* their numbers and keys, if the deferred rows need them */
	bool missed;
	Spool *unmapped; /* typed rows that are in the table, but whose entries are not known to be */

	RowSet *pushed;
	List *read_key; /* the key's columns in a row as read; NIL if it has not all of them */
	KeyText *as_read;
	Spool *unpushed; /* the number and key of each row that was read, and not pushed at once */
};

static void
write_entries(const KeyRecord *record, Spool *entries)
{
	const Source *source = record->checks->binding->source;

	key_map_write(source->target->name, source->name, entries, record->run_id);
}

/* A row with a null in the table's key is found by its values, if at all. */
static void
add_entry(const KeyRecord *record, const text *source_key, RowImage stored)
{
	if (!key_has_null(record->checks->binding->table_key, stored.nulls))
		key_entries_put(record->entries, source_key,
		                key_text_write(record->keys->of_table, stored.values, stored.nulls),
		                KEY_LOADED);
}

static void
keep_stored_key(const KeyRecord *record, const RowChange *change)
{
	const List *key = record->checks->binding->table_key;
	Datum values[INDEX_MAX_KEYS + 1] = {Int64GetDatum(change->row)};
	bool nulls[INDEX_MAX_KEYS + 1] = {false};

	for (int i = 0; i < list_length(key); i++)
	{
		values[i + 1] = change->new.values[list_nth_int(key, i)];
		nulls[i + 1] = change->new.nulls[list_nth_int(key, i)];
	}
	spool_put(record->stored, values, nulls);
}

static void
hear(ChangeListener *listener, const RowChange *change)
{
	KeyRecord *record = (KeyRecord *) listener;

	if (change->kind != CHANGE_INSERT)
		return;
	record->missed = record->missed || change->label == NULL;
	if (change->label == NULL)
		return;
	rowset_add(record->inserted, change->row);
	add_entry(record, change->label, change->new);
	if (record->stored != NULL)
		keep_stored_key(record, change);
}

static void
miss(ChangeListener *listener, int64 count)
{
	((KeyRecord *) listener)->missed = true;
}

static List *
find_read_key(const Source *source, TupleDesc read)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, source->key)
		columns = lappend_int(columns, desc_find_loosely(read, lfirst(cell)));
	return list_member_int(columns, -1) ? NIL : columns;
}

static Spool *
stored_keys_create(const Binding *binding, TupleDesc typed)
{
	return spool_create(
		"winnow_stored",
		desc_select(typed, lcons_int(typed->natts - 1, list_copy(binding->table_key))));
}

/* Will something look for the deferred rows in the table, once they have loaded? */
static bool
rows_are_followed(const Load *load)
{
	return load->loaded != NULL || table_has_triggers_or_rules(load->binding->relid);
}

static void
listen_to(KeyRecord *record, Load *load)
{
	const Binding *binding = load->binding;

	if (!changes_can_be_seen(binding->relid) && load->strategy.why_deferred == NULL)
		load->strategy =
			(LoadStrategy){.why_deferred = "the keys that the table gives cannot be heard"};
	load->listeners = lappend(load->listeners, &record->listener);
	load->label_column = record->keys->position;
	if (load->strategy.why_deferred != NULL &&
	    (record->checks->self_references != NIL ||
	     (binding->follows_key_map && rows_are_followed(load))))
		record->stored = stored_keys_create(binding, record->checks->typed);
}

static bool
is_found_empty(Oid relid)
{
	if (table_shows_all_rows(relid, NIL))
		return table_is_empty(relid);
	return table_has_versions(relid) && table_has_no_rows(relid);
}

KeyRecord *
key_record_begin(SetChecks *checks, Load *load, TupleDesc read, int64 run_id)
{
	const Binding *binding = checks->binding;
	const Target *target = binding->source->target;
	bool starts_afresh = !source_is_shard(binding->source) && key_map_has_entries(target->name) &&
	                     is_found_empty(binding->relid);
	KeyRecord *record;

	/* A replace must first learn whether the table had the rows that are rejected now. */
	bool forgets_later =
		starts_afresh && checks->source_keys != NULL && target->mode == MODE_REPLACE;

	if (starts_afresh && !forgets_later)
		key_map_forget_all(target->name);
	if (checks->source_keys == NULL)
		return NULL;
	record = palloc(sizeof(KeyRecord));
	*record = (KeyRecord){
		.listener = {hear, miss},
		.checks = checks,
		.keys = checks->source_keys,
		.run_id = run_id,
		.must_forget = forgets_later,
		.scratch =
			AllocSetContextCreate(CurrentMemoryContext, "winnow key", ALLOCSET_DEFAULT_SIZES),
		.entries = key_entries_create(),
		.notes = key_entries_create(),
		.inserted = rowset_create(),
		.unmapped = spool_create("winnow_unmapped", checks->typed),
		.pushed = rowset_create(),
		.read_key = find_read_key(binding->source, read),
		.unpushed = spool_create("winnow_unpushed", desc_of("row", INT8OID, "key", TEXTOID, NULL))};
	if (record->read_key != NIL)
		record->as_read = key_text_create(read, record->read_key);
	if (binding->table_key != NIL)
		listen_to(record, load);
	return record;
}

bool
key_record_tells_new_rows(const KeyRecord *record)
{
	const Binding *binding = record ? record->checks->binding : NULL;

	return record != NULL && record->must_forget && binding->key_is_generated &&
	       key_map_find(binding->source->target->name, binding->source->name) != 0;
}

static const text *
source_key_of(const KeyRecord *record, RowImage typed)
{
	return change_label(typed.values, typed.nulls, record->keys->position);
}

/* Takes a row whose fate is settled, and whose insert, if it had one, has been heard. */
static void
note_fate(const KeyRecord *record, int64 row, RowImage typed)
{
	const Fates *fates = record->checks->fates;
	bool is_matched = rowset_has(fates->unchanged, row) || rowset_has(fates->changed, row);

	if (source_key_of(record, typed) == NULL)
		return;
	if (rowset_has(fates->rejected, row))
		key_entries_put(record->notes, source_key_of(record, typed), NULL, KEY_REJECTED);
	else if (record->keys->of_table != NULL && !rowset_has(record->inserted, row) &&
	         (is_matched ? !rowset_has(record->keys->known, row) : fate_is_load(fates, row)))
		spool_put(record->unmapped, typed.values, typed.nulls);
}

void
key_record_routed(KeyRecord *record, const Chunk *typed, const bool *deferred)
{
	for (int row = 0; record != NULL && row < typed->nrows; row++)
	{
		int64 number = chunk_row_number(typed, row);

		rowset_add(record->pushed, number);
		if (!deferred[row] && !fate_is_load(record->checks->fates, number))
			note_fate(record, number, chunk_image(typed, row));
	}
}

void
key_record_read(KeyRecord *record, const Chunk *read)
{
	MemoryContext caller;

	if (record == NULL || record->as_read == NULL)
		return;
	caller = MemoryContextSwitchTo(record->scratch);
	for (int row = 0; row < read->nrows; row++)
	{
		const text *key;

		if (rowset_has(record->pushed, chunk_row_number(read, row)) ||
		    key_has_null(record->read_key, chunk_nulls(read, row)))
			continue;
		key = key_text_write(record->as_read, chunk_values(read, row), chunk_nulls(read, row));
		if (toast_raw_datum_size(PointerGetDatum(key)) <= SOURCE_KEY_BYTES + VARHDRSZ)
			spool_put(record->unpushed,
			          (Datum[]){Int64GetDatum(chunk_row_number(read, row)), PointerGetDatum(key)},
			          (bool[]){false, false});
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(record->scratch);
}

void
key_record_end_pass(KeyRecord *record)
{
	const TupleTableSlot *row;
	Spool *notes;

	if (record == NULL || record->unpushed == NULL)
		return;
	if (record->must_forget)
		key_map_forget_all(record->checks->binding->source->target->name);
	notes = key_entries_create();
	while ((row = spool_next(record->unpushed)) != NULL)
	{
		int64 number = DatumGetInt64(row->tts_values[0]);

		if (!rowset_has(record->pushed, number))
			key_entries_put(notes, change_label(row->tts_values, row->tts_isnull, 1), NULL,
			                rowset_has(record->checks->fates->rejected, number) ? KEY_REJECTED
			                                                                    : KEY_LEFT_OUT);
	}
	spool_free(record->unpushed);
	record->unpushed = NULL;
	write_entries(record, notes);
	spool_free(notes);
}

/* Takes a row's number, its source key and its key in the table. */
static void
add_found_entry(TupleTableSlot *found, void *arg)
{
	KeyRecord *record = arg;
	const List *key = record->checks->binding->table_key;
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	for (int i = 0; i < list_length(key); i++)
	{
		values[list_nth_int(key, i)] = found->tts_values[i + 2];
		nulls[list_nth_int(key, i)] = found->tts_isnull[i + 2];
	}
	if (rowset_add(record->inserted, DatumGetInt64(found->tts_values[0])))
		add_entry(record, DatumGetTextPP(found->tts_values[1]), (RowImage){values, nulls});
}

static void
require_mapped(const KeyRecord *record)
{
	const Binding *binding = record->checks->binding;
	const TupleTableSlot *row;

	for (spool_rewind(record->unmapped); (row = spool_next(record->unmapped)) != NULL;)
		if (!rowset_has(record->inserted, typed_row_number(row)) &&
		    fate_is_load(record->checks->fates, typed_row_number(row)))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("%s does not tell which key it gave row " INT64_FORMAT
			               " of source \"%s\"",
			               binding->source->target->relation, typed_row_number(row),
			               binding->source->scope),
			        errhint("A source with a key needs SELECT on the table, and no rule, policy or "
			                "trigger that diverts or hides its new rows."));
}

/* Finds in the table the rows whose keys were not heard, by the key that they are matched on. */
static void
map_the_rest(KeyRecord *record)
{
	SetChecks *checks = record->checks;
	const Binding *binding = checks->binding;

	if (record->unmapped->count > 0 && binding->key != NIL &&
	    table_is_readable(binding->relid, list_union_int(binding->key, binding->table_key)))
		set_query(
			checks,
			psprintf("SELECT r._row, r.c%d, %s FROM winnow_unmapped AS r JOIN %s AS t ON %s",
		             record->keys->position + 1,
		             strings_join(clause_columns("t", binding->columns, binding->table_key), ", "),
		             binding->source->target->relation, set_same_key(checks)),
			list_make1(record->unmapped), add_found_entry, record);
	if (record->missed && binding->source->target->history == NIL)
		require_mapped(record);
}

/* Gives the deferred rows that have been inserted the keys that the table gave them. */
static void
take_stored_keys(void *arg)
{
	KeyRecord *record = arg;

	set_replace(record->checks->rows, record->checks->binding->table_key,
	            sql_spool("winnow_sorted", "SELECT * FROM winnow_stored ORDER BY _row",
	                      list_make1(record->stored)));
	spool_clear(record->stored);
}

/* A trigger may hand out the key of a row that has gone, which the entries of that still have. */
static void
forget_reused_keys(const KeyRecord *record)
{
	const Binding *binding = record->checks->binding;
	const char *target = binding->source->target->name;
	Spool *keys;

	if (!binding->key_is_generated || key_has_defaults(binding) || !key_map_has_entries(target))
		return;
	keys = sql_spool("winnow_new_keys", "SELECT target_key FROM winnow_entries",
	                 list_make1(record->entries));
	key_map_forget_rows(target, keys);
	spool_free(keys);
}

void
key_record_load(KeyRecord *record, Load *load)
{
	const TupleTableSlot *row;

	if (record == NULL)
	{
		load_rows(load);
		return;
	}
	family_load(record->checks, load, take_stored_keys, record);
	if (record->stored != NULL && rows_are_followed(load))
		take_stored_keys(record);
	for (spool_rewind(load->rows); (row = spool_next(load->rows)) != NULL;)
		note_fate(record, typed_row_number(row), (RowImage){row->tts_values, row->tts_isnull});
	forget_reused_keys(record);
	map_the_rest(record);
	write_entries(record, record->entries);
	write_entries(record, record->notes);
	spool_free(record->entries);
	spool_free(record->notes);
	spool_free(record->unmapped);
	spool_free(record->stored);
	load->listeners = list_delete_ptr(load->listeners, &record->listener);
}
