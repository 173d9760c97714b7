/*
 * Writing a source's entries in bulk. They are sorted first, so that the index is filled from left
 * to right, and a scan of it reads the table in order.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "ledger/key_scan.h"
#include "ledger/key_store.h"
#include "pg/compat.h"
#include "pg/snapshot.h"
#include "pg/wal.h"

#define BATCH_ENTRIES 1000

/* The columns of new entries. */
enum
{
	NEW_SOURCE_KEY,
	NEW_TARGET_KEY,
	NEW_STATE,
	NEW_PUSHED,
	NEW_STORED
};

typedef struct KeyWriter
{
	KeyScan old;
	bool has_old;
	int64 run_id;
	Spool *removed;
	IndexInfo *index;
	BulkInsertState bulk;
	MemoryContext memory; /* of the batch */
	TupleTableSlot *batch[BATCH_ENTRIES];
	int count;
} KeyWriter;

Spool *
key_entries_create(void)
{
	return spool_create("winnow_entries",
	                    desc_of("source_key", TEXTOID, "target_key", TEXTOID, "state", CHAROID,
	                            "pushed", UUIDOID, "stored", UUIDOID, NULL));
}

void
key_entries_put(Spool *entries, const text *source_key, const text *target_key, KeyState state)
{
	Assert(key_has_row(state) == (target_key != NULL));
	spool_put(entries,
	          (Datum[]){PointerGetDatum(source_key), PointerGetDatum(target_key),
	                    CharGetDatum((char) state), 0, 0},
	          (bool[]){false, target_key == NULL, false, true, true});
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

static bool
have_same(const TupleTableSlot *old, int old_column, const TupleTableSlot *new, int new_column)
{
	if (old->tts_isnull[old_column] || new->tts_isnull[new_column])
		return old->tts_isnull[old_column] == new->tts_isnull[new_column];
	return datum_image_eq(old->tts_values[old_column], new->tts_values[new_column], false,
	                      TupleDescAttr(new->tts_tupleDescriptor, new_column)->attlen);
}

/* Does an old entry say all that a new one would? */
static bool
stands(const TupleTableSlot *old, const TupleTableSlot *new)
{
	KeyState was = (KeyState) DatumGetChar(old->tts_values[KEY_STATE]);
	KeyState is = (KeyState) DatumGetChar(new->tts_values[NEW_STATE]);

	if (!key_has_row(is))
		return key_has_row(was) || was == is;
	return was == is && have_same(old, KEY_TARGET_KEY, new, NEW_TARGET_KEY) &&
	       have_same(old, KEY_PUSHED, new, NEW_PUSHED) &&
	       have_same(old, KEY_STORED, new, NEW_STORED);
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

/* The table's other index is partial, and has no place for these. */
static void
flush(KeyWriter *writer)
{
	const KeyScan *scan = &writer->old;

	table_multi_insert(scan->table, writer->batch, writer->count, GetCurrentCommandId(true), 0,
	                   writer->bulk);
	for (int i = 0; i < writer->count; i++)
	{
		TupleTableSlot *entry = writer->batch[i];

		slot_getsomeattrs(entry, KEY_SOURCE_KEY + 1);
		index_insert(scan->index,
		             (Datum[]){entry->tts_values[KEY_MAP_ID], entry->tts_values[KEY_SOURCE_KEY]},
		             (bool[]){false, false}, &entry->tts_tid, scan->table, UNIQUE_CHECK_NO, false,
		             writer->index);
		ExecClearTuple(entry);
	}
	wal_wake_writer();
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
	                             [KEY_TARGET_KEY] = new->tts_values[NEW_TARGET_KEY],
	                             [KEY_PUSHED] = new->tts_values[NEW_PUSHED],
	                             [KEY_STORED] = new->tts_values[NEW_STORED]};
	bool nulls[KEY_COLUMNS] = {[KEY_RUN_ID] = writer->run_id == 0,
	                           [KEY_TARGET_KEY] = new->tts_isnull[NEW_TARGET_KEY],
	                           [KEY_PUSHED] = new->tts_isnull[NEW_PUSHED],
	                           [KEY_STORED] = new->tts_isnull[NEW_STORED]};

	Assert(nulls[KEY_PUSHED] == nulls[KEY_STORED]);
	ExecStoreHeapTuple(heap_form_tuple(RelationGetDescr(writer->old.table), values, nulls),
	                   writer->batch[writer->count++], true);
	if (writer->count == BATCH_ENTRIES)
		flush(writer);
}

/* Is it the same key as the last? An empty "last" means that there was none. */
static bool
repeats(StringInfo last, Datum key)
{
	const text *next = DatumGetTextPP(key);
	int length = (int) VARSIZE_ANY_EXHDR(next);

	if (last->len == length + 1 && memcmp(last->data, VARDATA_ANY(next), length) == 0)
		return true;
	resetStringInfo(last);
	appendBinaryStringInfo(last, VARDATA_ANY(next), length);
	appendStringInfoChar(last, '.');
	return false;
}

static void
write_sorted(KeyWriter *writer, Tuplesortstate *sorted, TupleDesc desc)
{
	TupleTableSlot *new = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	StringInfo last = makeStringInfo();
	MemoryContext caller = MemoryContextSwitchTo(writer->memory);

	while (tuplesort_gettupleslot(sorted, true, false, new, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(new);
		if (!repeats(last, new->tts_values[NEW_SOURCE_KEY]) &&
		    (!writer->has_old || make_room(writer, new)))
			add(writer, new);
	}
	flush(writer);
	MemoryContextSwitchTo(caller);
	ExecDropSingleTupleTableSlot(new);
}

static void
write_entries(const char *target, KeyKind kind, const char *source, Spool *entries, int64 run_id)
{
	KeyWriter *writer = palloc0(sizeof(KeyWriter));
	int32 map_id = key_map_find_kind(target, kind, source);
	int nslots = (int) Min(entries->count, BATCH_ENTRIES);
	Tuplesortstate *sorted = sort_entries(entries);
	TupleDesc desc = key_entry_desc();

	writer->has_old = map_id != 0;
	map_id = key_map_claim(target, kind, source);
	writer->old = key_scan_open(map_id, snapshot_take(), RowExclusiveLock);
	writer->run_id = run_id;
	writer->removed = spool_create("winnow_removed", desc);
	writer->index = BuildIndexInfo(writer->old.index);
	writer->bulk = GetBulkInsertState();
	writer->memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow key batch", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < nslots; i++)
		writer->batch[i] = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	write_sorted(writer, sorted, entries->desc);
	tuplesort_end(sorted);
	FreeBulkInsertState(writer->bulk);
	key_scan_close(&writer->old);
	UnregisterSnapshot(writer->old.snapshot);
	CommandCounterIncrement();
	key_map_journal(writer->removed);
}

void
key_entries_write(const char *target, KeyKind kind, const char *source, Spool *entries,
                  int64 run_id)
{
	MemoryContext memory;
	MemoryContext caller;

	if (entries->count == 0)
		return;
	memory = AllocSetContextCreate(CurrentMemoryContext, "winnow key map", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(memory);
	write_entries(target, kind, source, entries, run_id);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
key_map_write(const char *target, const char *source, Spool *entries, int64 run_id)
{
	key_entries_write(target, KEYS_OF_SOURCE, source, entries, run_id);
}
