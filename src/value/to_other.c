/* Converting to strings, booleans, enums, and types that only their input function knows. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "value/converter.h"
#include "value/json_outline.h"

/* Refuses a string that would be cut. */
static const Refusal *
refuse_length(const Converter *converter, int length, const char *unit, int limit)
{
	return refusal("max_length", psprintf("%d %s, but %s holds at most %d", length, unit,
	                                      converter->holder, limit));
}

/* Converts to char(n), where spaces at the end mean nothing. */
static const Refusal *
convert_to_padded(Converter *converter, Span text, int limit, Datum *value)
{
	int length = bpchartruelen(unconstify(char *, text.data), text.length);
	int characters = span_characters((Span){text.data, length});
	BpChar *padded;

	if (characters > limit)
		return refuse_length(converter, characters, "characters", limit);
	padded = palloc(VARHDRSZ + length + limit - characters);
	SET_VARSIZE(padded, VARHDRSZ + length + limit - characters);
	memcpy(VARDATA(padded), text.data, length);
	memset(VARDATA(padded) + length, ' ', limit - characters);
	*value = PointerGetDatum(padded);
	return NULL;
}

/* Converts to the server's own string types. */
const Refusal *
convert_to_string(Converter *converter, Datum *value)
{
	Span text = reader_text(&converter->from, *value);
	int limit = converter->typmod - VARHDRSZ;

	if (converter->type == NAMEOID || converter->type == CHAROID)
	{
		limit = converter->type == NAMEOID ? NAMEDATALEN - 1 : 1;
		if (text.length > limit)
			return refuse_length(converter, text.length, "bytes", limit);
		return convert_by_input(converter, value);
	}
	if (converter->type == BPCHAROID && limit >= 0)
		return convert_to_padded(converter, text, limit, value);
	if (limit >= 0 && text.length > limit && span_characters(text) > limit)
		return refuse_length(converter, span_characters(text), "characters", limit);
	if (!converter->from.is_text)
		*value = PointerGetDatum(cstring_to_text_with_len(text.data, text.length));
	return NULL;
}

/* Writes a value with the format's decimal mark, and with dates that have only one reading. */
static const Refusal *
convert_to_spelling(Converter *converter, Datum *value)
{
	Reader *from = &converter->from;
	int style = DateStyle;
	text *spelt;
	char *point;

	DateStyle = USE_ISO_DATES;
	PG_TRY();
	{
		convert_to_string(converter, value);
	}
	PG_FINALLY();
	{
		DateStyle = style;
	}
	PG_END_TRY();
	spelt = (text *) DatumGetPointer(*value);
	point = memchr(VARDATA(spelt), '.', VARSIZE(spelt) - VARHDRSZ);
	if (point != NULL && (from->family == FAMILY_NUMERIC || from->family == FAMILY_FLOAT))
		*point = from->format->decimal_mark;
	return NULL;
}

/* For text that will be converted again; see the header. */
void
converter_spell_in_format(Converter *converter)
{
	if (!converter->from.is_text && converter->typmod < 0 &&
	    (converter->type == TEXTOID || converter->type == VARCHAROID ||
	     converter->type == BPCHAROID))
		converter->function = convert_to_spelling;
}

/* Converts to boolean. */
const Refusal *
convert_to_boolean(Converter *converter, Datum *value)
{
	bool result;

	if (!reader_boolean(&converter->from, *value, &result))
		return refuse_value(
			converter, *value, "type",
			"is neither true nor false; write true, yes, y, on or 1, or their opposites");
	*value = BoolGetDatum(result);
	return NULL;
}

/* Looks a label of an enum up. */
static bool
find_label(Converter *converter, Span text, Datum *value)
{
	char label[NAMEDATALEN] = "";

	if (text.length >= NAMEDATALEN)
		return false;
	memcpy(label, text.data, text.length);
	if (!SearchSysCacheExists2(ENUMTYPOIDNAME, ObjectIdGetDatum(converter->type),
	                           CStringGetDatum(label)))
		return false;
	*value = InputFunctionCall(&converter->input, label, converter->input_parameter, -1);
	return true;
}

/* Converts to an enum. */
const Refusal *
convert_to_enum(Converter *converter, Datum *value)
{
	Span text = reader_text(&converter->from, *value);

	if (find_label(converter, text, value) || find_label(converter, span_trim(text), value))
		return NULL;
	return refuse_value(converter, *value, "enum",
	                    psprintf("is not a value of %s; map it to one, or add it to the type",
	                             format_type_be(converter->type)));
}

/* Converts by the type's input function, which may throw. Spaces count in strings and bytes. */
const Refusal *
convert_by_input(Converter *converter, Datum *value)
{
	Span text = reader_text(&converter->from, *value);
	Oid type = converter->type;

	if (converter->blank_is_null && type != BYTEAOID && type != JSONOID && type != XMLOID)
		text = span_trim(text);
	*value = InputFunctionCall(&converter->input, pnstrdup(text.data, text.length),
	                           converter->input_parameter, converter->typmod);
	return NULL;
}

/*
 * Converts to bytea. ABBA could be two bytes, three or four, so only the server's own \x is read
 * without the option binary.
 */
const Refusal *
convert_to_bytes(Converter *converter, Datum *value)
{
	Span text = span_trim(reader_text(&converter->from, *value));
	BinaryForm form = converter->from.format->binary;
	bool is_prefixed = text.length >= 2 && pg_ascii_tolower(text.data[1]) == 'x';

	if (form == BINARY_ESCAPE || (is_prefixed && text.data[0] == '\\'))
		return convert_by_input(converter, value);
	if (form == BINARY_UNSET)
		return refuse_value(
			converter, *value, "type",
			"could be bytes in several spellings; set binary on the source, to hex, "
			"base64 or, for text as it stands, escape");
	if (form == BINARY_HEX && is_prefixed && text.data[0] == '0')
		text = (Span){text.data + 2, text.length - 2};
	*value = DirectFunctionCall2(binary_decode,
	                             PointerGetDatum(cstring_to_text_with_len(text.data, text.length)),
	                             CStringGetTextDatum(form == BINARY_HEX ? "hex" : "base64"));
	return NULL;
}

/* Converts to json or jsonb. */
const Refusal *
convert_to_json(Converter *converter, Datum *value)
{
	JsonOutline outline = json_outline(reader_text(&converter->from, *value));
	Datum parsed = *value;

	if (outline.depth > JSON_MAX_DEPTH)
		return refuse_value(converter, *value, "type",
		                    psprintf("is nested %d levels deep, and the limit is %d", outline.depth,
		                             JSON_MAX_DEPTH));
	convert_by_input(converter, &parsed);
	if (converter->type == JSONBOID && json_lost_members(DatumGetJsonbP(parsed), outline))
		return refuse_value(
			converter, *value, "type",
			"has a key twice in one object, and jsonb would keep only the last; remove one");
	*value = parsed;
	return NULL;
}
