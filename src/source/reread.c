/*
 * A malformed record cannot be read without its file's header and dialect, so it is found again in
 * the batch, by its line. Once the batch's bytes are purged, only a fix or a write-off closes it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "source/batch_reader.h"
#include "source/fault.h"
#include "source/reread.h"

/* A malformed record, as its reject has it. */
typedef struct Malformed
{
	int64 reject_id;
	int64 row;
	int64 line;
	int lines;
	bool has_bad_bytes;
	const char *raw;
} Malformed;

typedef struct Rereading
{
	const Source *source;
	int64 batch_id;
	TupleDesc stage;
	FileReader *reader;
	MemoryContext scratch; /* of the current record */
	bool has_record;
	int64 row;        /* the current record's number */
	int64 taken_line; /* the last of the records that have been taken */

	Spool *rejects;
	Spool *result; /* NULL if it is only asked whether there is any */
	bool has_result;

	int64 last_row;
	RowSet **absent;
} Rereading;

static const char malformed_query[] =
	"SELECT reject_id, row_number, winnow._line(f.message), f.code = '" CODE_BAD_BYTES "', f.value "
	"FROM winnow._reject, LATERAL (SELECT * FROM unnest(findings) WHERE kind = 'malformed' LIMIT 1) AS f "
	"WHERE reject_id = ANY ($1) AND original IS NULL AND transformed IS NULL ORDER BY 3, 2";

static void
advance(Rereading *rereading)
{
	MemoryContext caller = MemoryContextSwitchTo(rereading->scratch);

	MemoryContextReset(rereading->scratch);
	rereading->has_record = file_next(rereading->reader);
	rereading->row++;
	MemoryContextSwitchTo(caller);
}

static Malformed
malformed_of(const TupleTableSlot *slot)
{
	const Datum *values = slot->tts_values;
	Malformed malformed = {DatumGetInt64(values[0]), DatumGetInt64(values[1]),
	                       DatumGetInt64(values[2]), 1,
	                       DatumGetBool(values[3]),  TextDatumGetCString(values[4])};

	for (const char *at = malformed.raw; *at != '\0'; at++)
		malformed.lines += *at == '\n' || (*at == '\r' && at[1] != '\n');
	return malformed;
}

/* Do two texts start with the same line, but for what an encoding could change? */
static bool
start_alike(const char *a, const char *b)
{
	for (;; a++, b++)
	{
		while (IS_HIGHBIT_SET(*a))
			a++;
		while (IS_HIGHBIT_SET(*b))
			b++;
		if (*a != *b || strchr("\r\n", *a) != NULL)
			return strchr("\r\n", *a) != NULL && strchr("\r\n", *b) != NULL;
	}
}

/* Is the current record the one that was kept, as its text or as its cells' values in JSON? */
static bool
has_text(const FileReader *reader, const char *kept)
{
	bool has_values = *kept == '{' && reader->record.problem == NULL;

	for (int i = 0; i < list_length(reader->columns) && has_values; i++)
	{
		Span value = reader->record.values[i];
		StringInfo json = makeStringInfo();

		if (value.data != NULL)
			escape_json(json, pnstrdup(value.data, value.length));
		has_values = strstr(kept, json->data) != NULL;
	}
	return has_values || start_alike(reader->show(reader), kept);
}

/* Negative, zero or positive, as the current record starts before, in or after a malformed one. */
static int
compare_place(const Rereading *rereading, const Malformed *malformed)
{
	const Record *record = &rereading->reader->record;

	if (!rereading->has_record)
		return 1;
	if (record->lines == 0 && record->line == malformed->line)
		return (rereading->row > malformed->row) - (rereading->row < malformed->row);
	return record->line < malformed->line ? -1 : record->line >= malformed->line + malformed->lines;
}

/* The current record's values, in the stage's order. */
static Datum
record_texts(const Rereading *rereading)
{
	const FileReader *reader = rereading->reader;
	int count = rereading->stage->natts - 1;
	Datum *texts = palloc0(sizeof(Datum) * count);
	bool *nulls = memset(palloc(count), true, count);

	for (int i = 0; i < list_length(reader->columns); i++)
	{
		Span value = reader->record.values[i];
		int place = desc_find(rereading->stage, list_nth(reader->columns, i));

		if (value.data == NULL || place < 0)
			continue;
		texts[place] = PointerGetDatum(cstring_to_text_with_len(value.data, value.length));
		nulls[place] = false;
	}
	return PointerGetDatum(
		construct_md_array(texts, nulls, 1, &count, (int[]){1}, TEXTOID, -1, false, TYPALIGN_INT));
}

/* Notes that a reject has become the current record or, with the piece 0, nothing. */
static void
put_piece(Rereading *rereading, const Malformed *malformed, int piece)
{
	const Record *record = &rereading->reader->record;
	bool is_row = piece > 0 && record->problem == NULL;
	bool is_bad = piece > 0 && record->problem != NULL;
	MemoryContext caller = MemoryContextSwitchTo(rereading->scratch);

	rereading->has_result = true;
	if (rereading->result != NULL)
		spool_put(rereading->result,
		          (Datum[]){Int64GetDatum(malformed->reject_id), Int64GetDatum(piece),
		                    is_row ? record_texts(rereading) : 0,
		                    is_bad ? CStringGetTextDatum(record->code) : 0,
		                    is_bad ? CStringGetTextDatum(record->raw) : 0,
		                    is_bad ? CStringGetTextDatum(record->problem) : 0},
		          (bool[]){false, false, !is_row, !is_bad, !is_bad, !is_bad});
	MemoryContextSwitchTo(caller);
}

