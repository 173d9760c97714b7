/*
 * Rows and keys are hashed as they go by, and the few that an open reject may have are put by with
 * their row numbers. What each means for that reject depends on the row's fate, so it is told to
 * the ledger at the end.
 */
#include "postgres.h"

#include "ledger/supersession.h"
#include "pg/render.h"
#include "pipeline/capture/redelivered.h"
#include "pipeline/capture/seen_rows.h"

struct Redelivered
{
	Input *input;
	const RunRecord *run;
	Supersession *supersession;
	const KeyDigester *digester;
	Renderer *columns;
	Renderer *fields;
	RowSet *hashed; /* the rows that have been seen as read */

	/* Row numbers with their digests. */
	Spool *rows;
	Spool *keys;
};

Redelivered *
redelivered_begin(Input *input, const RunRecord *run, const KeyDigester *keys)
{
	List *key_names = key_finding_names(input->binding);
	Supersession *supersession = supersession_begin(run, input->record.target, key_names);
	TupleDesc columns = input->record.columns;
	TupleDesc fields = input->binding->fields;
	TupleDesc numbered = desc_of("row", INT8OID, "digest", INT8OID, NULL);
	Redelivered *watch;

	if (supersession == NULL)
		return NULL;
	input->result.rejects->key_names = key_names;
	watch = palloc(sizeof(Redelivered));
	*watch = (Redelivered){.input = input,
	                       .run = run,
	                       .supersession = supersession,
	                       .digester = keys,
	                       .columns = renderer_create(columns, columns->natts - 1),
	                       .fields = renderer_create(fields, fields->natts - 1),
	                       .hashed = rowset_create(),
	                       .rows = spool_create("winnow_rows_again", numbered),
	                       .keys = spool_create("winnow_keys_again", numbered)};
	return watch;
}

static void
put_by(const Redelivered *watch, DigestKind kind, int64 row, uint64 digest)
{
	if (open_digests_may_have(watch->supersession->open, kind, digest))
		spool_put(kind == DIGEST_OF_ROW ? watch->rows : watch->keys,
		          (Datum[]){Int64GetDatum(row), UInt64GetDatum(digest)}, (bool[]){false, false});
}

/* A row that a rule added was never read, so it is known as it is pushed. */
void
redelivered_pushed(Redelivered *watch, const Chunk *pushed)
{
	for (int i = 0; i < pushed->nrows; i++)
	{
		const Datum *values = chunk_values(pushed, i);
		const bool *nulls = chunk_nulls(pushed, i);
		int64 row = chunk_row_number(pushed, i);
		SqlArg key = key_digest_of(watch->digester, values, nulls);

		if (!key.isnull)
			put_by(watch, DIGEST_OF_KEY, row, DatumGetUInt64(key.value));
		if (row > watch->input->result.rejects->last_read)
			put_by(watch, DIGEST_OF_ROW, row, render_digest(watch->fields, values, nulls, 0));
	}
}

void
redelivered_read(Redelivered *watch, const Chunk *read, const uint64 *digests)
{
	for (int i = 0; i < read->nrows; i++)
		if (rowset_add(watch->hashed, chunk_row_number(read, i)))
			put_by(watch, DIGEST_OF_ROW, chunk_row_number(read, i),
			       digests ? digests[i]
			               : render_digest(watch->columns, chunk_values(read, i),
			                               chunk_nulls(read, i), 0));
}

const Renderer *
redelivered_digester(const Redelivered *watch)
{
	return watch->columns;
}

bool
redelivered_lacks_rows(const Redelivered *watch)
{
	const InputRecord *record = &watch->input->record;
	int64 lacking =
		record->counts.read - watch->input->result.rejects->malformed->count - watch->hashed->count;

	/* Asking the ledger may cost more than reading a few rows again. */
	return lacking > 0 && (!open_digests_favour_scan(watch->supersession->open, lacking) ||
	                       supersession_concerns(watch->run, record));
}

/* Notes a spool's rows, whose number comes first, but for those that an earlier spool had. */
static void
note_rows(const Redelivered *watch, Spool *spool, int digest_column, RowSet *noted)
{
	const TupleTableSlot *slot;

	for (spool_rewind(spool); (slot = spool_next(spool)) != NULL;)
	{
		int64 row = DatumGetInt64(slot->tts_values[0]);
		uint64 digest = DatumGetUInt64(slot->tts_values[digest_column]);

		if (slot->tts_isnull[digest_column] || !rowset_add(noted, row) ||
		    (spool != watch->rows &&
		     !open_digests_may_have(watch->supersession->open, DIGEST_OF_ROW, digest)))
			continue;
		supersession_note(watch->supersession, digest, REDELIVERED_ROW);
		seen_rows_add(watch->input, digest, row);
	}
}

static Redelivery
what_key_shows(const Input *input, int64 row)
{
	if (rowset_has(input->state.fates.rejected, row))
		return rowset_has(input->result.rejects->faulty_key, row) ? REDELIVERED_KEY_FAULTY
		                                                          : REDELIVERED_KEY_REJECTED;
	return mode_merges(input->source->target->mode) || fate_is_load(&input->state.fates, row)
	           ? REDELIVERED_KEY_LOADED
	           : REDELIVERED_KEY_UNCHANGED;
}

void
redelivered_end(Redelivered *watch, bool supersedes)
{
	Input *input = watch->input;
	RowSet *noted = rowset_create();
	const TupleTableSlot *key;

	/* A row that a standing fix has changed counts as it was delivered. */
	note_rows(watch, input->result.rejects->malformed, 1, noted);
	note_rows(watch, input->result.rejects->carried, CARRIED_DIGEST, noted);
	note_rows(watch, watch->rows, 1, noted);
	while ((key = spool_next(watch->keys)) != NULL)
	{
		int64 row = DatumGetInt64(key->tts_values[0]);
		uint64 digest = DatumGetUInt64(key->tts_values[1]);

		if (input->state.load.late_rows != NULL && rowset_has(input->state.load.late_rows, row))
			continue;
		supersession_note(watch->supersession, digest, what_key_shows(input, row));
		seen_rows_add(input, digest, row);
	}
	if (supersedes)
		supersession_apply(watch->supersession, watch->run, &input->record);
	supersession_end(watch->supersession);
	spool_free(watch->rows);
	spool_free(watch->keys);
	input->result.rejects->key_names = NIL;
}
