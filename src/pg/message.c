/*
 * Chunks and strings serialized as bytes. A chunk is a header, its tuples' headers, its values and
 * its nulls, and then what those point to. Each pointer is stored as an offset in the message.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"

#include "pg/compat.h"
#include "pg/message.h"

#define FIRST_CAPACITY ((Size) 64 * 1024)

typedef struct ChunkHeader
{
	int32 nrows;
	int32 formed_width;
	Size end; /* the position after the chunk */
} ChunkHeader;

/* Returns room for some bytes, or NULL if the message is full. */
static inline char *
reserve(Message *message, Size size, bool aligned)
{
	Size start = aligned ? MAXALIGN(message->position) : message->position;

	if (unlikely(start + size > message->capacity))
	{
		message->overflowed = true;
		return NULL;
	}
	message->position = start + size;
	return message->bytes + start;
}

/* Appends some bytes, and returns their offset. */
static inline Size
append(Message *message, const void *bytes, Size size, bool aligned)
{
	char *room = reserve(message, size, aligned);

	if (room == NULL)
		return 0;
	memcpy(room, bytes, size);
	return room - message->bytes;
}

void
message_put(Message *message, const void *bytes, Size size)
{
	append(message, bytes, size, false);
}

void
message_get(Message *message, void *bytes, Size size)
{
	Assert(message->position + size <= message->capacity);
	memcpy(bytes, message->bytes + message->position, size);
	message->position += size;
}

void
message_put_string(Message *message, const char *string)
{
	message_put(message, &(bool){string != NULL}, sizeof(bool));
	if (string != NULL)
		message_put(message, string, strlen(string) + 1);
}

char *
message_get_string(Message *message)
{
	bool is_given;
	char *string;

	message_get(message, &is_given, sizeof(bool));
	if (!is_given)
		return NULL;
	string = message->bytes + message->position;
	message->position += strlen(string) + 1;
	return string;
}

/* Returns the offset of what a value points to. An expression may have left it expanded. */
static inline Size
put_value(Message *message, int16 length, Datum value)
{
	char *bytes = DatumGetPointer(value);
	Size offset = value - PointerGetDatum(message->bytes);

	if (offset < message->shared)
		return offset;
	if (length != -1 || !VARATT_IS_EXTERNAL(bytes))
		return append(message, bytes, att_addlength_pointer((Size) 0, length, bytes),
		              length != -1 || !VARATT_IS_SHORT(bytes));
	bytes = (char *) detoast_external_attr((struct varlena *) bytes);
	offset = append(message, bytes, VARSIZE_ANY(bytes), true);
	pfree(bytes);
	return offset;
}

/* Appends the values of one column, and leaves their offsets in place of the pointers. */
static void
put_column(Message *message, const Chunk *chunk, int column, Datum *values)
{
	int16 length = TupleDescAttr(chunk->desc, column)->attlen;
	Size cells = (Size) chunk->nrows * chunk->width;

	for (Size cell = column; cell < cells; cell += chunk->width)
		if (!chunk->nulls[cell])
			values[cell] = put_value(message, length, values[cell]);
}

void
message_put_chunk(Message *message, const Chunk *chunk)
{
	Size ntuples = chunk->formed_width > 0 ? chunk->nrows : 0;
	Size cells = (Size) chunk->nrows * chunk->width;
	ChunkHeader *header =
		(ChunkHeader *) reserve(message,
	                            sizeof(ChunkHeader) + ntuples * sizeof(HeapTupleData) +
	                                cells * (sizeof(Datum) + sizeof(bool)),
	                            true);
	HeapTupleData *tuples;
	Datum *values;

	if (header == NULL)
		return;
	tuples = (HeapTupleData *) (header + 1);
	values = memcpy(tuples + ntuples, chunk->values, cells * sizeof(Datum));
	memcpy(values + cells, chunk->nulls, cells * sizeof(bool));
	for (int column = 0; column < chunk->width; column++)
		if (!TupleDescAttr(chunk->desc, column)->attbyval)
			put_column(message, chunk, column, values);
	for (Size row = 0; row < ntuples; row++)
	{
		tuples[row] = chunk->tuples[row];
		tuples[row].t_data =
			(HeapTupleHeader) append(message, tuples[row].t_data, tuples[row].t_len, true);
	}
	*header = (ChunkHeader){chunk->nrows, chunk->formed_width, message->position};
}

void
message_get_chunk(Message *message, Chunk *chunk)
{
	const ChunkHeader *header = (ChunkHeader *) (message->bytes + MAXALIGN(message->position));
	const HeapTupleData *tuples = (const HeapTupleData *) (header + 1);
	Size ntuples = header->formed_width > 0 ? header->nrows : 0;
	const Datum *stored = (const Datum *) (tuples + ntuples);
	int width = chunk->width;
	Size cells = (Size) header->nrows * width;
	Datum *values = chunk->values;
	Datum *bases;

	Assert(header->nrows <= CHUNK_ROWS && header->end <= message->capacity);
	chunk_reset(chunk);
	chunk->nrows = header->nrows;
	chunk->formed_width = header->formed_width;
	memcpy(chunk->nulls, stored + cells, cells * sizeof(bool));
	bases = MemoryContextAlloc(chunk->memory, sizeof(Datum) * width);
	for (int i = 0; i < width; i++)
		bases[i] = TupleDescAttr(chunk->desc, i)->attbyval ? 0 : PointerGetDatum(message->bytes);
	for (Size cell = 0; cell < cells; cell += width)
		for (int i = 0; i < width; i++)
			values[cell + i] = bases[i] + stored[cell + i];
	if (ntuples > 0)
		chunk->tuples = MemoryContextAlloc(chunk->memory, sizeof(HeapTupleData) * ntuples);
	for (Size row = 0; row < ntuples; row++)
	{
		chunk->tuples[row] = tuples[row];
		chunk->tuples[row].t_data = (HeapTupleHeader) (message->bytes + (Size) tuples[row].t_data);
	}
	message->position = header->end;
}

void
message_write(Message *message, MessageWriter writer, const void *arg)
{
	if (message->bytes == NULL)
		*message = (Message){.bytes = palloc(FIRST_CAPACITY), .capacity = FIRST_CAPACITY};
	for (;;)
	{
		*message = (Message){.bytes = message->bytes, .capacity = message->capacity};
		writer(message, arg);
		if (!message->overflowed)
			return;
		message->capacity *= 2;
		message->bytes = repalloc_huge(message->bytes, message->capacity);
	}
}
