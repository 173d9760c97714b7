/* Telling the parts of one snapshot from several snapshots, by their keys. */
#include "postgres.h"

#include "catalog/read_options.h"
#include "pipeline/capture/parts.h"
#include "pipeline/input.h"

struct PartKeys
{
	Spool *current; /* the row numbers and keys of the file that is being read */
	Spool *all;     /* the batch and key of each row so far, and whether it passed */
};

static void
refuse(Input *input, const char *why)
{
	input->record.is_blameless = true;
	ereport(
		ERROR, errcode(ERRCODE_RUN_STOPPED),
		errmsg("source \"%s\" has several files waiting, which may be parts of one snapshot or "
	           "one snapshot each",
	           input->source->scope),
		errdetail_internal("%s", why),
		errhint("Set the source's option \"parts\": false loads the files one after another, so "
	            "that the last one stays; true loads them together. Or discard the older files."));
}

/* Does a reader read a file of this source that does not say whether it is a part of a snapshot? */
static bool
is_doubtful_part(const SourceReader *reader, const Source *source)
{
	return reader->batch_id != 0 && strcmp(reader->source->name, source->name) == 0 &&
	       read_options(reader->source->options)->parts == PARTS_UNSET;
}

/* Is any such file still to come, after the unit's current input? */
static bool
has_more_doubtful_parts(const InputContext *context, const Source *source)
{
	for (int i = list_length(context->inputs); i < list_length(context->readers); i++)
		if (is_doubtful_part(list_nth(context->readers, i), source))
			return true;
	return false;
}

const Input *
parts_find_earlier(const InputContext *context, const Input *input)
{
	if (!context_is_snapshot(context) || !is_doubtful_part(input->reader, input->source))
		return NULL;
	for (int i = list_length(context->inputs) - 2; i >= 0; i--)
	{
		const Input *earlier = list_nth(context->inputs, i);

		if (is_doubtful_part(earlier->reader, input->source))
			return earlier;
	}
	return NULL;
}

static PartKeys *
create_keys(void)
{
	PartKeys *keys = palloc(sizeof(PartKeys));

	keys->current =
		spool_create("winnow_current", desc_of("row", INT8OID, "digest", INT8OID, NULL));
	keys->all = spool_create(
		"winnow_keys", desc_of("batch_id", INT8OID, "digest", INT8OID, "passed", BOOLOID, NULL));
	return keys;
}

PartKeys *
parts_begin(const InputContext *context, Input *input)
{
	if (!context_is_snapshot(context) || !is_doubtful_part(input->reader, input->source) ||
	    !has_more_doubtful_parts(context, input->source))
		return NULL;
	if (input->binding->key == NIL)
		refuse(input, "The target has no key to tell by.");
	return create_keys();
}

void
parts_add_keys(PartKeys *keys, const KeyDigester *digester, const Chunk *pushed)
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

static void
note_fates(PartKeys *keys, const Fates *fates, int64 batch_id)
{
	const TupleTableSlot *key;

	for (spool_rewind(keys->current); (key = spool_next(keys->current)) != NULL;)
		spool_put(keys->all,
		          (Datum[]){Int64GetDatum(batch_id), key->tts_values[1],
		                    BoolGetDatum(
								!rowset_has(fates->rejected, DatumGetInt64(key->tts_values[0])))},
		          (bool[]){false, false, false});
	spool_clear(keys->current);
}

/* Stops the run if a good row of one file has a key of another. It frees the keys. */
static void
require_no_overlap(PartKeys *keys, Input *input)
{
	SqlResult *pair = store_run_over(
		"SELECT min(batch_id) AS first, max(batch_id) AS second FROM winnow_keys GROUP BY digest "
		"HAVING min(batch_id) < max(batch_id) AND bool_or(passed) ORDER BY 1, 2 LIMIT 1",
		NULL, list_make1(keys->all));

	spool_free(keys->current);
	spool_free(keys->all);
	if (pair->nrows > 0)
		refuse(input, psprintf("Batches %s and %s have a key in common.",
		                       sql_text(pair, 0, "first"), sql_text(pair, 0, "second")));
}

/* Compares the keys after the last file, or before the rejects of an overlap can cancel one. */
void
parts_end_file(PartKeys *keys, const InputContext *context, Input *input)
{
	bool inputs_remain = list_length(context->inputs) < list_length(context->readers);

	note_fates(keys, &input->state.fates, input->record.batch_id);
	if (!has_more_doubtful_parts(context, input->source) ||
	    context_why_stop(context, inputs_remain) != NULL)
		require_no_overlap(keys, input);
}
