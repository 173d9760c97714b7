/*
 * A batch as a source reader: its records as rows of text, and those that cannot be read as
 * findings.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/stage.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "source/batch_reader.h"
#include "source/fault.h"
#include "value/convert.h"
#include "value/reader.h"

typedef struct BatchStream
{
	RowStream stream;
	BatchReader *reader;
	MemoryContext memory;
	FileReader *file; /* NULL until the first row is asked for */
	int *places;      /* of each of the file's columns in a row */
	InputRecord *record;
	Rejects *rejects; /* NULL for a second reading, which reports nothing */
	int64 count;
} BatchStream;

typedef struct ColumnSearch
{
	Source source;
	const Batch *batch;
} ColumnSearch;

/* A source with a batch's options and mode in place of its own. */
static const Source *
source_for(const Source *source, const Batch *batch)
{
	Source *copy;

	if (batch->options == NULL && batch->mode == NULL)
		return source;
	copy = palloc(sizeof(Source));
	*copy = *source;
	if (batch->options != NULL && source->options != NULL)
		copy->options = DatumGetJsonbP(DirectFunctionCall2(
			jsonb_concat, JsonbPGetDatum(source->options), JsonbPGetDatum(batch->options)));
	else if (batch->options != NULL)
		copy->options = batch->options;
	if (batch->mode != NULL)
	{
		Target *target = palloc(sizeof(Target));

		*target = *source->target;
		target->mode = choice_of("mode", batch->mode, mode_names);
		copy->target = target;
	}
	return copy;
}

/* A source as it is for a batch. */
const Source *
batch_source(const Source *source, int64 batch_id)
{
	return batch_id == 0 ? source : source_for(source, batch_get(batch_id));
}

static FileRequest
request_for(const Source *source, const Batch *batch)
{
	TupleDesc table = relation_columns(target_relation(source->target, AccessShareLock));
	FileRequest request = {.content = {.batch_id = batch->id, .size = batch->size},
	                       .name = batch->name,
	                       .options = read_options(source->options),
	                       .source = source,
	                       .columns = source->columns};

	for (int i = 0; i < table->natts; i++)
	{
		int32 typmod = TupleDescAttr(table, i)->atttypmod;
		Oid type = getBaseTypeAndTypmod(TupleDescAttr(table, i)->atttypid, &typmod);
		char *name = pstrdup(desc_name(table, i));

		if (TupleDescAttr(table, i)->attgenerated != '\0')
			continue;
		request.likely = lappend(request.likely, name);
		if (type == JSONOID || type == JSONBOID)
			request.likely_json = lappend(request.likely_json, name);
		else if (type_family(type) == FAMILY_STRING)
			request.likely_text = lappend(request.likely_text, name);
		else if (type_is_whole(type, typmod))
			request.likely_whole = lappend(request.likely_whole, name);
	}
	return request;
}

FileReader *
batch_open_file(const Source *source, const Batch *batch)
{
	FileRequest request = request_for(source, batch);

	return file_open(&request);
}

FileReader *
batch_reader_open(const Batch *batch, Jsonb **options)
{
	const Source *source =
		source_for(target_source(target_get(batch->target), batch->source), batch);

	*options = source->options;
	return batch_open_file(source, batch);
}

/* Adds the current record to a chunk. Short values get the short header that a table gives them. */
static void
add_row(const BatchStream *stream, Chunk *chunk)
{
	const Span *fields = stream->file->record.values;
	int nfields = list_length(stream->file->columns);
	Datum *values = chunk_values(chunk, chunk->nrows);
	bool *nulls = chunk_nulls(chunk, chunk->nrows++);
	Size total = 0;
	char *space;

	for (int i = 0; i < nfields; i++)
		total += fields[i].length < VARATT_SHORT_MAX ? fields[i].length + VARHDRSZ_SHORT : 0;
	space = palloc(total);
	memset(nulls, true, chunk->width - 1);
	for (int i = 0; i < nfields; i++)
	{
		Span field = fields[i];

		if (field.data == NULL)
			continue;
		nulls[stream->places[i]] = false;
		if (field.length >= VARATT_SHORT_MAX)
		{
			values[stream->places[i]] =
				PointerGetDatum(cstring_to_text_with_len(field.data, field.length));
			continue;
		}
		values[stream->places[i]] = PointerGetDatum(space);
		SET_VARSIZE_SHORT(space, field.length + VARHDRSZ_SHORT);
		memcpy(space + VARHDRSZ_SHORT, field.data, field.length);
		space += field.length + VARHDRSZ_SHORT;
	}
	values[chunk->width - 1] = Int64GetDatum(stream->count);
	nulls[chunk->width - 1] = false;
}

