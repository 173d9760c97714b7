/* Reading a file's bytes from a batch's parts or from memory, in order or at any offset. */
#include "postgres.h"

#include "miscadmin.h"

#include "ledger/batch.h"
#include "source/content.h"

/* A cursor's steps are small, so that its offset says how much an unpacker has used. */
#define STEP_BYTES (32 * 1024)

typedef struct ContentStream
{
	ByteStream stream;
	Content content;
	int next_part;
	int64 done;
} ContentStream;

static bool
read_content(ByteStream *self, StringInfo out)
{
	ContentStream *stream = (ContentStream *) self;
	Content content = stream->content;
	int before = out->len;

	CHECK_FOR_INTERRUPTS();
	if (content.batch_id == 0 && stream->done < content.size)
		appendBinaryStringInfo(out, content.bytes.data + stream->done,
		                       (int) Min(content.size - stream->done, BATCH_PART_BYTES));
	else if (content.batch_id != 0 && (content.size == 0 || stream->done < content.size))
		batch_copy_part(content.batch_id, stream->next_part++, out);
	stream->done += out->len - before;
	return out->len > before;
}

ByteStream *
content_open(Content content)
{
	ContentStream *stream = palloc(sizeof(ContentStream));

	*stream = (ContentStream){.stream.read = read_content, .content = content};
	return &stream->stream;
}

/* Finds where each of a batch's parts starts, and where the last ends. */
static void
find_parts(ContentCursor *cursor)
{
	SqlResult *parts = store_run("SELECT length(content)::bigint AS size FROM winnow._batch_part "
	                             "WHERE batch_id = $1 ORDER BY position",
	                             ARGS(arg_int(cursor->content.batch_id)));

	cursor->starts = palloc0(sizeof(int64) * (parts->nrows + 1));
	for (int i = 0; i < parts->nrows; i++)
		cursor->starts[i + 1] = cursor->starts[i] + sql_int(parts, i, "size");
	cursor->size = cursor->starts[parts->nrows];
}

ContentCursor *
content_cursor(Content content)
{
	ContentCursor *cursor = palloc(sizeof(ContentCursor));

	*cursor = (ContentCursor){.content = content, .size = content.size, .position = -1};
	if (content.batch_id == 0)
		return cursor;
	initStringInfo(&cursor->part);
	find_parts(cursor);
	return cursor;
}

/* Brings in the part that has the cursor's offset. Returns its bytes from there on. */
static Span
seek_part(ContentCursor *cursor)
{
	int position = Max(cursor->position, 0);
	int skipped;

	while (cursor->starts[position] > cursor->offset)
		position--;
	while (cursor->starts[position + 1] <= cursor->offset)
		position++;
	if (position != cursor->position)
	{
		resetStringInfo(&cursor->part);
		batch_copy_part(cursor->content.batch_id, position, &cursor->part);
		if (cursor->part.len != cursor->starts[position + 1] - cursor->starts[position])
			elog(ERROR, "batch " INT64_FORMAT " changed while it was read",
			     cursor->content.batch_id);
		cursor->position = position;
	}
	skipped = (int) (cursor->offset - cursor->starts[position]);
	return (Span){cursor->part.data + skipped, cursor->part.len - skipped};
}

Span
content_next(ContentCursor *cursor)
{
	Span bytes = {"", 0};

	CHECK_FOR_INTERRUPTS();
	if (cursor->offset >= cursor->size)
		return bytes;
	if (cursor->content.batch_id != 0)
		bytes = seek_part(cursor);
	else
		bytes = (Span){cursor->content.bytes.data + cursor->offset,
		               (int) (cursor->size - cursor->offset)};
	bytes.length = Min(bytes.length, STEP_BYTES);
	cursor->offset += bytes.length;
	return bytes;
}

Span
content_start(Content content)
{
	ByteStream *stream;
	StringInfoData start;

	if (content.batch_id == 0)
		return (Span){content.bytes.data, Min(content.bytes.length, CONTENT_START_BYTES)};
	stream = content_open(content);
	initStringInfo(&start);
	while (start.len < CONTENT_START_BYTES && stream->read(stream, &start))
		continue;
	start.len = Min(start.len, CONTENT_START_BYTES);
	return (Span){repalloc(start.data, start.len), start.len};
}
