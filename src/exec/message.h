/* Chunks and strings serialized as bytes, for a file or for another process of the same server. */
#ifndef WINNOW_MESSAGE_H
#define WINNOW_MESSAGE_H

#include "pg/chunk.h"

/* A message is written to memory of a fixed size, which must be aligned. */
typedef struct Message
{
	char *bytes;
	Size capacity;
	Size position; /* of the next thing to be written or read */

	/* A value that lies in so many first bytes is referred to, and not written again. */
	Size shared;
	bool overflowed; /* something did not fit, so the message is of no use */
} Message;

extern void message_put(Message *message, const void *bytes, Size size);
extern void message_put_string(Message *message, const char *string); /* may be NULL */
extern void message_put_chunk(Message *message, const Chunk *chunk);

/* Strings and a chunk's values are not copied: they point into the message. */
extern void message_get(Message *message, void *bytes, Size size);
extern char *message_get_string(Message *message);
extern void message_get_chunk(Message *message, Chunk *chunk);

/*
 * Writes a message from its start, in memory of its own that grows until the message fits. The
 * function may therefore be called several times.
 */
typedef void (*MessageWriter)(Message *message, const void *arg);
extern void message_write(Message *message, MessageWriter writer, const void *arg);

#endif
