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

/* Starts the query. The casts only strip domains and length limits, and most are no casts at all.
 */
static RowStream *
origin_open(Intake *intake, InputRecord *record, Rejects *rejects pg_attribute_unused())
{
	OriginStream *stream = palloc0(sizeof(OriginStream));
	StringInfo columns = makeStringInfo();

	for (int i = 0; i < record->columns->natts - 1; i++)
	{
		append_separator(columns, ", ");
		appendStringInfo(columns, "%s::%s", quote_identifier(desc_name(record->columns, i)),
		                 format_type_extended(TupleDescAttr(record->columns, i)->atttypid, -1,
		                                      FORMAT_TYPE_TYPEMOD_GIVEN));
	}
	stream->stream = (RowStream){origin_next, origin_close};
	stream->query =
		query_stream(psprintf("SELECT %s FROM %s", columns->data, intake->source->origin), NULL);
	return &stream->stream;
}

/* The intake that reads a source's origin. */
Intake *
intake_of_origin(const Source *source)
{
	Intake *intake = palloc(sizeof(Intake));

	*intake = (Intake){.source = source, .is_origin = true, .open = origin_open};
	return intake;
}
