/* Following inserted rows by their places in the heap, to find those that their keys will not find.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "load/statement.h"
#include "pg/census.h"
#include "pg/relation.h"
#include "pg/versions.h"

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
	    !table_shows_places(binding->relid))
		return NULL;
	sent = desc_append(desc_select(load->rows->desc, binding->key), ROW_NUMBER, INT8OID);
	return spool_create("winnow_places",
	                    desc_append(desc_append(sent, "part", OIDOID), "tid", TIDOID));
}

/* Will the key that was pushed find a row with this one? */
static bool
has_pushed_key(const Binding *binding, const TupleTableSlot *stored, const TupleTableSlot *place)
{
	for (int i = 0; i < list_length(binding->key); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(stored->tts_tupleDescriptor, i);

		if (stored->tts_isnull[i] || place->tts_isnull[i]
		        ? !(stored->tts_isnull[i] && place->tts_isnull[i] && binding->nulls_match)
		        : !datum_image_eq(stored->tts_values[i], place->tts_values[i], attr->attbyval,
		                          attr->attlen))
			return false;
	}
	return true;
}

/* Adds a row's supplied columns to the strays, as a typed row. */
static void
add_stray(Spool *strays, const Binding *binding, const TupleTableSlot *stored, Datum number)
{
	TupleTableSlot *typed = strays->slot;
	int last = strays->desc->natts - 1;

	memset(typed->tts_isnull, true, sizeof(bool) * last);
	for (int i = 0; i < list_length(binding->supplied); i++)
	{
		typed->tts_values[list_nth_int(binding->supplied, i)] = stored->tts_values[i];
		typed->tts_isnull[list_nth_int(binding->supplied, i)] = stored->tts_isnull[i];
	}
	typed->tts_values[last] = number;
	typed->tts_isnull[last] = false;
	spool_put(strays, typed->tts_values, typed->tts_isnull);
}

/* Finds the strays. */
Spool *
load_strays(const Load *load)
{
	const Binding *binding = load->binding;
	const TupleTableSlot *place;
	Spool *strays;
	Versions *keys;
	Versions *rows;

	if (load->places == NULL)
		return NULL;
	strays = spool_create("winnow_strays", load->rows->desc);
	keys = versions_open(binding->relid, desc_select(binding->columns, binding->key), NULL);
	rows = versions_open(binding->relid, desc_select(binding->columns, binding->supplied), NULL);
	for (spool_rewind(load->places); (place = spool_next(load->places)) != NULL;)
	{
		const Datum *after = place->tts_values + list_length(binding->key);
		const TupleTableSlot *key =
			versions_newest(keys, DatumGetObjectId(after[PLACE_PART]),
		                    *(ItemPointer) DatumGetPointer(after[PLACE_TID]));

		if (key != NULL && !has_pushed_key(binding, key, place))
			add_stray(strays, binding, versions_newest(rows, key->tts_tableOid, key->tts_tid),
			          after[PLACE_ROW]);
	}
	versions_close(rows);
	versions_close(keys);
	return strays;
}
