/*
 * Chunks and strings serialized as bytes. A chunk is a header, its tuples' headers, its values and
 * its nulls, and then what those point to. Each pointer is stored as an offset in the message.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"

#include "exec/message.h"
#include "pg/compat.h"

#define FIRST_CAPACITY ((Size) 64 * 1024)

typedef struct ChunkHeader
{
	int32 nrows;
	int32 formed_width;
	Size end; /* the position after the chunk */
} ChunkHeader;

/* Values that lie side by side in memory, as those of a row often do, and are copied as one. */
typedef struct Stretch
{
	const char *start;
	const char *end;
	Size offset; /* of the start, in the message */
} Stretch;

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

/* Copies the pending stretch of values. */
static inline void
flush_stretch(Message *message, Stretch *stretch)
{
	Size size = stretch->end - stretch->start;

	message->position = stretch->offset;
	if (stretch->start != NULL && size > 0)
		append(message, stretch->start, size, false);
	*stretch = (Stretch){.offset = message->position};
}

/* Appends a value that an expression has left expanded, or that is stored out of line. */
static Size
put_external(Message *message, Stretch *stretch, const char *value)
{
	struct varlena *flat = detoast_external_attr((struct varlena *) unconstify(char *, value));
	Size offset;

	flush_stretch(message, stretch);
	offset = append(message, flat, VARSIZE_ANY(flat), true);
	stretch->offset = message->position;
	pfree(flat);
	return offset;
}

/*
 * Returns the offset that a value will have. A stretch keeps its alignment, so its values keep
 * theirs.
 */
static inline Size
put_value(Message *message, Stretch *stretch, int16 length, Datum value)
{
	const char *bytes = DatumGetPointer(value);

	if (value - PointerGetDatum(message->bytes) < message->shared)
		return bytes - message->bytes;
	if (length == -1 && VARATT_IS_EXTERNAL(bytes))
		return put_external(message, stretch, bytes);
	if (value - PointerGetDatum(stretch->end) >= MAXIMUM_ALIGNOF)
	{
		flush_stretch(message, stretch);
		stretch->start = bytes;
		stretch->offset += (value - stretch->offset) % MAXIMUM_ALIGNOF;
	}
	stretch->end = bytes + att_addlength_pointer((Size) 0, length, bytes);
	return stretch->offset + (bytes - stretch->start);
}

/*
 * Appends what a chunk's values point to, and leaves their offsets in place of the pointers. A
 * value that lies in its row's tuple has been sent with that.
 */
static void
put_values(Message *message, const Chunk *chunk, Datum *values, const HeapTupleData *sent)
{
	int width = chunk->width;
	int16 lengths[MaxTupleAttributeNumber]; /* 0 for a type that is passed by value */
	Stretch stretch = {.offset = message->position};

	for (int i = 0; i < width; i++)
		lengths[i] =
			TupleDescAttr(chunk->desc, i)->attbyval ? 0 : TupleDescAttr(chunk->desc, i)->attlen;
	for (int row = 0; row < chunk->nrows; row++, values += width)
	{
		const bool *nulls = chunk_nulls(chunk, row);
		Datum tuple = sent ? PointerGetDatum(chunk->tuples[row].t_data) : 0;
		Size size = sent ? sent[row].t_len : 0;

		for (int i = 0; i < width; i++)
			if (lengths[i] != 0 && !nulls[i])
				values[i] = values[i] - tuple < size
				                ? PointerGetDatum(sent[row].t_data) + (values[i] - tuple)
				                : put_value(message, &stretch, lengths[i], values[i]);
	}
	flush_stretch(message, &stretch);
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
	for (Size row = 0; row < ntuples; row++)
	{
		tuples[row] = chunk->tuples[row];
		tuples[row].t_data =
			(HeapTupleHeader) append(message, tuples[row].t_data, tuples[row].t_len, true);
	}
	put_values(message, chunk, values, ntuples > 0 ? tuples : NULL);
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
