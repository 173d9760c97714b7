/* Rows as the journal hashes and stores them. */
#include "postgres.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "access/htup_details.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "ledger/row_codec.h"
#include "pg/args.h"
#include "pg/digest.h"
#include "pg/relation.h"

#define MAX_VARINT_BYTES 10

typedef enum Form
{
	FORM_WORD, /* passed by value */
	FORM_FIXED,
	FORM_VARLENA,
	FORM_TEXT
} Form;

typedef struct CodecColumn
{
	int position;
	Form form;
	int16 length;
	uint64 mask; /* of the bits of a word that hold the value */
	uint64 last; /* the word in the row before */
	Oid input_parameter;
	FmgrInfo *input;
	FmgrInfo *output;
} CodecColumn;

struct RowCodec
{
	char *spelt; /* room for a row that is being hashed */
	int ncolumns;
	CodecColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static const Oid plain_types[] = {BOOLOID,   INT2OID,     INT4OID,      INT8OID,        FLOAT4OID,
                                  FLOAT8OID, MONEYOID,    NUMERICOID,   DATEOID,        TIMEOID,
                                  TIMETZOID, INTERVALOID, TIMESTAMPOID, TIMESTAMPTZOID, UUIDOID,
                                  TEXTOID,   VARCHAROID,  BPCHAROID,    BYTEAOID,       JSONOID};

static FmgrInfo *
function_of(Oid function)
{
	FmgrInfo *info = palloc(sizeof(FmgrInfo));

	fmgr_info(function, info);
	return info;
}

static CodecColumn
column_create(int position, Oid type)
{
	CodecColumn column = {.position = position, .form = FORM_TEXT};
	Oid function;
	bool by_value;

	get_typlenbyval(type, &column.length, &by_value);
	for (size_t i = 0; i < lengthof(plain_types); i++)
		if (plain_types[i] == type)
			column.form = by_value ? FORM_WORD : column.length > 0 ? FORM_FIXED : FORM_VARLENA;
	if (column.form == FORM_WORD)
		column.mask = PG_UINT64_MAX >> (64 - BITS_PER_BYTE * column.length);
	if (column.form != FORM_TEXT)
		return column;
	getTypeInputInfo(type, &function, &column.input_parameter);
	column.input = function_of(function);
	getTypeOutputInfo(type, &function, &by_value);
	column.output = function_of(function);
	return column;
}

RowCodec *
codec_create(TupleDesc desc, const List *columns)
{
	RowCodec *codec = palloc(sizeof(RowCodec) + sizeof(CodecColumn) * list_length(columns));

	codec->ncolumns = list_length(columns);
	codec->spelt = palloc((Size) VARATT_SHORT_MAX * codec->ncolumns);
	for (int i = 0; i < codec->ncolumns; i++)
	{
		int position = list_nth_int(columns, i);

		codec->columns[i] =
			column_create(position, getBaseType(TupleDescAttr(desc, position)->atttypid));
	}
	return codec;
}

/* The bytes of a value that is not a word. */
static inline const char *
value_bytes(const CodecColumn *column, Datum value, size_t *length)
{
	const char *bytes = DatumGetPointer(value);

	if (likely(column->form == FORM_VARLENA))
	{
		if (unlikely(VARATT_IS_EXTERNAL(bytes) || VARATT_IS_COMPRESSED(bytes)))
			bytes = (const char *) PG_DETOAST_DATUM_PACKED(value);
		*length = VARSIZE_ANY_EXHDR(bytes);
		return VARDATA_ANY(bytes);
	}
	if (column->form == FORM_TEXT)
		bytes = output_alike_everywhere(column->output, value);
	*length = column->form == FORM_TEXT ? strlen(bytes) : (size_t) column->length;
	return bytes;
}

/* Spells a value as a short varlena or, if it is too long for that, as a zero and its hash. */
static char *
spell_bytes(const CodecColumn *column, Datum value, char *out)
{
	size_t length;
	const char *bytes = value_bytes(column, value, &length);
	uint64 hash;

	if (length + VARHDRSZ_SHORT <= VARATT_SHORT_MAX)
	{
		SET_VARSIZE_SHORT(out, length + VARHDRSZ_SHORT);
		memcpy(out + VARHDRSZ_SHORT, bytes, length);
		return out + VARHDRSZ_SHORT + length;
	}
	hash = XXH3_64bits(bytes, length);
	*out = 0;
	memcpy(out + 1, &hash, sizeof(hash));
	return out + 1 + sizeof(hash);
}

/*
 * The row is spelt out and hashed once. In a tuple, short varlenas are spelt already and lie side
 * by side, so a stretch of them is copied as one.
 */
int64
codec_hash(RowCodec *codec, const Datum *values, const bool *nulls)
{
	char *out = codec->spelt;
	const char *start = codec->spelt;
	const char *end = start;
	uint64 null_columns = 0;

	for (int i = 0; i < codec->ncolumns; i++)
	{
		const CodecColumn *column = &codec->columns[i];
		Datum value = values[column->position];
		const char *bytes = DatumGetPointer(value);
		bool is_spelt;

		if (nulls[column->position])
		{
			null_columns = (null_columns + i + 1) * UINT64CONST(0x9E3779B97F4A7C15);
			continue;
		}
		is_spelt = column->form == FORM_VARLENA && VARATT_IS_1B(bytes) && !VARATT_IS_1B_E(bytes);
		if (is_spelt && bytes == end)
		{
			end += VARSIZE_1B(bytes);
			continue;
		}
		if (end > start)
			memcpy(out, start, end - start);
		out += end - start;
		start = end;
		if (is_spelt)
		{
			start = bytes;
			end = bytes + VARSIZE_1B(bytes);
		}
		else if (column->form == FORM_WORD)
		{
			value &= column->mask;
			memcpy(out, &value, sizeof(value));
			out += sizeof(value);
		}
		else
			out = spell_bytes(column, value, out);
	}
	memcpy(out, start, end - start);
	return (int64) (XXH3_64bits(codec->spelt, (out - codec->spelt) + (end - start)) ^ null_columns);
}

void
codec_restart(RowCodec *codec)
{
	for (int i = 0; i < codec->ncolumns; i++)
		codec->columns[i].last = 0;
}

/* Seven bits to a byte, the lowest first. The top bit says that more follow. */
static inline void
put_varint(StringInfo out, uint64 number)
{
	for (; number >= 0x80; number >>= 7)
		out->data[out->len++] = (char) (number | 0x80);
	out->data[out->len++] = (char) number;
}

static uint64
get_varint(StringInfo in)
{
	uint64 number = 0;
	int byte = 0x80;

	for (int shift = 0; byte >= 0x80 && shift < 64; shift += 7)
	{
		byte = pq_getmsgbyte(in);
		number |= (uint64) (byte & 0x7F) << shift;
	}
	return number;
}

/*
 * Each value starts with 0 for a null, or else one more than its length. A word has no bytes, but
 * its difference from the last, with the sign in the lowest bit.
 */
void
codec_encode(RowCodec *codec, const Datum *values, const bool *nulls, StringInfo out)
{
	for (int i = 0; i < codec->ncolumns; i++)
	{
		CodecColumn *column = &codec->columns[i];
		Datum value = values[column->position];
		const char *bytes;
		size_t length;
		uint64 step;

		if (unlikely(out->maxlen - out->len <= MAX_VARINT_BYTES + 1))
			enlargeStringInfo(out, MAX_VARINT_BYTES + 1);
		if (nulls[column->position])
			put_varint(out, 0);
		else if (column->form == FORM_WORD)
		{
			step = value - column->last;
			column->last = value;
			put_varint(out, 1);
			put_varint(out, (step << 1) ^ (0 - (step >> 63)));
		}
		else
		{
			bytes = value_bytes(column, value, &length);
			put_varint(out, length + 1);
			appendBinaryStringInfoNT(out, bytes, (int) length);
		}
	}
}

static Datum
decode_value(CodecColumn *column, StringInfo in, int length)
{
	const char *bytes = pq_getmsgbytes(in, length);
	uint64 step;
	char *copy;

	if (column->form == FORM_WORD)
	{
		step = get_varint(in);
		column->last += (step >> 1) ^ (0 - (step & 1));
		return (Datum) column->last;
	}
	if (column->form == FORM_TEXT)
		return InputFunctionCall(column->input, pnstrdup(bytes, length), column->input_parameter,
		                         -1);
	copy = palloc(VARHDRSZ + length);
	memcpy(column->form == FORM_VARLENA ? VARDATA(copy) : copy, bytes, length);
	if (column->form == FORM_VARLENA)
		SET_VARSIZE(copy, VARHDRSZ + length);
	return PointerGetDatum(copy);
}

void
codec_decode(RowCodec *codec, StringInfo in, Datum *values, bool *nulls)
{
	for (int i = 0; i < codec->ncolumns; i++)
	{
		CodecColumn *column = &codec->columns[i];
		int start = (int) get_varint(in);

		nulls[column->position] = start == 0;
		if (start > 0)
			values[column->position] = decode_value(column, in, start - 1);
	}
}

char *
codec_platform(void)
{
	const uint16 one = 1;

	return psprintf("%s, %d-bit %s-endian", GetDatabaseEncodingName(), SIZEOF_DATUM * BITS_PER_BYTE,
	                *(const char *) &one ? "little" : "big");
}

static void *
codec_of_all(TupleDesc desc)
{
	return codec_create(desc, desc_all(desc));
}

/* winnow._row_hash(record) */
SQL_FUNCTION(winnow_row_hash)
{
	const CallRecord *record = call_record(fcinfo, 0, codec_of_all);

	PG_RETURN_INT64(codec_hash(record->prepared, record->values, record->nulls));
}
