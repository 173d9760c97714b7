/*
 * Keeping the rejected rows as they were read and pushed, and superseding the earlier rejects that
 * are read again. Both are done as the rows go by. Only where that was not enough, as for a row
 * that a set check rejects afterwards, are the rows read a second time.
 */
#include "postgres.h"

#include "ledger/supersede.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "run/evidence/sighting.h"
#include "run/pass/recall.h"

struct Recall
{
	Input *input;
	Supersession *supersession;
	Spool *sighted; /* the digests of keys that an open reject may have, and their rows */
	Renderer *fields;
	int *read_as; /* for each field, the column of its name and type in a row as read, or -1 */
	int64 rejected_in_pass; /* how many rows had been rejected when the last one was judged */

	/* For each column of the key. */
	int nkeys;
	Assignment *conversions;
	Renderer *typed_key;
	Renderer *text_key;
};

/* A look at some pushed rows. */
typedef struct Look
{
	const Recall *recall;
	const Chunk *read; /* the same rows as they were read, or NULL */
	bool sights;
} Look;

/* The second reading. */
typedef struct Rereading
{
	const Recall *recall;
	bool keeps;
	Renderer *renderer; /* if it sights the rows */
	int64 last_row;
} Rereading;

/* Prepares to hash the keys as the target would hold them, so that 7 and 07 are one. */
static void
prepare_key(Recall *recall)
{
	const Binding *binding = recall->input->binding;
	TupleDesc key = desc_select(binding->columns, binding->key);
	TupleDesc texts = CreateTemplateTupleDesc(0);

	recall->nkeys = key->natts;
	recall->conversions = palloc(sizeof(Assignment) * key->natts);
	for (int i = 0; i < key->natts; i++)
	{
		recall->conversions[i] = assignment_create(
			TupleDescAttr(binding->fields, binding->field_of[list_nth_int(binding->key, i)]),
			TupleDescAttr(key, i), "key",
			binding_format(binding, binding->field_of[list_nth_int(binding->key, i)]));
		texts = desc_append(texts, desc_name(key, i), TEXTOID);
	}
	recall->typed_key = renderer_create(key, key->natts);
	recall->text_key = renderer_create(texts, texts->natts);
}

/*
 * The hash of a pushed row's key; null if it has none. A value that does not convert counts as it
 * is.
 */
SqlArg
recall_key_digest(const Recall *recall, const Datum *values, const bool *nulls)
{
	const Binding *binding = recall->input->binding;
	Datum *texts = palloc(sizeof(Datum) * recall->nkeys);
	bool *blanks = palloc0(recall->nkeys);

	for (int i = 0; i < recall->nkeys; i++)
	{
		int field = binding->field_of[list_nth_int(binding->key, i)];
		Converter *converter = recall->conversions[i].converter;
		Datum value = values[field];
		bool isnull = nulls[field];

		if (converter != NULL && convert_value(converter, &value, &isnull) != NULL && !nulls[field])
			texts[i] = PointerGetDatum(render_value(recall->fields, field, values[field]));
		else if (isnull && binding->nulls_match)
			blanks[i] = true;
		else if (isnull)
			return arg_id(0);
		else
			texts[i] = PointerGetDatum(render_value(recall->typed_key, i, value));
	}
	if (recall->nkeys == 0)
		return arg_id(0);
	return arg_int((int64) render_digest(recall->text_key, texts, blanks, 0));
}

/* Pairs the fields with the columns as read. */
static void
pair_columns(Recall *recall)
{
	TupleDesc fields = recall->input->binding->fields;
	TupleDesc columns = recall->input->record.columns;

	recall->read_as = palloc(sizeof(int) * fields->natts);
	for (int i = 0; i < fields->natts; i++)
	{
		int column = desc_find(columns, desc_name(fields, i));

		recall->read_as[i] = column >= 0 && TupleDescAttr(columns, column)->atttypid ==
		                                        TupleDescAttr(fields, i)->atttypid
		                         ? column
		                         : -1;
	}
}

/* Starts following an input. */
Recall *
recall_begin(Input *input)
{
	Run *run = input->unit->run;
	TupleDesc fields = input->binding->fields;
	Recall *recall = palloc0(sizeof(Recall));

	recall->input = input;
	run->awaited.memory = run->memory;
	if (input->unit->replay == NULL && !run->options.reprocess)
		recall->supersession = supersession_begin(
			&run->record, input->record.target, input_shares_sieves(input) ? &run->awaited : NULL);
	if (recall->supersession != NULL)
		recall->sighted =
			spool_create("winnow_sighted", desc_of("digest", INT8OID, "row", INT8OID, NULL));
	sightings_begin(input, recall->supersession != NULL);
	recall->fields = renderer_create(fields, fields->natts - 1);
	pair_columns(recall);
	prepare_key(recall);
	return recall;
}

