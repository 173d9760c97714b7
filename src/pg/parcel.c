/*
 * Chunks packed as bytes. Each has a section of values, nulls and formed tuples; what those point
 * to follows the section.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"

#include "pg/compat.h"
#include "pg/parcel.h"

/* No column of the earlier chunk is known to hold the same values. */
#define UNLIKE (-1)
#define UNTRIED (-2)

/* A chunk's rows. Its tuples, their values and then their nulls follow; pointers are offsets. */
typedef struct Section
{
	int32 nrows;
	int32 formed_width;
	Size next; /* the offset of the next chunk's section, or 0 */
} Section;

/* A chunk that is being packed. The buffer moves as it grows, so places in it are offsets. */
typedef struct Packing
{
	StringInfo parcel;
	int start; /* of the parcel */
	int section;
	const Chunk *chunk;
} Packing;

/* How many tuples a section has. */
static inline Size
tuple_count(const Section *section)
{
	return section->formed_width > 0 ? section->nrows : 0;
}

/* A section's tuples. */
static inline HeapTupleData *
section_tuples(const Section *section)
{
	return (HeapTupleData *) unconstify(Section *, section + 1);
}

/* A section's values. */
static inline Datum *
section_values(const Section *section)
{
	return (Datum *) (section_tuples(section) + tuple_count(section));
}

/* The section that is being filled, where it now is. */
static inline Section *
section_of(const Packing *packing)
{
	return (Section *) (packing->parcel->data + packing->section);
}

/* Makes room at the parcel's end, and returns its place in the buffer. */
static inline int
reserve(StringInfo parcel, Size size, bool aligned)
{
	int place = aligned ? (int) MAXALIGN(parcel->len) : parcel->len;

	if ((int64) size >= parcel->maxlen - place)
		enlargeStringInfo(parcel, (int) (size + MAXIMUM_ALIGNOF));
	parcel->len = place + (int) size;
	return place;
}

/* Appends some bytes, and returns their offset in the parcel. */
static inline Datum
pack_bytes(const Packing *packing, const void *bytes, Size size, bool aligned)
{
	int place = reserve(packing->parcel, size, aligned);

	memcpy(packing->parcel->data + place, bytes, size);
	return Int32GetDatum(place - packing->start);
}

/* Appends what a value points to. An expression may have left it expanded in memory. */
static inline Datum
pack_value(const Packing *packing, int16 length, Datum value)
{
	char *bytes = DatumGetPointer(value);
	Datum offset;

	if (length != -1 || !VARATT_IS_EXTERNAL(bytes))
		return pack_bytes(packing, bytes, att_addlength_pointer((Size) 0, length, bytes),
		                  length != -1 || !VARATT_IS_SHORT(bytes));
	bytes = (char *) detoast_external_attr((struct varlena *) bytes);
	offset = pack_bytes(packing, bytes, VARSIZE_ANY(bytes), true);
	pfree(bytes);
	return offset;
}

/* Does a column of a row point at this value? */
static inline bool
points_at(const Chunk *chunk, int row, int column, Datum value)
{
	return chunk_values(chunk, row)[column] == value && !chunk_nulls(chunk, row)[column];
}

/* The column of an earlier row that a value seems to come from. A rule may have changed this one.
 */
static int
find_like(const Chunk *earlier, int row, int column, Datum value)
{
	for (int i = 0; i < earlier->width; i++)
	{
		int tried = (column + i) % earlier->width;

		if (points_at(earlier, row, tried, value) && !TupleDescAttr(earlier->desc, tried)->attbyval)
			return tried;
	}
	return column < earlier->width && !TupleDescAttr(earlier->desc, column)->attbyval ? column
	                                                                                  : UNLIKE;
}

/* Packs one column. For each row, its place in the earlier chunk is given. */
static void
pack_column(const Packing *packing, int column, const Packing *earlier, const int *earlier_rows)
{
	const Chunk *chunk = packing->chunk;
	int16 length = TupleDescAttr(chunk->desc, column)->attlen;
	int like = earlier ? UNTRIED : UNLIKE;

	for (int row = 0; row < chunk->nrows; row++)
	{
		Datum value = chunk_values(chunk, row)[column];

		if (chunk_nulls(chunk, row)[column])
			continue;
		if (like == UNTRIED)
			like = find_like(earlier->chunk, earlier_rows[row], column, value);
		if (like != UNLIKE && points_at(earlier->chunk, earlier_rows[row], like, value))
			value = section_values(
				section_of(earlier))[(Size) earlier_rows[row] * earlier->chunk->width + like];
		else
			value = pack_value(packing, length, value);
		section_values(section_of(packing))[(Size) row * chunk->width + column] = value;
	}
}

