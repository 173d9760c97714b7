/* A stream of rows as a feed. */
#include "postgres.h"

#include "utils/datum.h"

#include "pipeline/feed.h"

typedef struct StreamFeed
{
	Feed feed;
	RowStream *rows;
	Chunk *chunk;
	Editor *editor;
} StreamFeed;

bool
editor_finds(const Chunk *chunk, int row, int column, NullableDatum value)
{
	Form_pg_attribute attr = TupleDescAttr(chunk->desc, column);

	return value.isnull == chunk_nulls(chunk, row)[column] &&
	       (value.isnull || datum_image_eq(value.value, chunk_values(chunk, row)[column],
	                                       attr->attbyval, attr->attlen));
}

bool
editor_set(Chunk *chunk, int row, int column, NullableDatum value)
{
	Form_pg_attribute attr = TupleDescAttr(chunk->desc, column);

	if (editor_finds(chunk, row, column, value))
		return false;
	chunk_values(chunk, row)[column] =
		value.isnull ? 0 : datumCopy(value.value, attr->attbyval, attr->attlen);
	chunk_nulls(chunk, row)[column] = value.isnull;
	return true;
}

static bool
stream_next(Feed *feed)
{
	const StreamFeed *self = (StreamFeed *) feed;

	if (!self->rows->next(self->rows, self->chunk))
		return false;
	if (self->editor != NULL)
		self->editor->edit(self->editor, self->chunk);
	return true;
}

static void
stream_close(Feed *feed)
{
	const StreamFeed *self = (StreamFeed *) feed;

	self->rows->close(self->rows);
	chunk_free(self->chunk);
	if (self->editor != NULL)
		self->editor->finish(self->editor);
}

Feed *
feed_of_pass(RowStream *rows, TupleDesc desc, Editor *editor)
{
	StreamFeed *self = palloc(sizeof(StreamFeed));
	Chunk *chunk = chunk_create(desc);

	*self = (StreamFeed){{stream_next, stream_close, .rows = chunk}, rows, chunk, editor};
	return &self->feed;
}

Feed *
feed_of_source(RowStream *rows, TupleDesc desc)
{
	Feed *feed = feed_of_pass(rows, desc, NULL);

	feed->read = feed->rows;
	return feed;
}
