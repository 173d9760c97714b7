/* Reading a source's origin. */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/stage.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "source/file_reader.h"
#include "source/source_reader.h"

typedef struct OriginStream
{
	RowStream stream;
	RowStream *query;
	List **nulls; /* the words that mean NULL, by column */
	int64 count;
} OriginStream;

/* Makes NULL of a column's words for it. Only text is spelled, and char(n) is padded. */
static void
apply_null_words(const List *words, Chunk *chunk, int column)
{
	Oid type = TupleDescAttr(chunk->desc, column)->atttypid;

	if (words == NIL || (type != TEXTOID && type != VARCHAROID && type != BPCHAROID))
		return;
	for (int row = 0; row < chunk->nrows; row++)
	{
		bool *isnull = &chunk_nulls(chunk, row)[column];
		Span text;

		if (*isnull)
			continue;
		text = span_of_datum(chunk_values(chunk, row)[column]);
		if (type == BPCHAROID)
			text.length = bpchartruelen(unconstify(char *, text.data), text.length);
		*isnull = is_null_word(words, text);
	}
}

/* Reads a chunk, and numbers its rows. */
static bool
origin_next(RowStream *self, Chunk *chunk)
{
	OriginStream *stream = (OriginStream *) self;
	bool found = stream->query->next(stream->query, chunk);

	for (int row = 0; row < chunk->nrows; row++)
	{
		chunk_values(chunk, row)[chunk->width - 1] = Int64GetDatum(++stream->count);
		chunk_nulls(chunk, row)[chunk->width - 1] = false;
	}
	for (int column = 0; stream->nulls != NULL && column < chunk->width - 1; column++)
		apply_null_words(stream->nulls[column], chunk, column);
	return found;
}

/* Ends the query. */
static void
origin_close(RowStream *self)
{
	RowStream *query = ((OriginStream *) self)->query;

	query->close(query);
}

/* A query's rows with their numbers; NULL for no query. */
static RowStream *
numbered(RowStream *query, List **nulls)
{
	OriginStream *stream;

	if (query == NULL)
		return NULL;
	stream = palloc(sizeof(OriginStream));
	*stream = (OriginStream){{origin_next, origin_close}, query, nulls, 0};
	return &stream->stream;
}

/*
 * Starts the query. The casts only strip domains and length limits, and most are no casts at all.
 */
static RowStream *
origin_open(SourceReader *reader, InputRecord *record, Rejects *rejects pg_attribute_unused())
{
	StringInfo columns = makeStringInfo();
	List **nulls = read_options_nulls(read_options(reader->source->options),
	                                  list_delete_last(desc_names(record->columns)));
	TupleDesc origin =
		relation_columns(relation_require(reader->source->origin, AccessShareLock, "the origin"));
	RowStream *query;
	double bytes;

	for (int i = 0; i < record->columns->natts - 1; i++)
	{
		append_separator(columns, ", ");
		appendStringInfo(columns, "%s::%s",
		                 quote_identifier(stage_origin_name(origin, desc_name(record->columns, i))),
		                 format_type_extended(TupleDescAttr(record->columns, i)->atttypid, -1,
		                                      FORMAT_TYPE_TYPEMOD_GIVEN));
	}
	query =
		query_stream(psprintf("SELECT %s FROM %s WHERE %s", columns->data, reader->source->origin,
	                          reader->condition ? reader->condition : "true"),
	                 NULL);
	reader->layout = desc_names(origin);
	reader->again = numbered(query_stream_again(query), nulls);
	reader->expected_rows = query_stream_rows(query, &bytes);
	reader->shared_bytes = reader->again ? bytes : 0;
	return numbered(query, nulls);
}

/* The source reader that reads a source's origin. */
SourceReader *
source_reader_of_origin(const Source *source)
{
	SourceReader *reader = palloc(sizeof(SourceReader));

	*reader = (SourceReader){.source = source, .is_origin = true, .open = origin_open};
	return reader;
}
