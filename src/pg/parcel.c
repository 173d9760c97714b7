/*
 * Chunks packed as bytes: a header, all the values, all the nulls, then what the values point to.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "pg/compat.h"
#include "pg/parcel.h"

typedef struct Header
{
	int32 before;
	int32 after;
} Header;

/* Where a parcel's parts start. The buffer moves as it grows, so these are offsets. */
typedef struct Layout
{
	int start;
	Size values;
	Size nulls;
	Size end;
} Layout;

/* The layout of a parcel that starts at an offset. */
static Layout
layout_of(int start, Header header, int width)
{
	Size cells = (Size) (header.before + header.after) * width;
	Size nulls = sizeof(Header) + cells * sizeof(Datum);

	return (Layout){start, sizeof(Header), nulls, MAXALIGN(nulls + cells)};
}

/* Appends the bytes that a value points to, and returns their offset in the parcel. */
static inline Datum
pack_value(StringInfo parcel, int start, int16 length, Datum value)
{
	const char *bytes = DatumGetPointer(value);
	int size = (int) att_addlength_pointer((Size) 0, length, bytes);
	int offset = length == -1 && VARATT_IS_SHORT(bytes) ? parcel->len : (int) MAXALIGN(parcel->len);

	if (size >= parcel->maxlen - offset)
		enlargeStringInfo(parcel, size + MAXIMUM_ALIGNOF);
	memcpy(parcel->data + offset, bytes, size);
	parcel->len = offset + size;
	return Int32GetDatum(offset - start);
}

/* The packed values of a row. */
static inline Datum *
packed_row(StringInfo parcel, Layout layout, int width, int row)
{
	return (Datum *) (parcel->data + layout.start + layout.values) + (Size) row * width;
}

/* Packs a row at a place. Given its earlier form and that one's place, shares what they share. */
static void
pack_row(StringInfo parcel, Layout layout, const Chunk *chunk, int row, int place,
         const Chunk *earlier, int earlier_row)
{
	const Datum *values = chunk_values(chunk, row);
	const bool *nulls = chunk_nulls(chunk, row);
	int width = chunk->width;

	for (int i = 0; i < width; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(chunk->desc, i);
		Datum packed;

		if (nulls[i] || attr->attbyval)
			packed = nulls[i] ? 0 : values[i];
		else if (earlier != NULL && !chunk_nulls(earlier, earlier_row)[i] &&
		         chunk_values(earlier, earlier_row)[i] == values[i])
			packed = packed_row(parcel, layout, width, earlier_row)[i];
		else
			packed = pack_value(parcel, layout.start, attr->attlen, values[i]);
		packed_row(parcel, layout, width, place)[i] = packed;
	}
	memcpy(parcel->data + layout.start + layout.nulls + (Size) place * width, nulls, width);
}

/* Packs one chunk or two, at the parcel's end, which must be aligned. */
void
parcel_pack(StringInfo parcel, const Chunk *before, const Chunk *after)
{
	Header header = {before->nrows, after ? after->nrows : 0};
	Layout layout = layout_of(parcel->len, header, before->width);
	int earlier = 0;

	enlargeStringInfo(parcel, (int) layout.end);
	memcpy(parcel->data + parcel->len, &header, sizeof(header));
	parcel->len += (int) layout.end;
	for (int row = 0; row < header.before; row++)
		pack_row(parcel, layout, before, row, row, NULL, 0);
	for (int row = 0; row < header.after; row++)
	{
		while (chunk_row_number(before, earlier) != chunk_row_number(after, row))
			earlier++;
		pack_row(parcel, layout, after, row, header.before + row, before, earlier);
	}
}

/* Fills a chunk with the rows from a place on. */
static void
unpack_rows(const char *bytes, Layout layout, Chunk *chunk, int first, int count)
{
	int width = chunk->width;
	const Datum *packed = (const Datum *) (bytes + layout.values) + (Size) first * width;
	Datum bases[MaxTupleAttributeNumber];

	chunk_reset(chunk);
	chunk->nrows = count;
	memcpy(chunk->nulls, bytes + layout.nulls + (Size) first * width, (Size) count * width);
	for (int i = 0; i < width; i++)
		bases[i] = TupleDescAttr(chunk->desc, i)->attbyval ? 0 : PointerGetDatum(bytes);
	for (Size cell = 0; cell < (Size) count * width; cell += width)
		for (int i = 0; i < width; i++)
			chunk->values[cell + i] = bases[i] + packed[cell + i];
}

/* Unpacks one chunk or two. */
void
parcel_unpack(const char *bytes, Chunk *before, Chunk *after)
{
	Header header = *(const Header *) bytes;
	Layout layout = layout_of(0, header, before->width);

	unpack_rows(bytes, layout, before, 0, header.before);
	if (after != NULL)
		unpack_rows(bytes, layout, after, header.before, header.after);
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
