/* The order of a source's changes from one delivery to the next. */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "check/change_order.h"
#include "ledger/key_lookup.h"
#include "ledger/key_store.h"
#include "pg/key_text.h"
#include "pg/relation.h"
#include "pg/text.h"

/* The columns of the spool of changes. */
enum
{
	CHANGE_ROW,
	CHANGE_KEY,
	CHANGE_PLACE,
	CHANGE_PASSES_REJECTED /* no rejected change of its key is later */
};

struct ChangeOrder
{
	const Source *source;
	const char *map; /* the name of both its maps */
	Spool *changes;  /* those that are to be remembered */
};

typedef struct Comparison
{
	KeyText *key;
	KeyText *place;
	FmgrInfo *compare;
	Oid collation;
	KeyLookup *placed;
	KeyLookup *awaited;
	RowSet *stale;
	RowSet *late;
	Spool *changes;
} Comparison;

/* Places mean nothing under another key, expression or type, so each of those has its own maps. */
static char *
map_name(const Binding *binding, TupleDesc latest)
{
	return psprintf("%s.%s by %s as %s", binding->source->name,
	                strings_join(binding->source->key != NIL
	                                 ? binding->source->key
	                                 : desc_names(desc_select(binding->columns, binding->key)),
	                             ", "),
	                binding->source->latest_by,
	                format_type_be_qualified(TupleDescAttr(latest, LATEST_PLACE)->atttypid));
}

/* The columns of a row such as (day, seq) are known only from a value. */
static KeyText *
place_text_create(Spool *latest)
{
	TupleDesc desc = CreateTupleDescCopy(latest->desc);
	Form_pg_attribute place = TupleDescAttr(desc, LATEST_PLACE);

	if (place->atttypid == RECORDOID)
		place->atttypmod = HeapTupleHeaderGetTypMod(
			DatumGetHeapTupleHeader(spool_next(latest)->tts_values[LATEST_PLACE]));
	spool_rewind(latest);
	return key_text_create(desc, list_make1_int(LATEST_PLACE));
}

/* A key that is too long for the map's index goes by its hash. */
static const text *
key_of_row(const Comparison *comparison, RowImage row)
{
	const text *key = key_text_write(comparison->key, row.values, row.nulls);

	if (key == NULL)
		return cstring_to_text("\\N");
	if (VARSIZE_ANY_EXHDR(key) <= SOURCE_KEY_BYTES)
		return key;
	return cstring_to_text(
		psprintf("\\#" UINT64_FORMAT, hash_bytes_extended((const unsigned char *) VARDATA_ANY(key),
	                                                      (int) VARSIZE_ANY_EXHDR(key), 0)));
}

static bool
comes_before(const Comparison *comparison, RowImage row, KeyEntry known)
{
	Datum values[LATEST_KEY];
	bool nulls[LATEST_KEY];

	if (known.target_key == NULL)
		return false;
	key_text_read(comparison->place, known.target_key, values, nulls);
	return DatumGetInt32(FunctionCall2Coll(comparison->compare, comparison->collation,
	                                       row.values[LATEST_PLACE], values[LATEST_PLACE])) < 0;
}

static void
compare_chunk(const Comparison *comparison, const Chunk *latest)
{
	const text *keys[CHUNK_ROWS];
	KeyEntry placed[CHUNK_ROWS];
	KeyEntry awaited[CHUNK_ROWS];

	for (int i = 0; i < latest->nrows; i++)
		keys[i] = key_of_row(comparison, chunk_image(latest, i));
	key_lookup_find(comparison->placed, latest->nrows, keys, placed);
	key_lookup_find(comparison->awaited, latest->nrows, keys, awaited);
	for (int i = 0; i < latest->nrows; i++)
	{
		RowImage row = chunk_image(latest, i);
		bool is_stale = comes_before(comparison, row, placed[i]);
		bool is_late = is_stale || comes_before(comparison, row, awaited[i]);

		if (is_late)
			rowset_add(comparison->late, DatumGetInt64(row.values[LATEST_ROW]));
		if (is_stale)
			rowset_add(comparison->stale, DatumGetInt64(row.values[LATEST_ROW]));
		else
			spool_put(
				comparison->changes,
				(Datum[]){row.values[LATEST_ROW], PointerGetDatum(keys[i]),
			              PointerGetDatum(key_text_write(comparison->place, row.values, row.nulls)),
			              BoolGetDatum(!is_late)},
				(bool[]){false, false, false, false});
	}
}

/* Only a merge can be overtaken. A snapshot is the truth, whatever came before it. */
static KeyLookup *
lookup_of(const ChangeOrder *order, KeyKind kind)
{
	const Target *target = order->source->target;

	return key_lookup_of_map(
		target->mode == MODE_MERGE ? key_map_find_kind(target->name, kind, order->map) : 0,
		(Size) maintenance_work_mem * 1024 / 2);
}

ChangeOrder *
change_order_compare(const Binding *binding, Spool *latest, RowSet *stale, RowSet *late)
{
	Form_pg_attribute place = TupleDescAttr(latest->desc, LATEST_PLACE);
	ChangeOrder *order = palloc(sizeof(ChangeOrder));
	Chunk *chunk = chunk_create(latest->desc);
	Comparison comparison;
	RowStream *rows;

	*order = (ChangeOrder){
		binding->source, map_name(binding, latest->desc),
		spool_create("winnow_changes", desc_of(ROW_NUMBER, INT8OID, "key", TEXTOID, "place",
	                                           TEXTOID, "passes", BOOLOID, NULL))};
	comparison = (Comparison){
		key_text_create(latest->desc, list_copy_tail(desc_all(latest->desc), LATEST_KEY)),
		place_text_create(latest),
		&lookup_type_cache(place->atttypid, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo,
		place->attcollation,
		lookup_of(order, KEYS_PLACED),
		lookup_of(order, KEYS_AWAITED),
		stale,
		late,
		order->changes};
	for (rows = spool_stream(latest); rows->next(rows, chunk);)
	{
		MemoryContext caller = MemoryContextSwitchTo(chunk->memory);

		compare_chunk(&comparison, chunk);
		MemoryContextSwitchTo(caller);
	}
	rows->close(rows);
	chunk_free(chunk);
	key_lookup_free(comparison.placed);
	key_lookup_free(comparison.awaited);
	return order;
}

void
change_order_remember(ChangeOrder *order, const RowSet *rejected, const RowSet *deletes,
                      int64 run_id)
{
	const char *target = order->source->target->name;
	Spool *placed = key_entries_create();
	Spool *awaited = key_entries_create();
	const TupleTableSlot *change;

	while ((change = spool_next(order->changes)) != NULL)
	{
		int64 row = DatumGetInt64(change->tts_values[CHANGE_ROW]);
		const text *key = (const text *) DatumGetPointer(change->tts_values[CHANGE_KEY]);
		const text *place = (const text *) DatumGetPointer(change->tts_values[CHANGE_PLACE]);

		if (!rowset_has(rejected, row))
			key_entries_put(placed, key, place,
			                rowset_has(deletes, row) ? KEY_PLACE_ONLY : KEY_LOADED);
		else if (DatumGetBool(change->tts_values[CHANGE_PASSES_REJECTED]))
			key_entries_put(awaited, key, place, KEY_PLACE_ONLY);
	}
	key_map_forget_other_places(target, order->source->name, order->map);
	key_entries_write(target, KEYS_PLACED, order->map, placed, run_id);
	key_entries_write(target, KEYS_AWAITED, order->map, awaited, run_id);
	spool_free(placed);
	spool_free(awaited);
	spool_free(order->changes);
}