/* Renders a pushed row, less the values that are still the very ones of the row as read, if given.
 */
static void
render_pushed(const Recall *recall, RowImage pushed, RowImage read, PushedRow *kept)
{
	int count = recall->fields->ncolumns;
	bool *left_out = memcpy(palloc(count), pushed.nulls, count);

	if (read.values != NULL)
	{
		Size size = VARHDRSZ + BITMAPLEN(count);
		bytea *bits = palloc0(size);

		SET_VARSIZE(bits, size);
		kept->as_read = PointerGetDatum(bits);
		for (int i = 0; i < count; i++)
		{
			int column = recall->read_as[i];

			if (column < 0 || left_out[i] || read.nulls[column] ||
			    read.values[column] != pushed.values[i])
				continue;
			left_out[i] = true;
			((uint8 *) VARDATA(bits))[i / BITS_PER_BYTE] |= 1 << i % BITS_PER_BYTE;
		}
	}
	kept->values = render_array(recall->fields, pushed.values, left_out);
}

/* Is a row rejected, and yet to be written? */
static inline bool
is_due(const Rejects *rejects, int64 row)
{
	return rowset_has(rejects->rejected, row) && !rowset_has(rejects->written, row);
}

/* Notes a row by the hash of all its values. */
static void
sight_row(const Recall *recall, uint64 digest, int64 row)
{
	if (!supersession_awaits(recall->supersession, digest))
		return;
	supersession_note(recall->supersession, digest, SIGHTING_ROW);
	sightings_add(recall->input, digest, row);
}

/* Supersedes what has been seen, unless that would be taken back. */
static void
supersede(const Recall *recall)
{
	const Input *input = recall->input;

	if (!input->unit->run->options.dry_run)
		supersession_apply(recall->supersession, &input->unit->run->record, &input->record);
}

/* Looks at one pushed row. One that a rule added was never read, so it is known as it is here. */
static void
recall_row(const Recall *recall, const Chunk *pushed, int i, RowImage read, bool sights)
{
	Rejects *rejects = recall->input->rejects;
	const Datum *values = chunk_values(pushed, i);
	const bool *nulls = chunk_nulls(pushed, i);
	int64 row = chunk_row_number(pushed, i);
	bool added = row > rejects->last_read;
	SqlArg key = recall_key_digest(recall, values, nulls);
	uint64 digest = added ? render_digest(recall->fields, values, nulls, 0) : 0;

	if (is_due(rejects, row))
	{
		PushedRow kept = {key, digest, 0, 0};

		render_pushed(recall, chunk_image(pushed, i), read, &kept);
		rejects_add_pushed(rejects, row, kept);
	}
	if (sights && !key.isnull &&
	    supersession_awaits(recall->supersession, DatumGetUInt64(key.value)))
		spool_put(recall->sighted, (Datum[]){key.value, Int64GetDatum(row)},
		          (bool[]){false, false});
	if (sights && added)
		sight_row(recall, digest, row);
}

/* Looks at a chunk's rejected rows, or at all its rows for the open rejects that they supersede. */
static void
recall_chunk(const Chunk *pushed, void *arg)
{
	const Look *look = arg;

	for (int i = 0, found = 0; i < pushed->nrows; i++)
	{
		int64 row = chunk_row_number(pushed, i);
		RowImage read = {0};

		if (!look->sights && !is_due(look->recall->input->rejects, row))
			continue;
		if (look->read != NULL)
		{
			found = chunk_seek(look->read, found, row);
			read = chunk_image(look->read, found);
		}
		recall_row(look->recall, pushed, i, read, look->sights);
	}
}

/* Looks at rows that have just been judged. */
void
recall_pushed(Recall *recall, const Chunk *pushed, const Chunk *read)
{
	Look look = {recall, read, recall->supersession != NULL};

	sightings_pushed(recall->input, pushed);
	if (look.sights || recall->input->fates.rejected->count > recall->rejected_in_pass)
		rendering_visit(recall->input->source, pushed, recall_chunk, &look);
	recall->rejected_in_pass = recall->input->fates.rejected->count;
}

