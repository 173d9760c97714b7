/* The versions of a table's rows, read from its heaps. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/versions.h"

/* The table, or a child of it, open for reading. */
typedef struct Part
{
	Oid relid;
	TableScanDesc places; /* NULL if it has been dropped, or has no rows of its own */
	TupleTableSlot *scanned;
	TupleTableSlot *fetched;
	AttrNumber *attnums; /* of the chosen columns */
} Part;

struct Versions
{
	Oid relid;
	Snapshot then;
	Snapshot now;
	HTAB *parts;
	TupleTableSlot *scanned; /* with the chosen columns */
	TupleTableSlot *fetched;
};

/* The places of some versions, each as a part and a tid. */
typedef struct Places
{
	Versions *versions;
	Spool *spool;
} Places;

/* Starts reading. */
Versions *
versions_open(Oid relid, TupleDesc columns, Snapshot then)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Part), .hcxt = CurrentMemoryContext};
	Versions *versions = palloc(sizeof(Versions));

	*versions =
		(Versions){relid,
	               then ? RegisterSnapshot(then) : NULL,
	               then ? snapshot_advance(then) : snapshot_take(),
	               hash_create("winnow parts", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
	               MakeSingleTupleTableSlot(columns, &TTSOpsVirtual),
	               MakeSingleTupleTableSlot(columns, &TTSOpsVirtual)};
	return versions;
}

/* The number of one of the chosen columns in a part. */
static AttrNumber
find_column(const Versions *versions, Oid relid, Form_pg_attribute column)
{
	AttrNumber attnum = get_attnum(relid, NameStr(column->attname));

	if (attnum <= 0 || get_atttype(relid, attnum) != column->atttypid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("a rule or a trigger changed the column \"%s\" of %s during the run",
		               NameStr(column->attname), relation_qualified(versions->relid)));
	return attnum;
}

/* A part, opened when it is first asked for. */
static const Part *
find_part(const Versions *versions, Oid relid)
{
	TupleDesc columns = versions->fetched->tts_tupleDescriptor;
	bool found;
	Part *part = hash_search(versions->parts, &relid, HASH_ENTER, &found);
	Relation table;

	if (found)
		return part;
	*part = (Part){.relid = relid};
	table =
		get_rel_relkind(relid) == RELKIND_RELATION ? try_table_open(relid, AccessShareLock) : NULL;
	if (table == NULL)
		return part;
	part->places = table_beginscan_tid(table, versions->now);
	part->scanned = table_slot_create(table, NULL);
	part->fetched = table_slot_create(table, NULL);
	part->attnums = palloc(sizeof(AttrNumber) * columns->natts);
	for (int i = 0; i < columns->natts; i++)
		part->attnums[i] = find_column(versions, relid, TupleDescAttr(columns, i));
	return part;
}

/* Ends the reading. */
void
versions_close(Versions *versions)
{
	HASH_SEQ_STATUS status;
	Part *part;

	hash_seq_init(&status, versions->parts);
	while ((part = hash_seq_search(&status)) != NULL)
	{
		Relation table = part->places ? part->places->rs_rd : NULL;

		if (table == NULL)
			continue;
		ExecDropSingleTupleTableSlot(part->fetched);
		ExecDropSingleTupleTableSlot(part->scanned);
		table_endscan(part->places);
		table_close(table, NoLock);
	}
	hash_destroy(versions->parts);
	UnregisterSnapshot(versions->now);
	UnregisterSnapshot(versions->then);
}

/* The chosen columns of a part's row. */
static const TupleTableSlot *
choose(const Part *part, TupleTableSlot *row, TupleTableSlot *chosen)
{
	for (int i = 0; i < chosen->tts_tupleDescriptor->natts; i++)
		chosen->tts_values[i] = slot_getattr(row, part->attnums[i], &chosen->tts_isnull[i]);
	chosen->tts_tableOid = part->relid;
	chosen->tts_tid = row->tts_tid;
	return chosen;
}

