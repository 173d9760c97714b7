/* Reading winnow._key by its index, without the executor. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "ledger/key_scan.h"
#include "pg/compat.h"

static Oid
find_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid("winnow", false));
}

KeyScan
key_scan_open(int32 map_id, Snapshot snapshot, LOCKMODE lock)
{
	Relation table = table_open(find_relation("_key"), lock);
	Relation index = index_open(find_relation("_key_lookup"), lock);

	return (KeyScan){table, index, map_id, snapshot, NULL, table_slot_create(table, NULL)};
}

void
key_scan_close(KeyScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->entry);
	if (scan->scan != NULL)
		index_endscan(scan->scan);
	index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
}

void
key_scan_seek(KeyScan *scan, const text *source_key)
{
	ScanKeyData keys[2];
	int nkeys = source_key != NULL ? 2 : 1;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(scan->map_id));
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_TEXTEQ, PointerGetDatum(source_key));
	if (scan->scan == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->entry->tts_mcxt);

		scan->scan = begin_index_scan(scan->table, scan->index, scan->snapshot, nkeys);
		MemoryContextSwitchTo(caller);
	}
	index_rescan(scan->scan, keys, nkeys, NULL, 0);
}

const TupleTableSlot *
key_scan_next(KeyScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->entry->tts_mcxt);
	bool found;

	CHECK_FOR_INTERRUPTS();
	found = index_getnext_slot(scan->scan, ForwardScanDirection, scan->entry);
	MemoryContextSwitchTo(caller);
	if (!found)
		return NULL;
	slot_getallattrs(scan->entry);
	return scan->entry;
}
