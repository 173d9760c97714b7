/* Whole chunks that spill to disk, to be read once more. SQL cannot read them, unlike a spool. */
#ifndef WINNOW_CHUNK_STORE_H
#define WINNOW_CHUNK_STORE_H

#include "utils/resowner.h"

#include "pg/chunk.h"

typedef struct ChunkStore ChunkStore;

/* The store lasts as long as the resource owner, which may be an outer transaction's. */
extern ChunkStore *chunk_store_create(ResourceOwner keeper);
extern void chunk_store_put(ChunkStore *store, const Chunk *chunk);

/* Adds all the rows of a stream, and closes it. */
extern void chunk_store_drain(ChunkStore *store, RowStream *rows, TupleDesc desc);

/* The size of the chunks so far. */
extern double chunk_store_bytes(const ChunkStore *store);

/* The chunks from the first. Closing the stream frees the store. */
extern RowStream *chunk_store_stream(ChunkStore *store);
extern void chunk_store_free(ChunkStore *store); /* which may be NULL, or freed already */

#endif
