/* Reading open rejects again, from the text that the ledger keeps. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "ledger/kept_row.h"
#include "ledger/planning.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "source/batch_reader.h"
#include "source/rejected.h"
#include "source/reread.h"
#include "value/guard.h"

typedef struct RejectReader
{
	SourceReader reader;
	SqlArg ids; /* the target's lock keeps them open */
} RejectReader;

/* What the query for the rejects gives after the carried columns. */
enum
{
	GATHERED_FAILED_VALUES = CARRIED_COLUMNS,
	GATHERED_CODE,
	GATHERED_RAW,
	GATHERED_PROBLEM
};

typedef struct Gathering
{
	InputRecord *record;
	Rejects *rejects;
	List **null_words; /* by column, or NULL */
	int64 last_row;
	MemoryContext scratch;
} Gathering;

typedef struct RejectStream
{
	RowStream stream;
	InputRecord *record;
	Rejects *rejects;
	int from; /* the carried column with the values */
	Restorer *restorer;
	Chunk *chunk;
	int column; /* being restored */
} RejectStream;

/*
 * A row with NULL for each value that failed and has since become a word for NULL. Other values
 * stay, since the file may have quoted them, or a fix may have given them.
 */
static Datum
apply_null_words(const Gathering *gathering, Datum original, const List *failed)
{
	KeptRow row = kept_row(original);

	for (int i = 0; i < row.count; i++)
		row.nulls[i] =
			row.nulls[i] || (is_null_word(gathering->null_words[i], span_of_datum(row.texts[i])) &&
		                     is_null_word(failed, span_of_datum(row.texts[i])));
	return PointerGetDatum(construct_md_array(row.texts, row.nulls, 1, &row.count, (int[]){1},
	                                          TEXTOID, -1, false, TYPALIGN_INT));
}

/* Rejects a part of a malformed record that is malformed still. */
static void
reject_piece(const Gathering *gathering, const Datum *values)
{
	FindingSink *sink = &gathering->rejects->sink;

	gathering->record->counts.read++;
	sink->add(sink, &(Finding){gathering->last_row, SEVERITY_ERROR, "malformed", NULL, "malformed",
	                           TextDatumGetCString(values[GATHERED_CODE]),
	                           TextDatumGetCString(values[GATHERED_RAW]),
	                           TextDatumGetCString(values[GATHERED_PROBLEM])});
}

/* Keeps a reject. It keeps its number too, unless a row of another delivery has taken that. */
static void
gather(TupleTableSlot *row, void *arg)
{
	Gathering *gathering = arg;
	MemoryContext caller = MemoryContextSwitchTo(gathering->scratch);
	Datum values[CARRIED_COLUMNS];

	for (int i = 0; i < CARRIED_COLUMNS; i++)
		values[i] = row->tts_isnull[i] || TupleDescAttr(row->tts_tupleDescriptor, i)->attbyval
		                ? row->tts_values[i]
		                : PointerGetDatum(PG_DETOAST_DATUM_PACKED(row->tts_values[i]));
	gathering->last_row = Max(gathering->last_row + 1, DatumGetInt64(values[CARRIED_ROW]));
	values[CARRIED_ROW] = Int64GetDatum(gathering->last_row);
	if (!row->tts_isnull[GATHERED_FAILED_VALUES] && !row->tts_isnull[CARRIED_ORIGINAL])
		values[CARRIED_ORIGINAL] =
			apply_null_words(gathering, values[CARRIED_ORIGINAL],
		                     strings_from_array(row->tts_values[GATHERED_FAILED_VALUES]));
	if (!row->tts_isnull[GATHERED_PROBLEM])
		reject_piece(gathering, row->tts_values);
	spool_put(gathering->rejects->carried, values, row->tts_isnull);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(gathering->scratch);
}

/* Turns a row's texts into values. */
static void
restore_row(void *arg, int row)
{
	RejectStream *stream = arg;
	Datum *values = chunk_values(stream->chunk, row);

	for (stream->column = 0; stream->column < stream->chunk->width - 1; stream->column++)
		if (!chunk_nulls(stream->chunk, row)[stream->column])
			values[stream->column] =
				restore_value(stream->restorer, stream->column, values[stream->column]);
}