/* Fetches the present version of a row. */
const TupleTableSlot *
versions_newest(Versions *versions, Oid relid, ItemPointerData tid)
{
	const Part *part = find_part(versions, relid);

	if (part->places == NULL || !table_tuple_tid_valid(part->places, &tid))
		return NULL;
	if (!table_tuple_fetch_row_version(part->places->rs_rd, &tid, versions->now, part->fetched))
	{
		table_tuple_get_latest_tid(part->places, &tid);
		if (!table_tuple_fetch_row_version(part->places->rs_rd, &tid, versions->now, part->fetched))
			return NULL;
	}
	return choose(part, part->fetched, versions->fetched);
}

/* Calls a function for each version that one snapshot shows and another does not. */
static void
each_only_in(Versions *versions, Snapshot shows, Snapshot lacks, VersionFunction function,
             void *arg)
{
	ListCell *cell;

	foreach (cell, find_all_inheritors(versions->relid, AccessShareLock, NULL))
	{
		const Part *part = find_part(versions, lfirst_oid(cell));
		TableScanDesc scan;

		if (part->places == NULL)
			continue;
		scan = table_beginscan(part->places->rs_rd, shows, 0, NULL);
		while (table_scan_getnextslot(scan, ForwardScanDirection, part->scanned))
		{
			CHECK_FOR_INTERRUPTS();
			if (!table_tuple_satisfies_snapshot(scan->rs_rd, part->scanned, lacks))
				function(choose(part, part->scanned, versions->scanned), arg);
		}
		table_endscan(scan);
	}
}

/* Each version that we have updated or deleted. */
void
versions_each_ended(Versions *versions, VersionFunction function, void *arg)
{
	each_only_in(versions, versions->then, versions->now, function, arg);
}

/* Each version that we have written, and that still stands. */
void
versions_each_begun(Versions *versions, VersionFunction function, void *arg)
{
	each_only_in(versions, versions->now, versions->then, function, arg);
}

/* Does a snapshot show the version that is being scanned? */
bool
versions_stood(Versions *versions, const TupleTableSlot *row, Snapshot snapshot)
{
	const Part *part = find_part(versions, row->tts_tableOid);

	return table_tuple_satisfies_snapshot(part->places->rs_rd, part->scanned, snapshot);
}

/* Notes the present place of a row, if it has one. */
static void
note_place(const TupleTableSlot *version, void *arg)
{
	const Places *places = arg;
	const TupleTableSlot *row =
		versions_newest(places->versions, version->tts_tableOid, version->tts_tid);

	if (row != NULL)
		spool_put(places->spool,
		          (Datum[]){ObjectIdGetDatum(row->tts_tableOid), PointerGetDatum(&row->tts_tid)},
		          (bool[]){false, false});
}

/* The rows that we have written, but for the newer versions of older ones. */
void
table_spool_inserted(Oid relid, Snapshot then, Spool *into)
{
	Versions *versions = versions_open(relid, into->desc, then);
	TupleDesc place = desc_of("part", OIDOID, "tid", TIDOID, NULL);
	Places written = {versions, spool_create("winnow_written", place)};
	Places updated = {versions, spool_create("winnow_updated", place)};
	Spool *inserted;

	versions_each_begun(versions, note_place, &written);
	versions_each_ended(versions, note_place, &updated);
	inserted = store_spool("winnow_inserted",
	                       "TABLE winnow_written EXCEPT TABLE winnow_updated ORDER BY 1, 2", NULL,
	                       list_make2(written.spool, updated.spool));
	while (spool_next(inserted) != NULL)
	{
		const Datum *values = inserted->slot->tts_values;
		const TupleTableSlot *row = versions_newest(versions, DatumGetObjectId(values[0]),
		                                            *(ItemPointer) DatumGetPointer(values[1]));

		spool_put(into, row->tts_values, row->tts_isnull);
	}
	spool_free(inserted);
	spool_free(updated.spool);
	spool_free(written.spool);
	versions_close(versions);
}

/* Has a table no row, whatever its policies show? */
bool
table_has_no_rows(Oid relid)
{
	Versions *versions = versions_open(relid, CreateTemplateTupleDesc(0), NULL);
	bool found = false;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		const Part *part = find_part(versions, lfirst_oid(cell));
		TableScanDesc scan;

		if (found || part->places == NULL)
			continue;
		scan = table_beginscan(part->places->rs_rd, versions->now, 0, NULL);
		found = table_scan_getnextslot(scan, ForwardScanDirection, part->scanned);
		table_endscan(scan);
	}
	versions_close(versions);
	return !found;
}
