/*
 * Writing a source's entries in bulk. They are sorted first, so that the index is filled from left
 * to right, and a scan of it reads the table in order.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "ledger/key_scan.h"
#include "ledger/key_store.h"
#include "pg/snapshot.h"

#define BATCH_ENTRIES 1000

/* The columns of new entries. */
enum
{
	NEW_SOURCE_KEY,
	NEW_TARGET_KEY,
	NEW_STATE
};

typedef struct KeyWriter
{
	KeyScan old;
	bool has_old;
	int64 run_id;
	Spool *removed;
	CatalogIndexState index;
	MemoryContext memory; /* of the batch */
	TupleTableSlot *batch[BATCH_ENTRIES];
	int count;
} KeyWriter;

Spool *
key_entries_create(void)
{
	return spool_create("winnow_entries", desc_of("source_key", TEXTOID, "target_key", TEXTOID,
	                                              "state", CHAROID, NULL));
}

void
key_entries_put(Spool *entries, const text *source_key, const text *target_key, KeyState state)
{
	Assert(key_has_row(state) == (target_key != NULL));
	spool_put(entries,
	          (Datum[]){PointerGetDatum(source_key), PointerGetDatum(target_key),
	                    CharGetDatum((char) state)},
	          (bool[]){false, target_key == NULL, false});
}

static Tuplesortstate *
sort_entries(Spool *entries)
{
	Tuplesortstate *sorted = tuplesort_begin_heap(
		entries->desc, 1, (AttrNumber[]){NEW_SOURCE_KEY + 1}, (Oid[]){TextLessOperator},
		(Oid[]){C_COLLATION_OID}, (bool[]){false}, maintenance_work_mem, NULL, TUPLESORT_NONE);

	for (spool_rewind(entries); spool_next(entries) != NULL;)
		tuplesort_puttupleslot(sorted, entries->slot);
	spool_clear(entries);
	tuplesort_performsort(sorted);
	return sorted;
}

/* Does an old entry say all that a new one would? */
static bool
stands(const TupleTableSlot *old, const TupleTableSlot *new)
{
	KeyState was = (KeyState) DatumGetChar(old->tts_values[KEY_STATE]);
	KeyState is = (KeyState) DatumGetChar(new->tts_values[NEW_STATE]);

	if (!key_has_row(is))
		return key_has_row(was) || was == is;
	return was == is && datum_image_eq(old->tts_values[KEY_TARGET_KEY],
	                                   new->tts_values[NEW_TARGET_KEY], false, -1);
}

/* Removes the old entries that a new one replaces. False if there is no need for it. */
static bool
make_room(KeyWriter *writer, const TupleTableSlot *new)
{
	bool is_needed = true;
	const TupleTableSlot *old;

	key_scan_seek(&writer->old, (const text *) DatumGetPointer(new->tts_values[NEW_SOURCE_KEY]));
	while ((old = key_scan_next(&writer->old)) != NULL)
	{
		ItemPointerData place = old->tts_tid;

		if (stands(old, new))
			is_needed = false;
		else
		{
			spool_put(writer->removed, old->tts_values, old->tts_isnull);
			simple_heap_delete(writer->old.table, &place);
		}
	}
	return is_needed;
}

static void
flush(KeyWriter *writer)
{
	CatalogTuplesMultiInsertWithInfo(writer->old.table, writer->batch, writer->count,
	                                 writer->index);
	for (int i = 0; i < writer->count; i++)
		ExecClearTuple(writer->batch[i]);
	writer->count = 0;
	MemoryContextReset(writer->memory);
}

static void
add(KeyWriter *writer, const TupleTableSlot *new)
{
	Datum values[KEY_COLUMNS] = {[KEY_MAP_ID] = Int32GetDatum(writer->old.map_id),
	                             [KEY_STATE] = new->tts_values[NEW_STATE],
	                             [KEY_RUN_ID] = Int64GetDatum(writer->run_id),
	                             [KEY_SOURCE_KEY] = new->tts_values[NEW_SOURCE_KEY],
	                             [KEY_TARGET_KEY] = new->tts_values[NEW_TARGET_KEY]};
	bool nulls[KEY_COLUMNS] = {[KEY_TARGET_KEY] = new->tts_isnull[NEW_TARGET_KEY],
	                           [KEY_PUSHED] = true,
	                           [KEY_STORED] = true};

	ExecStoreHeapTuple(heap_form_tuple(RelationGetDescr(writer->old.table), values, nulls),
	                   writer->batch[writer->count++], true);
	if (writer->count == BATCH_ENTRIES)
		flush(writer);
}

/* Equal keys come together, so the first of them is the only one to look for an old entry. */
static void
write_sorted(KeyWriter *writer, Tuplesortstate *sorted, TupleDesc desc)
{
	TupleTableSlot *new = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	TupleTableSlot *last = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	MemoryContext caller = MemoryContextSwitchTo(writer->memory);

	while (tuplesort_gettupleslot(sorted, true, false, new, NULL))
	{
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(new);
		if (new->tts_isnull[NEW_TARGET_KEY])
		{
			if (!TTS_EMPTY(last) && datum_image_eq(slot_getattr(last, NEW_SOURCE_KEY + 1, &isnull),
			                                       new->tts_values[NEW_SOURCE_KEY], false, -1))
				continue;
			ExecCopySlot(last, new);
		}
		if (!writer->has_old || make_room(writer, new))
			add(writer, new);
		else if (writer->count == 0)
			MemoryContextReset(writer->memory);
	}
	flush(writer);
	MemoryContextSwitchTo(caller);
	ExecDropSingleTupleTableSlot(last);
	ExecDropSingleTupleTableSlot(new);
}

static void
write_entries(const char *target, const char *source, Spool *entries, int64 run_id)
{
	KeyWriter *writer = palloc0(sizeof(KeyWriter));
	int32 map_id = key_map_find(target, source);
	int nslots = (int) Min(entries->count, BATCH_ENTRIES);
	Tuplesortstate *sorted = sort_entries(entries);
	TupleDesc desc = key_entry_desc();

	writer->has_old = map_id != 0;
	map_id = key_map_claim(target, "source", source);
	writer->old = key_scan_open(map_id, snapshot_take(), RowExclusiveLock);
	writer->run_id = run_id;
	writer->removed = spool_create("winnow_removed", desc);
	writer->index = CatalogOpenIndexes(writer->old.table);
	writer->memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow key batch", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < nslots; i++)
		writer->batch[i] = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	write_sorted(writer, sorted, entries->desc);
	tuplesort_end(sorted);
	CatalogCloseIndexes(writer->index);
	key_scan_close(&writer->old);
	UnregisterSnapshot(writer->old.snapshot);
	CommandCounterIncrement();
	key_map_journal(writer->removed);
}

void
key_map_write(const char *target, const char *source, Spool *entries, int64 run_id)
{
	MemoryContext memory;
	MemoryContext caller;

	if (entries->count == 0)
		return;
	memory = AllocSetContextCreate(CurrentMemoryContext, "winnow key map", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(memory);
	write_entries(target, source, entries, run_id);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}
