/* A file's bytes as they were sent. */
#ifndef WINNOW_CONTENT_H
#define WINNOW_CONTENT_H

#include "source/byte_stream.h"

/* Enough of a file's start to tell its kind. */
#define CONTENT_START_BYTES 512

/* The bytes are in a batch, or else here. */
typedef struct Content
{
	int64 batch_id;
	Span bytes;
	int64 size; /* of a batch; 0 if it is not known */
} Content;

/* For reading at any offset. */
typedef struct ContentCursor
{
	Content content;
	int64 size;
	int64 offset;

	/* Of a batch: where each part starts, and the one that is in memory. */
	int64 *starts;
	int position;
	StringInfoData part;
} ContentCursor;

extern ByteStream *content_open(Content content);
extern ContentCursor *content_cursor(Content content);

/* Some bytes from the cursor's offset on, which last until the next call. None at the end. */
extern Span content_next(ContentCursor *cursor);

/* The first CONTENT_START_BYTES, or all if there are fewer. */
extern Span content_start(Content content);

static inline Content
content_of_bytes(Span bytes)
{
	return (Content){.bytes = bytes, .size = bytes.length};
}

static inline bool
bytes_start_with(Span bytes, const char *start)
{
	return (size_t) bytes.length >= strlen(start) && memcmp(bytes.data, start, strlen(start)) == 0;
}

#endif
