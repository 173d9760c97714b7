/* Telling listeners of the rows that a load has written. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "load/change.h"
#include "pg/clause.h"

enum
{
	COLUMN_ROW,
	COLUMN_OLD,
	COLUMN_NEW,
	COLUMN_LABEL
};

void
listeners_tell(const List *listeners, const RowChange *change)
{
	ListCell *cell;

	foreach (cell, listeners)
		((ChangeListener *) lfirst(cell))->hear(lfirst(cell), change);
}

void
listeners_miss(const List *listeners, int64 count)
{
	ListCell *cell;

	foreach (cell, count > 0 ? listeners : NIL)
		((ChangeListener *) lfirst(cell))->miss(lfirst(cell), count);
}

/* A table's rule may forbid RETURNING. */
bool
changes_can_be_seen(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool has_rules = table->rd_rules != NULL;

	table_close(table, NoLock);
	return !has_rules && pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

Spool *
changes_create(Oid relid)
{
	Oid type = get_rel_type_id(relid);

	return spool_create("winnow_changes",
	                    desc_of("_row", INT8OID, "old", type, "new", type, "label", TEXTOID, NULL));
}

void
changes_add_insert(Spool *changes, int64 row, TupleDesc columns, RowImage new, const text *label)
{
	HeapTuple tuple =
		heap_form_tuple(columns, unconstify(Datum *, new.values), unconstify(bool *, new.nulls));
	Datum whole = HeapTupleGetDatum(tuple);

	spool_put(changes, (Datum[]){Int64GetDatum(row), 0, whole, PointerGetDatum(label)},
	          (bool[]){false, true, false, label == NULL});
	if (HeapTupleHasExternal(tuple))
		pfree(DatumGetPointer(whole));
	heap_freetuple(tuple);
}

static RowImage
take_apart(const TupleTableSlot *change, int column, TupleDesc desc)
{
	HeapTupleData tuple = {0};
	Datum *values;
	bool *nulls;

	if (change->tts_isnull[column])
		return (RowImage){0};
	values = palloc(sizeof(Datum) * desc->natts);
	nulls = palloc(sizeof(bool) * desc->natts);
	tuple.t_data = DatumGetHeapTupleHeader(change->tts_values[column]);
	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	heap_deform_tuple(&tuple, desc, values, nulls);
	return (RowImage){values, nulls};
}

void
changes_tell(Spool *changes, const List *listeners, const Source *source)
{
	TupleDesc desc =
		lookup_rowtype_tupdesc_copy(TupleDescAttr(changes->desc, COLUMN_NEW)->atttypid, -1);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow change", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const TupleTableSlot *row;

	for (spool_rewind(changes); (row = spool_next(changes)) != NULL; MemoryContextReset(scratch))
	{
		RowChange change = {
			CHANGE_UPDATE,
			source,
			row->tts_isnull[COLUMN_ROW] ? 0 : DatumGetInt64(row->tts_values[COLUMN_ROW]),
			take_apart(row, COLUMN_OLD, desc),
			take_apart(row, COLUMN_NEW, desc),
			change_label(row->tts_values, row->tts_isnull, COLUMN_LABEL)};

		if (change.old.values == NULL || change.new.values == NULL)
			change.kind = change.old.values ? CHANGE_DELETE : CHANGE_INSERT;
		listeners_tell(listeners, &change);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

char *
changes_columns(Oid relid, const char *number, const char *old, const char *new)
{
	const char *type = clause_type(get_rel_type_id(relid));

	return psprintf(
		"(%2$s)::bigint AS _row, (%3$s)::%1$s AS old, (%4$s)::%1$s AS new, NULL::pg_catalog.text AS label",
		type, number ? number : "NULL", old ? old : "NULL", new ? new : "NULL");
}