/* Packs a chunk's formed tuples. */
static void
pack_tuples(const Packing *packing)
{
	for (Size row = 0; row < tuple_count(section_of(packing)); row++)
	{
		HeapTupleData tuple = packing->chunk->tuples[row];

		tuple.t_data = (HeapTupleHeader) pack_bytes(packing, tuple.t_data, tuple.t_len, true);
		section_tuples(section_of(packing))[row] = tuple;
	}
}

/* Packs a chunk, sharing the values that it shares with the one packed before it, if any. */
static void
pack_chunk(Packing *packing, const Packing *earlier)
{
	const Chunk *chunk = packing->chunk;
	Section section = {chunk->nrows, chunk->formed_width, 0};
	Size cells = (Size) chunk->nrows * chunk->width;
	int earlier_rows[CHUNK_ROWS];
	Datum *values;

	packing->section = reserve(packing->parcel,
	                           sizeof(Section) + tuple_count(&section) * sizeof(HeapTupleData) +
	                               cells * (sizeof(Datum) + sizeof(bool)),
	                           true);
	*section_of(packing) = section;
	values = memcpy(section_values(section_of(packing)), chunk->values, cells * sizeof(Datum));
	memcpy(values + cells, chunk->nulls, cells * sizeof(bool));
	for (int row = 0, found = 0; earlier != NULL && row < chunk->nrows; row++)
		earlier_rows[row] = found = chunk_seek(earlier->chunk, found, chunk_row_number(chunk, row));
	for (int column = 0; column < chunk->width; column++)
		if (!TupleDescAttr(chunk->desc, column)->attbyval)
			pack_column(packing, column, earlier, earlier_rows);
	pack_tuples(packing);
}

/* Packs some chunks at the parcel's end, which must be aligned. */
void
parcel_pack(StringInfo parcel, Chunk *const *chunks, int count)
{
	Packing packing = {parcel, parcel->len, 0, NULL};

	for (int i = 0; i < count; i++)
	{
		Packing earlier = packing;

		packing.chunk = chunks[i];
		pack_chunk(&packing, i > 0 ? &earlier : NULL);
		if (i > 0)
			section_of(&earlier)->next = packing.section - packing.start;
	}
}

/* Fills a chunk from a section. */
static void
unpack_chunk(const char *bytes, const Section *section, Chunk *chunk)
{
	int width = chunk->width;
	Size cells = (Size) section->nrows * width;
	const Datum *packed = section_values(section);
	Datum *values = chunk->values;
	Datum *bases;

	chunk_reset(chunk);
	bases = MemoryContextAlloc(chunk->memory, sizeof(Datum) * width);
	chunk->nrows = section->nrows;
	chunk->formed_width = section->formed_width;
	memcpy(chunk->nulls, packed + cells, cells * sizeof(bool));
	for (int i = 0; i < width; i++)
		bases[i] = TupleDescAttr(chunk->desc, i)->attbyval ? 0 : PointerGetDatum(bytes);
	for (Size cell = 0; cell < cells; cell += width)
		for (int i = 0; i < width; i++)
			values[cell + i] = bases[i] + packed[cell + i];
	if (chunk->formed_width > 0)
		chunk->tuples = MemoryContextAlloc(chunk->memory, sizeof(HeapTupleData) * chunk->nrows);
	for (Size row = 0; row < tuple_count(section); row++)
	{
		HeapTuple tuple = &chunk->tuples[row];

		*tuple = section_tuples(section)[row];
		tuple->t_data = (HeapTupleHeader) unconstify(char *, bytes + (Size) tuple->t_data);
	}
}

/* Unpacks as many chunks as were packed. */
int
parcel_unpack(const char *bytes, Chunk *const *chunks)
{
	const Section *section = (const Section *) bytes;
	int count = 0;

	for (;; section = (const Section *) (bytes + section->next))
	{
		unpack_chunk(bytes, section, chunks[count++]);
		if (section->next == 0)
			return count;
	}
}

/* Appends a string. */
void
parcel_put_string(StringInfo parcel, const char *value)
{
	appendStringInfoChar(parcel, (char) (value != NULL));
	if (value != NULL)
		appendBinaryStringInfo(parcel, value, (int) strlen(value) + 1);
}

/* The string at a cursor, which moves past it. It is not copied. */
char *
parcel_get_string(const char **cursor)
{
	char *value = unconstify(char *, *cursor + 1);

	if (!*(*cursor)++)
		return NULL;
	*cursor += strlen(value) + 1;
	return value;
}
