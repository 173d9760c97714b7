/* What this transaction has written to a table's local heaps. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "exec/row_diff.h"
#include "pg/relation.h"
#include "pg/sql.h"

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
spool_only_in(Oid heap, Snapshot shows, Snapshot also_shows, Snapshot hides, Spool *into)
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
		if (table_tuple_satisfies_snapshot(table, row, hides) ||
		    (also_shows != NULL && !table_tuple_satisfies_snapshot(table, row, also_shows)))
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

	foreach (cell, relation_parts(relid, RELKIND_RELATION))
	{
		if (gone != NULL)
			spool_only_in(lfirst_oid(cell), then, NULL, now, gone);
		if (come != NULL)
			spool_only_in(lfirst_oid(cell), now, NULL, then, come);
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

void
table_spool_gone(Oid relid, Snapshot then, Snapshot later, Spool *gone)
{
	Snapshot now = snapshot_advance(then);
	ListCell *cell;

	foreach (cell, relation_parts(relid, RELKIND_RELATION))
		spool_only_in(lfirst_oid(cell), then, later, now, gone);
	UnregisterSnapshot(now);
}

bool
table_has_no_rows(Oid relid)
{
	Snapshot snapshot = snapshot_take();
	bool found = false;
	ListCell *cell;

	foreach (cell, relation_parts(relid, RELKIND_RELATION))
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