/* Rejects the current record. It counts as read, though it becomes no row. */
static void
reject_record(const BatchStream *stream)
{
	const Record *record = &stream->file->record;
	FindingSink *sink = &stream->rejects->sink;

	stream->record->counts.read++;
	sink->add(sink, &(Finding){stream->count, SEVERITY_ERROR, "malformed", NULL, "malformed",
	                           record->code, record->raw, record->problem});
}

bool
batch_minds_absent(const Source *source)
{
	Absent absent = read_options(source->options)->absent;

	return absent == ABSENT_KEEP || (absent == ABSENT_UNSET && mode_merges(source->target->mode));
}

void
batch_note_absent(RowSet **absent, const FileReader *file, const int *places, int64 row)
{
	for (int i = 0; i < list_length(file->columns) && file->record.problem == NULL; i++)
	{
		if (!file->record.absent[i])
			continue;
		if (absent[places[i]] == NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(absent));

			absent[places[i]] = rowset_create();
			MemoryContextSwitchTo(caller);
		}
		rowset_add(absent[places[i]], row);
	}
}

static List *
copy_strings(const List *strings)
{
	List *copies = NIL;
	ListCell *cell;

	foreach (cell, strings)
		copies = lappend(copies, pstrdup(lfirst(cell)));
	return copies;
}

/* Keeps what the reader has skipped so far with the source reader, which outlasts the unit. */
static void
keep_notices(BatchReader *reader, const FileReader *file)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(reader));

	reader->reader.doubts_points = file->doubts_points;
	reader->skipped = copy_strings(file->skipped);
	reader->notices = copy_strings(file->notices);
	if (file->headers > 0)
		reader->notices =
			lappend(reader->notices,
		            psprintf("skipped %d %s the header", file->headers,
		                     file->headers == 1 ? "line that repeats" : "lines that repeat"));
	MemoryContextSwitchTo(caller);
}

/* Fills a chunk with records. */
static bool
batch_next(RowStream *self, Chunk *chunk)
{
	BatchStream *stream = (BatchStream *) self;
	RowSet **absent = stream->rejects ? stream->reader->reader.absent : NULL;
	MemoryContext caller = MemoryContextSwitchTo(stream->memory);

	if (stream->file == NULL)
		stream->file = batch_open_file(stream->reader->reader.source, stream->reader->batch);
	MemoryContextSwitchTo(chunk->memory);
	chunk_reset(chunk);
	while (!chunk_is_full(chunk) && file_next(stream->file))
	{
		stream->count++;
		if (absent != NULL)
			batch_note_absent(absent, stream->file, stream->places, stream->count);
		if (stream->file->record.problem == NULL)
			add_row(stream, chunk);
		else if (stream->rejects != NULL)
			reject_record(stream);
		if (chunk->nrows == 0)
			chunk_reset(chunk);
	}
	if (stream->rejects != NULL && !chunk_is_full(chunk))
		keep_notices(stream->reader, stream->file);
	MemoryContextSwitchTo(caller);
	return chunk->nrows > 0;
}

/* Ends reading. */
static void
batch_close(RowStream *self)
{
	BatchStream *stream = (BatchStream *) self;

	if (stream->file != NULL)
		file_close(stream->file);
	stream->file = NULL;
}

