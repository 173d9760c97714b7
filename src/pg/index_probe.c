/* Looking up one key after another in a unique B-tree, without the executor. */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/index_probe.h"
#include "pg/snapshot.h"
#include "pg/table.h"

struct IndexProbe
{
	Relation table;
	Relation index;
	Snapshot snapshot;
	IndexScanDesc scan;
	TupleTableSlot *row;
	MemoryContext memory;
	ScanKeyData keys[INDEX_MAX_KEYS];
};

bool
index_can_be_probed(Oid index_id)
{
	Relation index = index_open(index_id, AccessShareLock);
	Oid relid = index->rd_index->indrelid;
	bool is_usable = index->rd_rel->relkind == RELKIND_INDEX &&
	                 index->rd_rel->relam == BTREE_AM_OID &&
	                 !(index->rd_index->indcheckxmin &&
	                   !TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
	                                          TransactionXmin));

	index_close(index, NoLock);
	return is_usable && !has_subclass(relid) && table_shows_places(relid) &&
	       table_shows_all_rows(relid, NIL);
}

IndexProbe *
index_probe_open(Oid index_id)
{
	IndexProbe *probe = palloc(sizeof(IndexProbe));
	Relation index = index_open(index_id, AccessShareLock);
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);

	probe->index = index;
	probe->table = table_open(index->rd_index->indrelid, NoLock);
	probe->snapshot = snapshot_take();
	probe->scan = begin_index_scan(probe->table, index, probe->snapshot, nkeys);
	probe->row = table_slot_create(probe->table, NULL);
	probe->memory = CurrentMemoryContext;
	for (int i = 0; i < nkeys; i++)
		ScanKeyEntryInitialize(
			&probe->keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber, InvalidOid,
			index->rd_indcollation[i],
			get_opcode(get_opfamily_member(index->rd_opfamily[i], index->rd_opcintype[i],
		                                   index->rd_opcintype[i], BTEqualStrategyNumber)),
			0);
	return probe;
}

void
index_probe_close(IndexProbe *probe)
{
	ExecDropSingleTupleTableSlot(probe->row);
	index_endscan(probe->scan);
	UnregisterSnapshot(probe->snapshot);
	index_close(probe->index, NoLock);
	table_close(probe->table, NoLock);
	pfree(probe);
}

TupleTableSlot *
index_probe_find(IndexProbe *probe, const Datum *values, const List *positions)
{
	/* A scan allocates its working space when it first needs it. */
	MemoryContext caller = MemoryContextSwitchTo(probe->memory);
	bool found;

	for (int i = 0; i < list_length(positions); i++)
		probe->keys[i].sk_argument = values[list_nth_int(positions, i)];
	index_rescan(probe->scan, probe->keys, list_length(positions), NULL, 0);
	found = index_getnext_slot(probe->scan, ForwardScanDirection, probe->row);
	MemoryContextSwitchTo(caller);
	return found ? probe->row : NULL;
}
