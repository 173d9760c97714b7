/* What this transaction has written to a table's local heaps. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "exec/row_diff.h"
#include "pg/relation.h"
#include "pg/sql.h"

static List *
find_heaps(Oid relid)
{
	List *heaps = NIL;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			heaps = lappend_oid(heaps, lfirst_oid(cell));
	return heaps;
}

static AttrNumber *
find_columns(Relation table, TupleDesc wanted)
{
	AttrNumber *attnums = palloc(sizeof(AttrNumber) * wanted->natts);

	for (int i = 0; i < wanted->natts; i++)
	{
		attnums[i] = get_attnum(RelationGetRelid(table), desc_name(wanted, i));
		if (attnums[i] <= 0 ||
		    get_atttype(RelationGetRelid(table), attnums[i]) != TupleDescAttr(wanted, i)->atttypid)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			        errmsg("column \"%s\" of %s was changed during the run", desc_name(wanted, i),
			               RelationGetRelationName(table)));
	}
	return attnums;
}

static void
spool_only_in(Oid heap, Snapshot shows, Snapshot hides, Spool *into)
{
	Relation table = table_open(heap, NoLock);
	const AttrNumber *attnums = find_columns(table, into->desc);
	TableScanDesc scan = table_beginscan(table, shows, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (table_tuple_satisfies_snapshot(table, row, hides))
			continue;
		for (int i = 0; i < into->desc->natts; i++)
			values[i] = slot_getattr(row, attnums[i], &nulls[i]);
		spool_put(into, values, nulls);
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);
}

void
table_diff(Oid relid, Snapshot then, Spool *gone, Spool *come)
{
	Snapshot now = snapshot_advance(then);
	ListCell *cell;

	foreach (cell, find_heaps(relid))
	{
		if (gone != NULL)
			spool_only_in(lfirst_oid(cell), then, now, gone);
		if (come != NULL)
			spool_only_in(lfirst_oid(cell), now, then, come);
	}
	UnregisterSnapshot(now);
}

void
table_spool_inserted(Oid relid, Snapshot then, Spool *keys)
{
	Spool *gone = spool_create("winnow_gone", keys->desc);
	Spool *come = spool_create("winnow_come", keys->desc);

	table_diff(relid, then, gone, come);
	sql_into(keys, "TABLE winnow_come EXCEPT ALL TABLE winnow_gone", list_make2(come, gone));
	spool_free(come);
	spool_free(gone);
}

static void
spool_updated(Oid heap, Snapshot then, Snapshot later, Snapshot now, Spool *places)
{
	Relation table = table_open(heap, NoLock);
	TableScanDesc scan = table_beginscan(table, then, 0, NULL);
	TableScanDesc latest = table_beginscan_tid(table, now);
	TupleTableSlot *row = table_slot_create(table, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		ItemPointerData place = row->tts_tid;

		CHECK_FOR_INTERRUPTS();
		if (table_tuple_satisfies_snapshot(table, row, now) ||
		    (later != NULL && !table_tuple_satisfies_snapshot(table, row, later)))
			continue;
		table_tuple_get_latest_tid(latest, &place);
		if (!ItemPointerEquals(&place, &row->tts_tid))
			spool_put(places, (Datum[]){ObjectIdGetDatum(heap), PointerGetDatum(&place)},
			          (bool[]){false, false});
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(latest);
	table_endscan(scan);
	table_close(table, NoLock);
}

void
table_spool_updated(Oid relid, Snapshot then, Snapshot later, Spool *places)
{
	Snapshot now = snapshot_advance(then);
	ListCell *cell;

	foreach (cell, find_heaps(relid))
		spool_updated(lfirst_oid(cell), then, later, now, places);
	UnregisterSnapshot(now);
}

bool
table_has_no_rows(Oid relid)
{
	Snapshot snapshot = snapshot_take();
	bool found = false;
	ListCell *cell;

	foreach (cell, find_heaps(relid))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
		TupleTableSlot *row = table_slot_create(table, NULL);

		found = found || table_scan_getnextslot(scan, ForwardScanDirection, row);
		ExecDropSingleTupleTableSlot(row);
		table_endscan(scan);
		table_close(table, NoLock);
	}
	UnregisterSnapshot(snapshot);
	return !found;
}
