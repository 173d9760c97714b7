/* Bytes that come a block at a time: from a batch, out of an archive, or through a converter. */
#ifndef WINNOW_BYTE_STREAM_H
#define WINNOW_BYTE_STREAM_H

#include "lib/stringinfo.h"

#include "value/span.h"

typedef struct ByteStream ByteStream;

/* A stream lives in the memory context that it was opened in, and ends with that. */
struct ByteStream
{
	/* Appends some bytes, and returns true; or false at the end, however often it is asked. */
	bool (*read)(ByteStream *stream, StringInfo out);
};

/* A way to read some bytes from their start, as often as need be. */
typedef struct ByteSource
{
	ByteStream *(*open)(const void *arg);
	const void *arg;
} ByteSource;

/* Has a function called when the current memory context ends, be it by an error. */
static inline void
release_with_memory(MemoryContextCallbackFunction function, void *arg)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){function, arg, NULL};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
}

#endif
