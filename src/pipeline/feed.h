/* What a pass reads: chunks of rows, perhaps with edits that only the leader can make. */
#ifndef WINNOW_FEED_H
#define WINNOW_FEED_H

#include "pg/chunk.h"

typedef struct Feed Feed;

struct Feed
{
	/*
	 * Fills the chunks, which may be empty, and stay valid until the next call. False at the end.
	 */
	bool (*next)(Feed *feed);
	void (*close)(Feed *feed);
	const Chunk *read;     /* the rows as their source gave them; NULL after the first pass */
	const Chunk *rows;     /* the same with any edits; the very same chunk if there were none */
	double expected_bytes; /* of all its rows; 0 if that is not known */
};

/* Changes or removes some of a chunk's rows. New values go in the chunk's memory. */
typedef struct Editor
{
	void (*edit)(struct Editor *editor, Chunk *chunk);
	void (*finish)(struct Editor *editor);
} Editor;

/* Has a row this very value? */
extern bool editor_finds(const Chunk *chunk, int row, int column, NullableDatum value);

/*
 * Gives a row a copy of a value, in the current memory context, and returns whether that changed
 * it.
 */
extern bool editor_set(Chunk *chunk, int row, int column, NullableDatum value);

/* The rows of a source, as they come. */
extern Feed *feed_of_source(RowStream *rows, TupleDesc desc);

/* The rows of an earlier pass, with the edits of a barrier if that is given. */
extern Feed *feed_of_pass(RowStream *rows, TupleDesc desc, Editor *editor);

#endif
