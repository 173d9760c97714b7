/*
 * Checking each distinct value of a foreign key once in a statement. The key's own trigger still
 * does the check, and locks the parent. A second row with the very same bytes would repeat both at
 * the same moment, the statement's end, with no trigger of a user's to change anything in between.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/writer_keys.h"

/* Longer values, and those past this many, are checked each time. */
#define KEY_BYTES 48
#define MAX_KNOWN 200000

typedef struct KnownKeys
{
	Trigger *trigger; /* in the statement's own copy of the table's triggers */
	char enabled;
	ForeignKeyCacheInfo key;
	HTAB *seen;
} KnownKeys;

/* Starts following one foreign key's trigger; NULL if it is not such a trigger. */
static KnownKeys *
follow(Relation table, Trigger *trigger)
{
	HASHCTL control = {.keysize = KEY_BYTES, .entrysize = KEY_BYTES, .hcxt = CurrentMemoryContext};
	ListCell *cell;

	if (trigger->tgfoid != F_RI_FKEY_CHECK_INS || trigger->tgdeferrable)
		return NULL;
	foreach (cell, RelationGetFKeyList(table))
	{
		const ForeignKeyCacheInfo *key = lfirst(cell);
		KnownKeys *known;

		if (key->conoid != trigger->tgconstraint)
			continue;
		known = palloc(sizeof(KnownKeys));
		*known = (KnownKeys){
			trigger, trigger->tgenabled, *key,
			hash_create("winnow keys", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
		return known;
	}
	return NULL;
}

/* Follows all the table's foreign keys, or none. */
List *
known_keys_create(ResultRelInfo *result)
{
	List *keys = NIL;

	for (int i = 0; result->ri_TrigDesc != NULL && i < result->ri_TrigDesc->numtriggers; i++)
	{
		Trigger *trigger = &result->ri_TrigDesc->triggers[i];

		if (!TRIGGER_FOR_INSERT(trigger->tgtype))
			continue;
		keys = lappend(keys, follow(result->ri_RelationDesc, trigger));
		if (llast(keys) == NULL)
			return NIL;
	}
	return keys;
}

/* Writes a row's key as bytes that no other value gives. False if they do not fit. */
static bool
spell_key(const ForeignKeyCacheInfo *key, TupleTableSlot *row, char *bytes)
{
	const char *end = bytes + KEY_BYTES;

	for (int i = 0; i < key->nkeys; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(row->tts_tupleDescriptor, key->conkey[i] - 1);
		bool isnull;
		Datum value = slot_getattr(row, key->conkey[i], &isnull);
		Size size;

		if (isnull)
			return false;
		size = attr->attbyval ? sizeof(value) : datumGetSize(value, false, attr->attlen);
		if (size > (Size) (end - bytes) ||
		    (attr->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value))))
			return false;
		memcpy(bytes, attr->attbyval ? (void *) &value : DatumGetPointer(value), size);
		bytes += size;
	}
	return true;
}

/* Turns each key's trigger on or off for one row. */
void
known_keys_apply(const List *keys, TupleTableSlot *row)
{
	ListCell *cell;

	foreach (cell, keys)
	{
		const KnownKeys *known = lfirst(cell);
		char bytes[KEY_BYTES] = {0};
		bool queued = false;

		if (spell_key(&known->key, row, bytes))
			hash_search(known->seen, bytes,
			            hash_get_num_entries(known->seen) < MAX_KNOWN ? HASH_ENTER : HASH_FIND,
			            &queued);
		known->trigger->tgenabled = (char) (queued ? TRIGGER_DISABLED : known->enabled);
	}
}
