/*
 * Following inserted rows by their places in the heap, to find those that their keys will not find.
 * A row that this transaction has updated leads on to its newer version until the transaction ends.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "load/statement.h"
#include "pg/census.h"
#include "pg/relation.h"

/* The target, or a child of it, open for fetching. */
typedef struct Part
{
	Oid relid;
	TableScanDesc scan; /* NULL if a rule has dropped it */
	TupleTableSlot *row;
	int *positions; /* in that row, for each of the target's supplied columns */
} Part;

/* The places have the pushed key, then these. */
enum
{
	PLACE_ROW,
	PLACE_PART,
	PLACE_TID
};

/* Might a target rule change a row's key, as it is not the one that rules keep, or a row with none?
 */
static bool
rules_may_lose(const Load *load)
{
	const Binding *binding = load->binding;
	ListCell *cell;

	if (load->loaded == NULL)
		return false;
	foreach (cell, binding->key)
		if (desc_find(load->loaded->desc, desc_name(binding->columns, lfirst_int(cell))) < 0)
			return true;
	return !binding->nulls_match && !key_is_required(binding->columns, binding->key);
}

/* Makes a spool for the places, if a trigger or a rule might make a stray. */
Spool *
places_create(const Load *load)
{
	const Binding *binding = load->binding;
	Relation table = table_open(binding->relid, NoLock);
	bool has_rules = table->rd_rules != NULL;
	TupleDesc sent;

	table_close(table, NoLock);
	/* A table's rule may forbid RETURNING. */
	if (binding->key == NIL || binding->source->target->mode == MODE_APPEND || has_rules ||
	    !(rules_may_lose(load) || table_has_reactions(binding->relid)) ||
	    !table_shows_places(binding->relid) || !table_shows_all_rows(binding->relid, NIL))
		return NULL;
	sent = desc_append(desc_select(load->rows->desc, binding->key), ROW_NUMBER, INT8OID);
	return spool_create("winnow_places",
	                    desc_append(desc_append(sent, "part", OIDOID), "tid", TIDOID));
}

/* A part, opened when it is first asked for. */
static const Part *
find_part(HTAB *parts, const Binding *binding, Oid relid)
{
	bool found;
	Part *part = hash_search(parts, &relid, HASH_ENTER, &found);
	Relation table;
	ListCell *cell;

	if (found)
		return part;
	*part = (Part){.relid = relid};
	table = try_table_open(relid, AccessShareLock);
	if (table == NULL)
		return part;
	part->scan = table_beginscan_tid(table, GetActiveSnapshot());
	part->row = table_slot_create(table, NULL);
	part->positions = palloc(sizeof(int) * binding->columns->natts);
	foreach (cell, binding->supplied)
	{
		Form_pg_attribute column = TupleDescAttr(binding->columns, lfirst_int(cell));
		AttrNumber attnum = get_attnum(relid, NameStr(column->attname));

		if (attnum <= 0 || get_atttype(relid, attnum) != column->atttypid)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			        errmsg("a rule or a trigger changed the column \"%s\" of %s during the run",
			               NameStr(column->attname), binding->source->target->relation));
		part->positions[lfirst_int(cell)] = attnum - 1;
	}
	return part;
}

/* Closes the parts. */
static void
close_parts(HTAB *parts)
{
	HASH_SEQ_STATUS status;
	Part *part;

	hash_seq_init(&status, parts);
	while ((part = hash_seq_search(&status)) != NULL)
	{
		Relation table = part->scan ? part->scan->rs_rd : NULL;

		if (table == NULL)
			continue;
		ExecDropSingleTupleTableSlot(part->row);
		table_endscan(part->scan);
		table_close(table, NoLock);
	}
	hash_destroy(parts);
}

/* Fetches the newest version of a row. False if it is gone. */
static bool
fetch_newest(const Part *part, ItemPointerData tid)
{
	if (part->scan == NULL || !table_tuple_tid_valid(part->scan, &tid))
		return false;
	if (table_tuple_fetch_row_version(part->scan->rs_rd, &tid, GetActiveSnapshot(), part->row))
		return true;
	table_tuple_get_latest_tid(part->scan, &tid);
	return table_tuple_fetch_row_version(part->scan->rs_rd, &tid, GetActiveSnapshot(), part->row);
}

/* Will the key that was pushed find the fetched row? */
static bool
has_pushed_key(const Binding *binding, const Part *part, const TupleTableSlot *place)
{
	for (int i = 0; i < list_length(binding->key); i++)
	{
		int column = list_nth_int(binding->key, i);
		Form_pg_attribute attr = TupleDescAttr(binding->columns, column);
		bool isnull;
		Datum stored = slot_getattr(part->row, part->positions[column] + 1, &isnull);

		if (isnull || place->tts_isnull[i]
		        ? !(isnull && place->tts_isnull[i] && binding->nulls_match)
		        : !datum_image_eq(stored, place->tts_values[i], attr->attbyval, attr->attlen))
			return false;
	}
	return true;
}

/* Adds the fetched row to the strays, as a typed row. */
static void
add_stray(Spool *strays, const Binding *binding, const Part *part, Datum number)
{
	TupleTableSlot *typed = strays->slot;
	int last = strays->desc->natts - 1;
	ListCell *cell;

	memset(typed->tts_isnull, true, sizeof(bool) * last);
	foreach (cell, binding->supplied)
		typed->tts_values[lfirst_int(cell)] = slot_getattr(
			part->row, part->positions[lfirst_int(cell)] + 1, &typed->tts_isnull[lfirst_int(cell)]);
	typed->tts_values[last] = number;
	typed->tts_isnull[last] = false;
	spool_put(strays, typed->tts_values, typed->tts_isnull);
}

/* Finds the strays. */
Spool *
load_strays(const Load *load)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Part), .hcxt = CurrentMemoryContext};
	const TupleTableSlot *place;
	Spool *strays;
	HTAB *parts;

	if (load->places == NULL)
		return NULL;
	strays = spool_create("winnow_strays", load->rows->desc);
	parts = hash_create("winnow parts", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	for (spool_rewind(load->places); (place = spool_next(load->places)) != NULL;)
	{
		const Datum *after = place->tts_values + list_length(load->binding->key);
		const Part *part = find_part(parts, load->binding, DatumGetObjectId(after[PLACE_PART]));

		if (fetch_newest(part, *(ItemPointer) DatumGetPointer(after[PLACE_TID])) &&
		    !has_pushed_key(load->binding, part, place))
			add_stray(strays, load->binding, part, after[PLACE_ROW]);
	}
	close_parts(parts);
	PopActiveSnapshot();
	return strays;
}
