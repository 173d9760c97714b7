/*
 * Looking back at an input's rows once their fates are known: to keep the rejected ones as they
 * were pushed, and to supersede the earlier rejects that were read again. An input with neither
 * pays nothing.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "ledger/supersede.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "run/unit.h"

typedef struct Recall
{
	Input *input;
	Supersession *supersession;
	Renderer *fields;

	/* For each column of the key. */
	int nkeys;
	Assignment *conversions;
	Renderer *typed_key;
	Renderer *text_key;
} Recall;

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
			TupleDescAttr(key, i), "key", value_format(binding->source->options));
		texts = desc_append(texts, desc_name(key, i), TEXTOID);
	}
	recall->typed_key = renderer_create(key, key->natts);
	recall->text_key = renderer_create(texts, texts->natts);
}

/* The hash of a pushed row's key; null if it has none. A value that does not convert counts as it
 * is. */
static SqlArg
key_digest(const Recall *recall, const Datum *values, const bool *nulls)
{
	const Binding *binding = recall->input->binding;
	Datum *texts = palloc(sizeof(Datum) * recall->nkeys);

	for (int i = 0; i < recall->nkeys; i++)
	{
		int field = binding->field_of[list_nth_int(binding->key, i)];
		Converter *converter = recall->conversions[i].converter;
		Datum value = values[field];
		bool isnull = nulls[field];

		if (converter != NULL && convert_value(converter, &value, &isnull) != NULL && !nulls[field])
			texts[i] = PointerGetDatum(render_value(recall->fields, field, values[field]));
		else if (isnull)
			return arg_id(0);
		else
			texts[i] = PointerGetDatum(render_value(recall->typed_key, i, value));
	}
	if (recall->nkeys == 0)
		return arg_id(0);
	return arg_int((int64) render_digest(recall->text_key, texts, palloc0(recall->nkeys), 0));
}

/* Looks at one pushed row. */
static void
recall_pushed(const Recall *recall, const Datum *values, const bool *nulls, int64 row)
{
	Rejects *rejects = recall->input->rejects;
	bool rejected = rowset_has(rejects->rejected, row);
	bool added = row > rejects->last_read;
	SqlArg key;
	uint64 digest;

	if (!rejected && recall->supersession == NULL)
		return;
	key = key_digest(recall, values, nulls);
	digest = added ? render_digest(recall->fields, values, nulls, 0) : 0;
	if (rejected)
		rejects_add_pushed(rejects, row, key, digest, render_array(recall->fields, values, nulls));
	if (recall->supersession != NULL && !key.isnull)
		supersession_note(recall->supersession, DatumGetUInt64(key.value),
		                  fate_is_load(&recall->input->fates, row) ||
		                          (!rejected && recall->input->source->target->mode == MODE_MERGE)
		                      ? SIGHTING_KEY_LOADED
		                      : SIGHTING_KEY);
	if (recall->supersession != NULL && added)
		supersession_note(recall->supersession, digest, SIGHTING_ROW);
}

/* Looks at the pushed rows. */
static void
recall_all_pushed(const Recall *recall)
{
	const Input *input = recall->input;
	Chunk *chunk = chunk_create(input->binding->fields);
	RowStream *rows = input_pushed_rows(input, recall->supersession ? NULL : input->fates.rejected);

	while (rows->next(rows, chunk))
	{
		Persona rendering = rendering_enter(input->source);
		MemoryContext caller = MemoryContextSwitchTo(chunk->memory);

		for (int row = 0; row < chunk->nrows; row++)
			recall_pushed(recall, chunk_values(chunk, row), chunk_nulls(chunk, row),
			              chunk_row_number(chunk, row));
		MemoryContextSwitchTo(caller);
		persona_leave(rendering);
	}
	rows->close(rows);
	chunk_free(chunk);
}

/* Looks at the rows as they were read, those that a rule removed too. */
static void
recall_all_read(const Recall *recall)
{
	Spool *read = recall->input->rejects->as_read;
	Renderer *renderer = renderer_create(read->desc, read->desc->natts - 1);
	Persona persona = rendering_enter(recall->input->source);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow recall", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (spool_rewind(read); spool_next(read) != NULL; MemoryContextReset(scratch))
		supersession_note(
			recall->supersession,
			render_digest(renderer, read->slot->tts_values, read->slot->tts_isnull, 0),
			SIGHTING_ROW);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	persona_leave(persona);
}

/* Looks back at an input. */
void
input_recall(Input *input)
{
	const Run *run = input->unit->run;
	TupleDesc fields = input->binding->fields;
	Recall recall = {.input = input};

	if (!run->options.dry_run && !run->options.reprocess)
		recall.supersession = supersession_begin(&run->record, input->record.target);
	if (recall.supersession == NULL && input->fates.rejected->count == 0)
		return;
	recall.fields = renderer_create(fields, fields->natts - 1);
	prepare_key(&recall);
	recall_all_pushed(&recall);
	if (recall.supersession == NULL)
		return;
	recall_all_read(&recall);
	supersession_apply(recall.supersession, &run->record, &input->record);
}
