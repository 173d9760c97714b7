/* Following inserted rows by their places in the heap, to see what became of them. */
#include "postgres.h"

#include "access/table.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/uuid.h"

#include "load/statement.h"
#include "pg/digest.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/versions.h"

/* The places have the pushed key, then these. */
enum
{
	PLACE_ROW,
	PLACE_REST, /* the digest of the other pushed values */
	PLACE_PART,
	PLACE_TID
};

/* Reads stored rows. They have the key first, and then the other supplied columns. */
typedef struct Following
{
	Versions *versions;
	List *columns; /* those, in the target */
	List *key;     /* and the key's positions among them */
	bool nulls_match;
	Digester *of_key;
	Digester *of_rest;
} Following;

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
	if (binding->key == NIL || binding->follows_key_map ||
	    binding->source->target->mode == MODE_APPEND || has_rules ||
	    !(rules_may_lose(load) || table_has_reactions(binding->relid)) ||
	    !table_shows_places(binding->relid))
		return NULL;
	sent =
		desc_append(desc_append(desc_select(load->rows->desc, binding->key), ROW_NUMBER, INT8OID),
	                "rest", UUIDOID);
	return spool_create("winnow_places",
	                    desc_append(desc_append(sent, "part", OIDOID), "tid", TIDOID));
}

/* Will the key that was pushed find a row with this one? */
static bool
has_pushed_key(const Binding *binding, const TupleTableSlot *stored, const TupleTableSlot *place)
{
	for (int i = 0; i < list_length(binding->key); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(place->tts_tupleDescriptor, i);

		if (stored->tts_isnull[i] || place->tts_isnull[i]
		        ? !(stored->tts_isnull[i] && place->tts_isnull[i] && binding->nulls_match)
		        : !datum_image_eq(stored->tts_values[i], place->tts_values[i], attr->attbyval,
		                          attr->attlen))
			return false;
	}
	return true;
}

/* Adds a row to the strays, as a typed row. It has some columns of that. */
static void
add_stray(Spool *strays, const List *columns, const TupleTableSlot *stored, Datum number)
{
	TupleTableSlot *typed = strays->slot;
	int last = strays->desc->natts - 1;

	memset(typed->tts_isnull, true, sizeof(bool) * last);
	for (int i = 0; i < list_length(columns); i++)
	{
		typed->tts_values[list_nth_int(columns, i)] = stored->tts_values[i];
		typed->tts_isnull[list_nth_int(columns, i)] = stored->tts_isnull[i];
	}
	typed->tts_values[last] = number;
	typed->tts_isnull[last] = false;
	spool_put(strays, typed->tts_values, typed->tts_isnull);
}

/* Adds a row's digests to the altered ones, if it has a key and other values than it was pushed
 * with. */
static void
add_if_altered(const Following *following, Spool *altered, const TupleTableSlot *stored,
               Datum pushed)
{
	Datum rest;

	if (!following->nulls_match && key_has_null(following->key, stored->tts_isnull))
		return;
	rest = digest_row(following->of_rest, stored->tts_values, stored->tts_isnull);
	if (!datumIsEqual(rest, pushed, false, UUID_LEN))
		spool_put(altered,
		          (Datum[]){digest_row(following->of_key, stored->tts_values, stored->tts_isnull),
		                    pushed, rest},
		          (bool[]){false, false, false});
}

/* Prepares to read the stored rows. */
static Following
following_begin(const Binding *binding)
{
	List *columns =
		list_concat_copy(binding->key, list_difference_int(binding->supplied, binding->key));
	TupleDesc desc = desc_select(binding->columns, columns);
	List *key = list_truncate(desc_all(desc), list_length(binding->key));

	return (Following){versions_open(binding->relid, desc, NULL),
	                   columns,
	                   key,
	                   binding->nulls_match,
	                   digester_create(desc, key),
	                   digester_create(desc, list_difference_int(desc_all(desc), key))};
}

/* Follows the inserted rows. One that has gone may only have moved to another child. */
Followed
load_follow(const Load *load)
{
	Followed followed = {0};
	Following following;
	const TupleTableSlot *place;

	if (load->places == NULL)
		return followed;
	following = following_begin(load->binding);
	followed.strays = spool_create("winnow_strays", load->rows->desc);
	if (load->unfollowed == 0 && load->merged == 0 && load->fates->unchanged->count == 0)
		followed.altered =
			spool_create("winnow_digests", desc_of("key_digest", UUIDOID, "pushed", UUIDOID,
		                                           "stored", UUIDOID, NULL));
	for (spool_rewind(load->places); (place = spool_next(load->places)) != NULL;)
	{
		const Datum *after = place->tts_values + list_length(following.key);
		const TupleTableSlot *stored =
			versions_newest(following.versions, DatumGetObjectId(after[PLACE_PART]),
		                    *(ItemPointer) DatumGetPointer(after[PLACE_TID]));

		if (stored == NULL)
		{
			spool_free(followed.altered);
			followed.altered = NULL;
			continue;
		}
		if (!has_pushed_key(load->binding, stored, place))
			add_stray(followed.strays, following.columns, stored, after[PLACE_ROW]);
		if (followed.altered != NULL)
			add_if_altered(&following, followed.altered, stored, after[PLACE_REST]);
	}
	versions_close(following.versions);
	return followed;
}
