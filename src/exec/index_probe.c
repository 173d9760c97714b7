/* Looking up one key after another in a B-tree, without the executor. */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "exec/index_probe.h"
#include "pg/chunk.h"
#include "pg/compat.h"
#include "pg/rowset.h"
#include "pg/snapshot.h"
#include "pg/table.h"

#define FINDS_TO_FOLLOW 3

/* A scan reads about so many rows in the time of one search for a row that is far from the last. */
#define ROWS_PER_SEARCH 32

struct IndexProbe
{
	Relation table;
	Relation index;
	Snapshot snapshot;
	IndexScanDesc scan;
	TupleTableSlot *row;
	MemoryContext memory;
	ScanKeyData keys[INDEX_MAX_KEYS];
	int nkeys;
	int null_column;
	RowSet *marked;
	ItemPointerData found; /* the last */
	bool was_searched;     /* for that one */
	int64 searched_marks;
	double table_rows; /* an estimate, or 0 until it is needed */

	/*
	 * A table that was loaded from an earlier delivery has its rows in the order in which they are
	 * asked for. So a scan follows the rows that are found, and its next row is tried first.
	 */
	bool may_follow;
	TableScanDesc follower;
	TupleTableSlot *next;
	bool next_is_used;
	int far_finds; /* in a row, each near the last but not near the follower */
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

Oid
index_beginning_with(Oid relid, const List *columns)
{
	Relation table = table_open(relid, NoLock);
	List *indexes = RelationGetIndexList(table);
	Oid found = InvalidOid;
	ListCell *cell;

	table_close(table, NoLock);
	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool fits = index->rd_index->indisvalid &&
		            IndexRelationGetNumberOfKeyAttributes(index) >= list_length(columns);

		for (int i = 0; fits && i < list_length(columns); i++)
			fits = index->rd_index->indkey.values[i] == list_nth_int(columns, i) + 1;
		index_close(index, NoLock);
		if (fits && !OidIsValid(found) && index_can_be_probed(lfirst_oid(cell)))
			found = lfirst_oid(cell);
	}
	return found;
}

/* A serializable transaction needs the index's predicate locks. */
static bool
may_follow(Relation index, int null_column)
{
	return !IsolationIsSerializable() && RelationGetIndexExpressions(index) == NIL &&
	       (null_column >= 0 || RelationGetIndexPredicate(index) == NIL);
}

IndexProbe *
index_probe_open(Oid index_id, int nkeys, int null_column)
{
	IndexProbe *probe = palloc0(sizeof(IndexProbe));
	Relation index = index_open(index_id, AccessShareLock);

	probe->index = index;
	probe->table = table_open(index->rd_index->indrelid, NoLock);
	probe->snapshot = snapshot_take();
	probe->scan = begin_index_scan(probe->table, index, probe->snapshot, nkeys);
	probe->row = table_slot_create(probe->table, NULL);
	probe->memory = CurrentMemoryContext;
	probe->nkeys = nkeys;
	probe->null_column = null_column;
	probe->marked = rowset_create();
	probe->may_follow = may_follow(index, null_column);
	probe->next = table_slot_create(probe->table, NULL);
	ItemPointerSet(&probe->found, 0, FirstOffsetNumber);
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
	ExecDropSingleTupleTableSlot(probe->next);
	if (probe->follower != NULL)
		table_endscan(probe->follower);
	ExecDropSingleTupleTableSlot(probe->row);
	index_endscan(probe->scan);
	UnregisterSnapshot(probe->snapshot);
	index_close(probe->index, NoLock);
	table_close(probe->table, NoLock);
	pfree(probe);
}

static bool
passes(const IndexProbe *probe, TupleTableSlot *row)
{
	return probe->null_column < 0 || slot_attisnull(row, probe->null_column + 1);
}

static void
advance_follower(IndexProbe *probe)
{
	while (table_scan_getnextslot_tidrange(probe->follower, ForwardScanDirection, probe->next) &&
	       !passes(probe, probe->next))
		CHECK_FOR_INTERRUPTS();
	probe->next_is_used = false;
}

/* Has the follower's next row the key that is asked for, byte for byte? */
static bool
follower_has_key(IndexProbe *probe)
{
	if (probe->follower != NULL && probe->next_is_used)
		advance_follower(probe);
	if (TTS_EMPTY(probe->next))
		return false;
	for (int i = 0; i < probe->nkeys; i++)
	{
		AttrNumber attnum = probe->index->rd_index->indkey.values[i];
		Form_pg_attribute attr = TupleDescAttr(probe->next->tts_tupleDescriptor, attnum - 1);
		bool isnull;
		Datum value = slot_getattr(probe->next, attnum, &isnull);

		if (isnull ||
		    !datum_image_eq(value, probe->keys[i].sk_argument, attr->attbyval, attr->attlen))
			return false;
	}
	return true;
}

