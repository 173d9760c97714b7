/* Rows in memory, a few hundred at a time: the form in which they pass from step to step. */
#ifndef WINNOW_CHUNK_H
#define WINNOW_CHUNK_H

#include "access/tupdesc.h"
#include "executor/tuptable.h"

#define CHUNK_ROWS 256
#define CHUNK_BYTES ((Size) 4 * 1024 * 1024)

/* The last column of a chunk that carries data rows is the row's number, under this name. */
#define ROW_NUMBER "_row"

typedef struct Chunk
{
	TupleDesc desc;
	int width; /* desc->natts */
	int nrows;
	Datum *values; /* CHUNK_ROWS rows of width values */
	bool *nulls;
	MemoryContext memory; /* for by-reference values; emptied by chunk_reset */
	TupleTableSlot *slot;

	/* Within that memory, the large values of chunk_keep, and how many bytes were last in use. */
	MemoryContext large;
	Size large_in_use;

	/* The same rows as tuples of so many first columns, once chunk_form has made them; else 0. */
	int formed_width;
	HeapTupleData *tuples;
} Chunk;

/* A row's values; both are NULL for a row that is not there. */
typedef struct RowImage
{
	const Datum *values;
	const bool *nulls;
} RowImage;

/* A source of chunks. next() replaces the chunk's rows; false means that none were left. */
typedef struct RowStream
{
	bool (*next)(struct RowStream *stream, Chunk *chunk);
	void (*close)(struct RowStream *stream);
} RowStream;

extern Chunk *chunk_create(TupleDesc desc);
extern void chunk_reset(Chunk *chunk);
extern void chunk_free(Chunk *chunk);
extern bool chunk_is_full(const Chunk *chunk);
extern int chunk_add_copy(Chunk *chunk, TupleTableSlot *slot);

/* A copy of a value for a column, which lasts while a row holds it. */
extern Datum chunk_keep(Chunk *chunk, int column, Datum value);

/* Frees such copies that no row holds, once they are many. Pointers to the others may change. */
extern void chunk_compact(Chunk *chunk);

extern void chunk_form(Chunk *chunk, TupleDesc first_columns);
extern void chunk_share(Chunk *to, const Chunk *from);
extern void chunk_copy_row(Chunk *to, int to_row, const Chunk *from, int from_row);

static inline Datum *
chunk_values(const Chunk *chunk, int row)
{
	return chunk->values + (Size) row * chunk->width;
}

static inline bool *
chunk_nulls(const Chunk *chunk, int row)
{
	return chunk->nulls + (Size) row * chunk->width;
}

static inline int64
chunk_row_number(const Chunk *chunk, int row)
{
	return DatumGetInt64(chunk_values(chunk, row)[chunk->width - 1]);
}

/* The place of the row with a number, which must be at some place or after it. */
static inline int
chunk_seek(const Chunk *chunk, int from, int64 number)
{
	while (chunk_row_number(chunk, from) != number)
		from++;
	Assert(from < chunk->nrows);
	return from;
}

static inline RowImage
chunk_image(const Chunk *chunk, int row)
{
	return (RowImage){chunk_values(chunk, row), chunk_nulls(chunk, row)};
}

/* The chunk's one virtual slot, turned to a row without copying it. Do not materialize it. */
static inline TupleTableSlot *
chunk_slot(const Chunk *chunk, int row)
{
	chunk->slot->tts_values = chunk_values(chunk, row);
	chunk->slot->tts_isnull = chunk_nulls(chunk, row);
	return chunk->slot;
}

#endif
