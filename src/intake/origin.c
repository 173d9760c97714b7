/* Reading a source's origin. */
#include "postgres.h"

#include "utils/builtins.h"

#include "intake/intake.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"

typedef struct OriginStream
{
	RowStream stream;
	RowStream *query;
	int64 count;
} OriginStream;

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
numbered(RowStream *query)
{
	OriginStream *stream;

	if (query == NULL)
		return NULL;
	stream = palloc(sizeof(OriginStream));
	*stream = (OriginStream){{origin_next, origin_close}, query, 0};
	return &stream->stream;
}

/* Starts the query. The casts only strip domains and length limits, and most are no casts at all.
 */
static RowStream *
origin_open(Intake *intake, InputRecord *record, Rejects *rejects pg_attribute_unused())
{
	StringInfo columns = makeStringInfo();
	RowStream *query;

	for (int i = 0; i < record->columns->natts - 1; i++)
	{
		append_separator(columns, ", ");
		appendStringInfo(columns, "%s::%s", quote_identifier(desc_name(record->columns, i)),
		                 format_type_extended(TupleDescAttr(record->columns, i)->atttypid, -1,
		                                      FORMAT_TYPE_TYPEMOD_GIVEN));
	}
	query =
		query_stream(psprintf("SELECT %s FROM %s", columns->data, intake->source->origin), NULL);
	intake->again = numbered(query_stream_again(query));
	return numbered(query);
}

/* The intake that reads a source's origin. */
Intake *
intake_of_origin(const Source *source)
{
	Intake *intake = palloc(sizeof(Intake));

	*intake = (Intake){.source = source, .is_origin = true, .open = origin_open};
	return intake;
}