/* Has a record that is no longer one been skipped as a footer or the like? */
static bool
was_skipped(const FileReader *reader, const Malformed *malformed)
{
	ListCell *cell;

	foreach (cell, reader->skipped)
		if (start_alike(lfirst(cell), text_shorten(malformed->raw, SHOWN_BYTES)))
			return true;
	return false;
}

/*
 * Takes the records that start on a malformed one's lines. It is left alone if it is as malformed
 * as before, and if its line has another text, as that of another sheet would.
 */
static void
reread_one(Rereading *rereading, const Malformed *malformed)
{
	const FileReader *reader = rereading->reader;
	const Record *record = &reader->record;

	while (compare_place(rereading, malformed) < 0)
		advance(rereading);
	if (compare_place(rereading, malformed) > 0)
	{
		if (malformed->line + malformed->lines - 1 <= rereading->taken_line ||
		    was_skipped(reader, malformed))
			put_piece(rereading, malformed, 0);
		return;
	}
	if ((record->problem != NULL && (record->lines == 0 || record->lines >= malformed->lines)) ||
	    (!malformed->has_bad_bytes && record->line == malformed->line &&
	     !has_text(reader, malformed->raw)))
		return;
	for (int piece = 1; compare_place(rereading, malformed) == 0; piece++, advance(rereading))
	{
		put_piece(rereading, malformed, piece);
		rereading->taken_line = record->lines > 0 ? record->line + record->lines - 1 : 0;
	}
}

static bool
reread_rejects(void *arg)
{
	Rereading *rereading = arg;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow malformed", ALLOCSET_DEFAULT_SIZES);
	const TupleTableSlot *slot;

	rereading->reader = batch_open_file(rereading->source, batch_get(rereading->batch_id));
	advance(rereading);
	spool_rewind(rereading->rejects);
	while ((rereading->result != NULL || !rereading->has_result) &&
	       (slot = spool_next(rereading->rejects)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);
		Malformed malformed = malformed_of(slot);

		reread_one(rereading, &malformed);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	MemoryContextDelete(memory);
	file_close(rereading->reader);
	return true;
}

/* Does some work on the file. False if that is purged, or does not read under today's options. */
static bool
try_rereading(Rereading *rereading, SubtransactionFunction work)
{
	ErrorData *error;

	if (batch_get(rereading->batch_id)->purged)
		return false;
	rereading->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow reread", ALLOCSET_DEFAULT_SIZES);
	error = subtransaction_try(work, rereading);
	MemoryContextDelete(rereading->scratch);
	if (error != NULL && fault_of_error(error) == NULL)
		ReThrowError(error);
	return error == NULL;
}

static bool
reread_into(Rereading *rereading, SqlArg ids)
{
	bool is_read;

	rereading->rejects = store_spool("winnow_malformed", malformed_query, ARGS(ids), NIL);
	is_read = rereading->rejects->count > 0 && try_rereading(rereading, reread_rejects);
	spool_free(rereading->rejects);
	return is_read;
}

/* The batch remembers a question that was answered with no, so that it is not read at every run. */
bool
reread_would_help(const Source *source, int64 batch_id, SqlArg ids)
{
	Rereading rereading = {.source = source, .batch_id = batch_id};
	SqlResult *question = store_run(
		"SELECT digest, digest = unreadable_under AS is_old FROM winnow._batch, "
		"encode(sha256(textsend(concat($2, $3, $4))), 'hex') AS digest WHERE batch_id = $1",
		ARGS(arg_int(batch_id), ids, arg_list(source->columns),
	         (SqlArg){JSONBOID, JsonbPGetDatum(source->options), source->options == NULL}));

	if (sql_bool(question, 0, "is_old"))
		return false;
	if (reread_into(&rereading, ids) && rereading.has_result)
		return true;
	if (!XactReadOnly)
		store_run("UPDATE winnow._batch SET unreadable_under = $2 WHERE batch_id = $1",
		          ARGS(arg_int(batch_id), arg_stored(question, "digest")));
	return false;
}

Spool *
reread_malformed(const Source *source, int64 batch_id, SqlArg ids, TupleDesc stage)
{
	Rereading rereading = {.source = source, .batch_id = batch_id, .stage = stage};

	rereading.result = spool_create(
		"winnow_reread", desc_of("reject_id", INT8OID, "piece", INT8OID, "texts", TEXTARRAYOID,
	                             "code", TEXTOID, "raw", TEXTOID, "problem", TEXTOID, NULL));
	if (batch_id != 0 && !reread_into(&rereading, ids))
		spool_clear(rereading.result);
	return rereading.result;
}

static bool
gather_absent(void *arg)
{
	Rereading *rereading = arg;
	FileReader *reader = batch_open_file(rereading->source, batch_get(rereading->batch_id));
	const int *places = batch_stage_places(rereading->source, reader, rereading->stage);

	rereading->reader = reader;
	if (reader->record.absent != NULL)
		rereading->absent = palloc0(sizeof(RowSet *) * rereading->stage->natts);
	for (advance(rereading); rereading->absent != NULL && rereading->has_record &&
	                         rereading->row <= rereading->last_row;
	     advance(rereading))
		batch_note_absent(rereading->absent, reader, places, rereading->row);
	file_close(reader);
	return true;
}

RowSet **
reread_absent(const Source *source, int64 batch_id, int64 last_row, TupleDesc stage, bool *is_known)
{
	Rereading rereading = {
		.source = source, .batch_id = batch_id, .stage = stage, .last_row = last_row};

	*is_known = try_rereading(&rereading, gather_absent);
	return *is_known ? rereading.absent : NULL;
}