/* The place of a source's column among the stage table's, which someone may have altered. */
static int
stage_place(const Source *source, TupleDesc stage, const char *column)
{
	int place = desc_find(stage, column);

	if (place < 0 || TupleDescAttr(stage, place)->atttypid != TEXTOID)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("%s, the stage table of source \"%s\", has no text column \"%s\"",
		               source->stage, source->scope, column),
		        errhint("Call winnow.add_source again to restore it."));
	return place;
}

int *
batch_stage_places(const Source *source, const FileReader *file, TupleDesc stage)
{
	int *places = palloc(sizeof(int) * list_length(file->columns));

	for (int i = 0; i < list_length(file->columns); i++)
		places[i] = stage_place(source, stage, list_nth(file->columns, i));
	return places;
}

/* Starts reading. */
static RowStream *
batch_open(SourceReader *self, InputRecord *record, Rejects *rejects)
{
	BatchReader *reader = (BatchReader *) self;
	BatchStream *stream = palloc(sizeof(BatchStream));
	BatchStream *again = palloc(sizeof(BatchStream));
	FileReader *file = batch_open_file(self->source, reader->batch);

	*stream = (BatchStream){{batch_next, batch_close},
	                        reader,
	                        CurrentMemoryContext,
	                        file,
	                        batch_stage_places(self->source, file, record->columns),
	                        record,
	                        rejects,
	                        0};
	*again = *stream;
	again->file = NULL;
	again->rejects = NULL;
	self->again = &again->stream;
	self->layout = copy_strings(file->header != NIL ? file->header : file->columns);
	self->shared_bytes = (double) reader->batch->size;
	self->absent = file->record.absent != NULL && batch_minds_absent(self->source)
	                   ? palloc0(sizeof(RowSet *) * record->columns->natts)
	                   : NULL;
	keep_notices(reader, file);
	return &stream->stream;
}

/* The source reader that reads a batch. */
BatchReader *
source_reader_of_batch(const Source *source, const Batch *batch)
{
	BatchReader *reader = palloc0(sizeof(BatchReader));

	reader->reader = (SourceReader){
		.source = source_for(source, batch), .batch_id = batch->id, .open = batch_open};
	reader->batch = batch;
	return reader;
}

/*
 * Gives the source the file's columns. A file with rows but no columns, or too many, is at fault.
 */
static bool
take_columns(void *arg)
{
	ColumnSearch *search = arg;
	FileRequest request = request_for(source_for(&search->source, search->batch), search->batch);
	FileReader *file;

	request.adds_columns = true;
	file = file_open(&request);
	if (list_length(file->columns) > MAX_SOURCE_COLUMNS)
		fault_raise((Fault){CODE_BAD_HEADER, 0,
		                    psprintf("the file has more than %d columns", MAX_SOURCE_COLUMNS),
		                    NULL});
	if (list_length(file->columns) > list_length(request.columns))
		source_set_columns(&search->source, copy_strings(file->columns));
	else if (file->columns == NIL && file_next(file))
		fault_raise((Fault){CODE_UNREADABLE, file->record.line,
		                    psprintf("no record has a key to make a column of%s%s",
		                             file->record.problem ? ": " : "",
		                             file->record.problem ? file->record.problem : ""),
		                    NULL});
	file_close(file);
	return true;
}

/* Gives a placeholder its columns, unless the file has no records to tell them. */
ErrorData *
batch_give_columns(Source *source, const Batch *batch)
{
	ColumnSearch search = {*source, batch};
	ErrorData *error = subtransaction_try(take_columns, &search);

	if (error == NULL)
		*source = search.source;
	return error;
}

/* A file that is at fault adds none, and is cancelled when the run comes to read it. */
void
batch_add_columns(Source *source, const Batch *batch)
{
	ErrorData *error = NULL;

	if (read_options(source_for(source, batch)->options)->extra_columns == EXTRA_ADD)
		error = batch_give_columns(source, batch);
	if (error != NULL && fault_of_error(error) == NULL)
		ReThrowError(error);
}