static bool
is_just_after(ItemPointer tid, ItemPointer other)
{
	return ItemPointerCompare(tid, other) > 0 &&
	       ItemPointerGetBlockNumber(tid) <= ItemPointerGetBlockNumber(other) + 1;
}

/*
 * Moves the follower to a row that the index found: if that is near, or once it has lost the track.
 */
static void
follow(IndexProbe *probe, ItemPointer tid)
{
	ItemPointerData end;

	if (!TTS_EMPTY(probe->next) && is_just_after(tid, &probe->next->tts_tid))
	{
		while (!TTS_EMPTY(probe->next) && ItemPointerCompare(&probe->next->tts_tid, tid) <= 0)
			advance_follower(probe);
		return;
	}
	probe->far_finds = is_just_after(tid, &probe->found) ? probe->far_finds + 1 : 0;
	if (probe->far_finds < FINDS_TO_FOLLOW)
		return;
	ItemPointerSet(&end, MaxBlockNumber, MaxOffsetNumber);
	if (probe->follower == NULL)
		probe->follower = table_beginscan_tidrange(probe->table, probe->snapshot, tid, &end);
	else
		table_rescan_tidrange(probe->follower, tid, &end);
	advance_follower(probe);
	probe->next_is_used = true;
}

/* Of a key's versions, the current one is usually last. */
static TupleTableSlot *
search_index(IndexProbe *probe)
{
	ScanDirection direction =
		probe->null_column >= 0 ? BackwardScanDirection : ForwardScanDirection;

	index_rescan(probe->scan, probe->keys, probe->nkeys, NULL, 0);
	while (index_getnext_slot(probe->scan, direction, probe->row))
	{
		if (!passes(probe, probe->row))
			continue;
		if (probe->may_follow)
			follow(probe, &probe->row->tts_tid);
		return probe->row;
	}
	return NULL;
}

TupleTableSlot *
index_probe_find(IndexProbe *probe, const Datum *values, const List *positions)
{
	/* A scan allocates its working space when it first needs it. */
	MemoryContext caller = MemoryContextSwitchTo(probe->memory);
	TupleTableSlot *row = probe->next;

	for (int i = 0; i < probe->nkeys; i++)
		probe->keys[i].sk_argument = values[list_nth_int(positions, i)];
	probe->was_searched = !follower_has_key(probe);
	if (!probe->was_searched)
	{
		probe->next_is_used = true;
		probe->far_finds = 0;
	}
	else
		row = search_index(probe);
	if (row != NULL)
		probe->found = row->tts_tid;
	MemoryContextSwitchTo(caller);
	return row;
}

static inline int64
tid_number(ItemPointer tid)
{
	return (int64) ItemPointerGetBlockNumber(tid) * (MaxHeapTuplesPerPage + 1) +
	       ItemPointerGetOffsetNumber(tid);
}

void
index_probe_mark(IndexProbe *probe)
{
	probe->searched_marks += probe->was_searched;
	index_probe_mark_at(probe, &probe->found);
}

void
index_probe_mark_at(IndexProbe *probe, ItemPointer place)
{
	rowset_add(probe->marked, tid_number(place));
}

double
index_probe_wants_scan(IndexProbe *probe)
{
	if (!probe->may_follow || probe->searched_marks < Max(CHUNK_ROWS, probe->marked->count / 4))
		return 0;
	if (probe->table_rows == 0)
		estimate_rel_size(probe->table, NULL, &(BlockNumber){0}, &probe->table_rows, &(double){0});
	return (double) probe->searched_marks * ROWS_PER_SEARCH > probe->table_rows ? probe->table_rows
	                                                                            : 0;
}

void
index_probe_each_unmarked(IndexProbe *probe, void (*function)(TupleTableSlot *row, void *arg),
                          void *arg)
{
	TableScanDesc scan = table_beginscan(probe->table, probe->snapshot, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, probe->row))
	{
		CHECK_FOR_INTERRUPTS();
		if (rowset_has(probe->marked, tid_number(&probe->row->tts_tid)) ||
		    !passes(probe, probe->row))
			continue;
		slot_getallattrs(probe->row);
		function(probe->row, arg);
	}
	ExecClearTuple(probe->row);
	table_endscan(scan);
}
