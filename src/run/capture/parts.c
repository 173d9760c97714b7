/* Telling the parts of one snapshot from several snapshots, by their keys. */
#include "postgres.h"

#include "ledger/record.h"
#include "run/capture/parts.h"

struct PartKeys
{
	Spool *current; /* the row numbers and keys of the file that is being read */

	/* Batches and keys. A second row with a key never loads, so only "others" can repeat one. */
	Spool *loaded;
	Spool *others;
};

PartKeys *
part_keys_create(void)
{
	TupleDesc desc = desc_of("id", INT8OID, "digest", INT8OID, NULL);
	PartKeys *keys = palloc(sizeof(PartKeys));

	*keys = (PartKeys){spool_create("winnow_current", desc), spool_create("winnow_loaded", desc),
	                   spool_create("winnow_others", desc)};
	return keys;
}

void
part_keys_add(PartKeys *keys, const KeyDigester *digester, const Chunk *pushed)
{
	for (int i = 0; i < pushed->nrows; i++)
	{
		SqlArg key = key_digest_of(digester, chunk_values(pushed, i), chunk_nulls(pushed, i));

		if (!key.isnull)
			spool_put(keys->current,
			          (Datum[]){Int64GetDatum(chunk_row_number(pushed, i)), key.value},
			          (bool[]){false, false});
	}
}

void
part_keys_end_file(PartKeys *keys, const Fates *fates, int64 batch_id)
{
	const TupleTableSlot *key;

	for (spool_rewind(keys->current); (key = spool_next(keys->current)) != NULL;)
		spool_put(fate_is_load(fates, DatumGetInt64(key->tts_values[0])) ? keys->loaded
		                                                                 : keys->others,
		          (Datum[]){Int64GetDatum(batch_id), key->tts_values[1]}, key->tts_isnull);
	spool_clear(keys->current);
}

bool
part_keys_overlap(PartKeys *keys, int64 *first, int64 *second)
{
	SqlResult *pair = store_run_over(
		"SELECT min(least(l.id, o.id)) AS first, max(greatest(l.id, o.id)) AS second "
		"FROM winnow_loaded AS l JOIN winnow_others AS o USING (digest) "
		"WHERE l.id <> o.id GROUP BY l.id, o.id ORDER BY 1, 2 LIMIT 1",
		NULL, list_make2(keys->loaded, keys->others));

	spool_free(keys->current);
	spool_free(keys->loaded);
	spool_free(keys->others);
	if (pair->nrows == 0)
		return false;
	*first = sql_int(pair, 0, "first");
	*second = sql_int(pair, 0, "second");
	return true;
}

void
parts_refuse(const Source *source, const char *why)
{
	ereport(
		ERROR, errcode(ERRCODE_RUN_STOPPED),
		errmsg("source \"%s\" has several files waiting, which may be parts of one snapshot or "
	           "one snapshot each",
	           source->scope),
		errdetail_internal("%s", why),
		errhint("Set the source's option \"parts\": false loads the files one after another, so "
	            "that the last one stays; true loads them together. Or discard the older files."));
}