/* Rejects a row again, whose column has since been given a type that cannot hold its value. */
static bool
refuse_row(void *arg, int row, const ErrorData *error)
{
	const RejectStream *stream = arg;
	const char *column = desc_name(stream->chunk->desc, stream->column);
	FindingSink *sink = &stream->rejects->sink;

	if (!error_is_about_data(error))
		return false;
	sink->add(sink, &(Finding){chunk_row_number(stream->chunk, row), SEVERITY_ERROR,
	                           psprintf("%s.type", column), column, "type", NULL, NULL,
	                           psprintf("%s: %s", column, error->message)});
	stream->record->counts.read++;
	return true;
}

/* Fills a chunk with texts. */
static void
take_texts(const RejectStream *stream, Chunk *chunk)
{
	const TupleTableSlot *row;

	while (!chunk_is_full(chunk) && (row = spool_next(stream->rejects->carried)) != NULL)
	{
		KeptRow kept;

		if (row->tts_isnull[stream->from])
			continue;
		kept = kept_row(PointerGetDatum(PG_DETOAST_DATUM_COPY(row->tts_values[stream->from])));
		Assert(kept.count == chunk->width - 1);
		memcpy(chunk_values(chunk, chunk->nrows), kept.texts, sizeof(Datum) * kept.count);
		memcpy(chunk_nulls(chunk, chunk->nrows), kept.nulls, sizeof(bool) * kept.count);
		chunk_values(chunk, chunk->nrows)[kept.count] = row->tts_values[CARRIED_ROW];
		chunk_nulls(chunk, chunk->nrows++)[kept.count] = false;
	}
}

/* Gives a chunk's texts their types, and leaves out the rows where that fails. */
static void
restore_chunk(RejectStream *stream, Chunk *chunk)
{
	int kept = 0;

	stream->chunk = chunk;
	guard_rows(&(Guarded){NULL, restore_row, refuse_row, stream}, chunk->nrows);
	for (int row = 0; row < chunk->nrows; row++)
		if (!rowset_has(stream->rejects->rejected, chunk_row_number(chunk, row)))
			chunk_copy_row(chunk, kept++, chunk, row);
	chunk->nrows = kept;
}

/* Reads a chunk. */
static bool
rejects_next(RowStream *self, Chunk *chunk)
{
	RejectStream *stream = (RejectStream *) self;
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);
	bool found;

	do
	{
		chunk_reset(chunk);
		take_texts(stream, chunk);
		found = chunk->nrows > 0;
		if (found && !stream->restorer->all_text)
			restore_chunk(stream, chunk);
	} while (found && chunk->nrows == 0);
	MemoryContextSwitchTo(caller);
	return found;
}

/* The rows stay with the rejects. */
static void
rejects_close(RowStream *self)
{
	pfree(self);
}

/* The carried rejects that have values in a column, as rows of a type. */
static RowStream *
stream_from(InputRecord *record, Rejects *rejects, int from, TupleDesc desc)
{
	RejectStream *stream = palloc(sizeof(RejectStream));

	*stream = (RejectStream){.stream = {rejects_next, rejects_close},
	                         .record = record,
	                         .rejects = rejects,
	                         .from = from,
	                         .restorer = restorer_create(desc, desc->natts - 1)};
	spool_rewind(rejects->carried);
	return &stream->stream;
}

/*
 * Which columns the rejects' records lacked. A reject does not keep that, so the file says. Where
 * it no longer can, any NULL may have been absent.
 */
static RowSet **
find_absent(const SourceReader *reader, Spool *carried, TupleDesc stage, int64 last_row)
{
	bool is_known;
	RowSet **in_file = reread_absent(reader->source, reader->batch_id, last_row, stage, &is_known);
	RowSet **absent = palloc0(sizeof(RowSet *) * stage->natts);

	if (is_known && in_file == NULL)
		return NULL;
	for (int column = 0; column < stage->natts - 1; column++)
		if (!is_known || in_file[column] != NULL)
			absent[column] = rowset_create();
	for (spool_rewind(carried); spool_next(carried) != NULL;)
	{
		const Datum *values = carried->slot->tts_values;

		for (int column = 0; column < stage->natts - 1; column++)
			if (absent[column] != NULL &&
			    (!is_known ||
			     rowset_has(in_file[column], DatumGetInt64(values[CARRIED_ROW_NUMBER]))))
				rowset_add(absent[column], DatumGetInt64(values[CARRIED_ROW]));
	}
	return absent;
}

/*
 * Gathers the rejects in today's columns. A row that a rule added cannot be given a field that has
 * been mapped since, so it stays as it is.
 */