/* Keeps the rejected ones among some rows as they were read. */
void
recall_read(const Recall *recall, const Chunk *read)
{
	Rejects *rejects = recall->input->rejects;

	for (int i = 0; i < read->nrows; i++)
		if (is_due(rejects, chunk_row_number(read, i)))
			spool_put(rejects->as_read, chunk_values(read, i), chunk_nulls(read, i));
}

/* Keeps the rejected rows anew, from the push view. */
static void
push_again(const Recall *recall)
{
	const Input *input = recall->input;

	spool_clear(input->rejects->as_pushed);
	rendering_walk_pushed(input, input->fates.rejected, recall_chunk, &(Look){.recall = recall});
}

/* Supersedes by the keys that were pushed, whose fates are now known, and by malformed records. */
static void
supersede_by_key(const Recall *recall)
{
	const Input *input = recall->input;
	const Fates *fates = &input->fates;
	bool merges = input->source->target->mode == MODE_MERGE;
	const TupleTableSlot *sighted;

	while ((sighted = spool_next(recall->sighted)) != NULL)
	{
		int64 row = DatumGetInt64(sighted->tts_values[1]);
		bool is_newest = merges ? !rowset_has(fates->rejected, row) : fate_is_load(fates, row);

		supersession_note(recall->supersession, DatumGetUInt64(sighted->tts_values[0]),
		                  is_newest ? SIGHTING_KEY_LOADED : SIGHTING_KEY);
		sightings_add(input, DatumGetUInt64(sighted->tts_values[0]), row);
	}
	spool_free(recall->sighted);
	spool_rewind(input->rejects->malformed);
	while ((sighted = spool_next(input->rejects->malformed)) != NULL)
		supersession_note(recall->supersession, DatumGetUInt64(sighted->tts_values[1]),
		                  SIGHTING_ROW);
	supersede(recall);
}

/* Looks at some rows that have been read again. */
static void
reread_chunk(const Chunk *chunk, void *arg)
{
	Rereading *rereading = arg;

	rereading->last_row = chunk_row_number(chunk, chunk->nrows - 1);
	if (rereading->keeps)
		recall_read(rereading->recall, chunk);
	for (int i = 0; rereading->renderer != NULL && i < chunk->nrows; i++)
		sight_row(
			rereading->recall,
			render_digest(rereading->renderer, chunk_values(chunk, i), chunk_nulls(chunk, i), 0),
			chunk_row_number(chunk, i));
}

/* Goes through the rows as they were read, those that a rule removed too. */
static void
read_again(const Recall *recall, bool keeps, bool sights)
{
	const Input *input = recall->input;
	TupleDesc columns = input->record.columns;
	Rereading rereading = {recall, keeps,
	                       sights ? renderer_create(columns, columns->natts - 1) : NULL, 0};
	RowStream *rows = input->again ? input->again : spool_stream(input->rejects->as_read);

	if (keeps)
		spool_clear(input->rejects->as_read);
	rendering_walk(input->source, rows, columns, reread_chunk, &rereading);
	if (keeps && input->intake->is_origin && rereading.last_row != input->rejects->last_read)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("the origin of source \"%s\" was emptied or rewritten during the run",
		           input->source->scope),
			errhint(
				"Its rejects could not be kept as they were read. Use DELETE in place of TRUNCATE."));
}

/* Completes the work, once the rows' fates are known. */
void
recall_end(Recall *recall)
{
	const Input *input = recall->input;
	const RunRecord *run = &input->unit->run->record;
	Rejects *rejects = input->rejects;
	bool keeps;
	bool sights = false;

	/* An instalment forgets the rows that it holds back, even if it writes none. */
	if (rejects->rejected->count > recall->rejected_in_pass ||
	    (input->unit->wrote_rejects && rejects->nheld > 0))
		push_again(recall);
	keeps = input->again != NULL && rejects->as_read->count < rejects->as_pushed->count;
	if (recall->supersession != NULL)
	{
		supersede_by_key(recall);
		sights = sightings_need_rows(input) || supersession_remains(run, &input->record);
	}
	if (keeps || sights)
		read_again(recall, keeps, sights);
	if (sights)
		supersede(recall);
	sightings_end(input);
	if (recall->supersession != NULL)
		supersession_end(recall->supersession);
	if (input->again != NULL)
		input->again->close(input->again);
}
