/* Reading values of any type. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "value/number_problem.h"
#include "value/reader.h"

/* The family of a type, or of a domain's base type. */
Family
type_family(Oid type)
{
	Oid base = getBaseType(type);
	char category;
	bool preferred;

	switch (base)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return FAMILY_INTEGER;
		case NUMERICOID:
			return FAMILY_NUMERIC;
		case FLOAT4OID:
		case FLOAT8OID:
			return FAMILY_FLOAT;
		case MONEYOID:
			return FAMILY_MONEY;
		case DATEOID:
		case TIMEOID:
		case TIMETZOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return FAMILY_DATETIME;
		case BOOLOID:
			return FAMILY_BOOLEAN;
		case JSONOID:
		case JSONBOID:
			return FAMILY_JSON;
		case CHAROID:
		case UNKNOWNOID:
			return FAMILY_STRING;
		default:
			break;
	}
	get_type_category_preferred(base, &category, &preferred);
	if (category == TYPCATEGORY_STRING)
		return FAMILY_STRING;
	if (type_is_enum(base))
		return FAMILY_ENUM;
	return get_array_type(get_element_type(base)) == base ? FAMILY_ARRAY : FAMILY_OTHER;
}

/* Sets up a reader, in the current memory context. */
void
reader_init(Reader *reader, Oid type, const ValueFormat *format)
{
	Oid output;
	bool is_varlena;

	reader->type = getBaseType(type);
	reader->family = type_family(type);
	reader->is_text =
		reader->type == TEXTOID || reader->type == VARCHAROID || reader->type == JSONOID;
	reader->format = format;
	getTypeOutputInfo(reader->type, &output, &is_varlena);
	fmgr_info(output, &reader->output);
}

/* The text of a value that is not stored as text. A float keeps all its digits, whatever is set. */
Span
reader_spell(Reader *reader, Datum value)
{
	Span text;

	switch (reader->type)
	{
		case BPCHAROID:
			text = span_of_datum(value);
			return (Span){text.data, bpchartruelen(unconstify(char *, text.data), text.length)};
		case BOOLOID:
			return span_of(DatumGetBool(value) ? "true" : "false");
		case FLOAT4OID:
			return span_of(float_to_shortest_decimal(DatumGetFloat4(value)));
		case FLOAT8OID:
			return span_of(double_to_shortest_decimal(DatumGetFloat8(value)));
		default:
			return span_of(OutputFunctionCall(&reader->output, value));
	}
}

/* The number in a value that is no string, and so owes nothing to the source's format. */
bool
reader_typed_number(Reader *reader, Datum value, Decimal *number)
{
	switch (reader->type)
	{
		case INT2OID:
			decimal_from_int(DatumGetInt16(value), number);
			return true;
		case INT4OID:
			decimal_from_int(DatumGetInt32(value), number);
			return true;
		case INT8OID:
			decimal_from_int(DatumGetInt64(value), number);
			return true;
		case NUMERICOID:
			return decimal_from_numeric(value, number);
		case MONEYOID:
			return decimal_from_numeric(DirectFunctionCall1(cash_numeric, value), number);
		default:
			return decimal_scan(reader_text(reader, value), NULL, number);
	}
}

/* Why reader_number failed, to follow the quoted text. */
const char *
reader_number_problem(Reader *reader, Datum value)
{
	if (reader->family != FAMILY_STRING)
		return "is not a number";
	return number_problem(reader_text(reader, value), reader->format);
}

/* Reads the server's words in full, and what spreadsheets in other languages save. */
bool
reader_boolean(Reader *reader, Datum value, bool *result)
{
	static const char *const words[][2] = {
		{"false", "true"},       {"f", "t"},         {"0", "1"},
		{"no", "yes"},           {"n", "y"},         {"off", "on"},
		{"falsch", "wahr"},      {"faux", "vrai"},   {"falso", "verdadero"},
		{"falso", "vero"},       {"onwaar", "waar"}, {"nein", "ja"},
		{"falso", "verdadeiro"}, {"nee", "ja"},      {"non", "oui"}};
	Span text = span_trim(reader_text(reader, value));
	char first = (char) (text.length > 0 ? text.data[0] | ('a' - 'A') : '\0');

	for (size_t i = 0; i < lengthof(words); i++)
	{
		*result = *words[i][true] == first && span_is_word(text, words[i][true]);
		if (*result || (*words[i][false] == first && span_is_word(text, words[i][false])))
			return true;
	}
	return false;
}
