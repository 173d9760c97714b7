/* Spools of keys, between their types and the text in which they are kept. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "exec/typed_keys.h"
#include "pg/key_text.h"
#include "pg/relation.h"

static TupleDesc
describe(TupleDesc key, TupleDesc texts)
{
	TupleDesc desc = desc_select(key, desc_all(key));

	for (int i = 0; i < key->natts; i++)
		namestrcpy(&TupleDescAttr(desc, i)->attname, psprintf("k%d", i + 1));
	for (int i = 0; i < texts->natts; i++)
		desc = desc_append(desc, desc_name(texts, i), TupleDescAttr(texts, i)->atttypid);
	return desc;
}

Spool *
typed_keys_read(const char *name, TupleDesc key, Spool *texts)
{
	Spool *typed = spool_create(name, describe(key, texts->desc));
	Datum *values = typed->slot->tts_values;
	bool *nulls = typed->slot->tts_isnull;
	const KeyText *reader = key_text_create(key, desc_all(key));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow typed key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (const TupleTableSlot *row; (row = spool_next(texts)) != NULL; MemoryContextReset(scratch))
	{
		CHECK_FOR_INTERRUPTS();
		key_text_read(reader, row->tts_isnull[0] ? NULL : DatumGetTextPP(row->tts_values[0]),
		              values, nulls);
		memcpy(values + key->natts, row->tts_values, sizeof(Datum) * texts->desc->natts);
		memcpy(nulls + key->natts, row->tts_isnull, texts->desc->natts);
		spool_put(typed, values, nulls);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	spool_free(texts);
	return typed;
}

Spool *
keys_written(const char *name, Spool *rows, int first, int count)
{
	int nlater = rows->desc->natts - first - count;
	TupleDesc desc = desc_of("target_key", TEXTOID, NULL);
	const KeyText *writer = key_text_create(
		rows->desc, list_truncate(list_copy_tail(desc_all(rows->desc), first), count));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow written key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	Spool *written;

	for (int i = first + count; i < rows->desc->natts; i++)
		desc = desc_append(desc, desc_name(rows->desc, i), TupleDescAttr(rows->desc, i)->atttypid);
	written = spool_create(name, desc);
	caller = MemoryContextSwitchTo(scratch);
	spool_rewind(rows);
	for (const TupleTableSlot *row; (row = spool_next(rows)) != NULL; MemoryContextReset(scratch))
	{
		const text *key = key_text_write(writer, row->tts_values, row->tts_isnull);

		CHECK_FOR_INTERRUPTS();
		written->slot->tts_values[0] = PointerGetDatum(key);
		written->slot->tts_isnull[0] = key == NULL;
		memcpy(written->slot->tts_values + 1, row->tts_values + first + count,
		       sizeof(Datum) * nlater);
		memcpy(written->slot->tts_isnull + 1, row->tts_isnull + first + count, nlater);
		spool_put(written, written->slot->tts_values, written->slot->tts_isnull);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return written;
}