static RowStream *
rejects_open(SourceReader *reader, InputRecord *record, Rejects *rejects)
{
	SqlArg ids = ((RejectReader *) reader)->ids;
	const ReadOptions *options = read_options(reader->source->options);
	List *columns = list_delete_last(desc_names(record->columns));
	Gathering gathering = {
		record, rejects, read_options_nulls(options, columns), 0,
		AllocSetContextCreate(CurrentMemoryContext, "winnow gather", ALLOCSET_DEFAULT_SIZES)};
	Spool *reread = reread_malformed(reader->source, reader->batch_id, ids, record->columns);
	SavedUserContext planning = planning_by_id();

	store_each(
		"SELECT row_number, reject_id, coalesce(first_reject_id, reject_id), coalesce(delivery_id, j.input_id), "
		"row_number, row_digest, winnow._rearrange(delivered, columns, $2), "
		"coalesce(winnow._rearrange(original, columns, $2), r.texts), "
		"CASE WHEN original IS NULL THEN winnow._rearrange(transformed, fields, $3) END, "
		"CASE WHEN $4 THEN ARRAY(SELECT value FROM unnest(findings) WHERE severity = 'error' AND value IS NOT NULL) END, "
		"r.code, r.raw, r.problem "
		"FROM winnow._reject AS j LEFT JOIN winnow_reread AS r USING (reject_id)" WITH_INPUT
		"WHERE reject_id = ANY ($1) AND (original IS NOT NULL OR piece IS NOT NULL OR transformed IS NOT NULL AND fields @> $3) "
		"ORDER BY original IS NULL AND piece IS NULL, row_number, reject_id, piece",
		ARGS(ids, arg_list(columns), arg_list(list_delete_last(desc_names(record->fields))),
	         arg_bool(gathering.null_words != NULL)),
		list_make1(reread), gather, &gathering);
	user_context_leave(planning);
	MemoryContextDelete(gathering.scratch);
	spool_free(reread);
	reader->absent =
		reader->batch_id != 0 && batch_minds_absent(reader->source)
			? find_absent(reader, rejects->carried, record->columns, gathering.last_row)
			: NULL;
	return stream_from(record, rejects, CARRIED_ORIGINAL, record->columns);
}

/* The rejects that a rule had added. */
RowStream *
rejected_added_rows(InputRecord *record, Rejects *rejects)
{
	return stream_from(record, rejects, CARRIED_PUSHED, record->fields);
}

static SqlArg
ids_in(const SqlResult *batches, int row, const char *column)
{
	SqlArg ids = {.type = INT8ARRAYOID};

	ids.value = sql_datum(batches, row, column, &ids.isnull);
	return ids;
}

/*
 * The source readers of a source's rejects. All from the origin are one, as a group may span its
 * deliveries. Malformed records are among them only if the options now read some.
 */
List *
readers_of_rejects(const Source *source)
{
	SqlResult *batches = store_run(
		"SELECT batch_id, array_agg(reject_id) AS ids, array_agg(reject_id) FILTER (WHERE has_values) AS readable, "
		"array_agg(reject_id ORDER BY reject_id) FILTER (WHERE NOT has_values) AS malformed "
		"FROM winnow._reject AS j" WITH_INPUT
		", LATERAL (SELECT original IS NOT NULL OR transformed IS NOT NULL) AS x (has_values) "
		"WHERE (j.target, j.source, owner) = ($1, $2, $3) AND state IN ('open', 'fixed') AND NOT provisional "
		"GROUP BY 1 ORDER BY 1 NULLS FIRST",
		ARGS(arg_text(source->target->name), arg_text(source->name),
	         arg_role(source->target->scope->owner)));
	List *readers = NIL;

	for (int i = 0; i < batches->nrows; i++)
	{
		RejectReader *waiting = palloc(sizeof(RejectReader));
		int64 batch_id = sql_int(batches, i, "batch_id");
		SqlArg malformed = ids_in(batches, i, "malformed");

		waiting->reader = (SourceReader){.source = batch_source(source, batch_id),
		                                 .batch_id = batch_id,
		                                 .is_origin = batch_id == 0,
		                                 .open = rejects_open};
		waiting->ids = ids_in(batches, i,
		                      !malformed.isnull && batch_id != 0 && source->origin == NULL &&
		                              reread_would_help(waiting->reader.source, batch_id, malformed)
		                          ? "ids"
		                          : "readable");
		if (!waiting->ids.isnull)
			readers = lappend(readers, waiting);
	}
	return readers;
}
