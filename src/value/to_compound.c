/*
 * Converting to arrays, ranges and rows. Their own input functions would round and guess within
 * the parts, so the text is only split, and each part is converted as a value of its own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/relation.h"
#include "pg/text.h"
#include "value/converter.h"
#include "value/json_outline.h"

/* Says which part of a value a refusal is about. */
static const Refusal *
refuse_part(const Refusal *inner, const char *part)
{
	return refusal(inner->kind, psprintf("%s: %s", part, inner->reason));
}

/* The elements of a JSON array, as a text[]. Strings keep their quotes if they are to stay JSON. */
static ArrayType *
split_json_array(const char *text, bool stays_json)
{
	Jsonb *json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
	ArrayBuildState *elements = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	if (json_lost_members(json, json_outline(span_of(text))))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_JSON_OBJECT_KEY_VALUE),
		        errmsg("it has a key twice in one object"));
	for (uint32 i = 0; i < JB_ROOT_COUNT(json); i++)
	{
		JsonbValue *element = getIthJsonbValueFromContainer(&json->root, i);
		Jsonb *alone = JsonbValueToJsonb(element);
		char *string = element->type == jbvString && !stays_json
		                   ? pnstrdup(element->val.string.val, element->val.string.len)
		                   : JsonbToCString(NULL, &alone->root, 0);

		accumArrayResult(elements, CStringGetTextDatum(string), element->type == jbvNull, TEXTOID,
		                 CurrentMemoryContext);
	}
	return DatumGetArrayTypeP(makeArrayResult(elements, CurrentMemoryContext));
}

/* A value as an array: itself, or its text split, be it in the server's spelling or JSON's. */
static ArrayType *
read_array(Converter *converter, Datum value)
{
	Span text;
	char *string;

	if (converter->from.family == FAMILY_ARRAY)
		return DatumGetArrayTypeP(value);
	text = span_trim(reader_text(&converter->from, value));
	string = pnstrdup(text.data, text.length);
	if (string[0] == '[' && string[text.length - 1] == ']')
		return split_json_array(string, type_family(converter->input_parameter) == FAMILY_JSON);
	return DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, string, TEXTOID, -1));
}

/* Converts to an array, element by element. */
static const Refusal *
convert_to_array(Converter *converter, Datum *value)
{
	ArrayType *array = read_array(converter, *value);
	const TypeCacheEntry *from = lookup_type_cache(ARR_ELEMTYPE(array), 0);
	const TypeCacheEntry *to = lookup_type_cache(converter->input_parameter, 0);
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(array, from->type_id, from->typlen, from->typbyval, from->typalign, &elements,
	                  &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		const Refusal *inner =
			converter->for_parts->convert(linitial(converter->parts), &elements[i], &nulls[i]);

		if (inner != NULL)
			return refuse_part(inner, psprintf("element %d", i + 1));
		CHECK_FOR_INTERRUPTS();
	}
	*value = PointerGetDatum(construct_md_array(elements, nulls, ARR_NDIM(array), ARR_DIMS(array),
	                                            ARR_LBOUND(array), to->type_id, to->typlen,
	                                            to->typbyval, to->typalign));
	return NULL;
}

/* Reads a part of a range or row, quoted as the server does it, and stops at what ends it. */
static NullableDatum
take_part(const char **at, const char *enders)
{
	StringInfo part = makeStringInfo();
	const char *start = *at;
	const char *c = start;

	for (bool quoted = false; *c != '\0' && (quoted || strchr(enders, *c) == NULL); c++)
	{
		if ((*c == '\\' && c[1] != '\0') || (quoted && c[0] == '"' && c[1] == '"'))
			appendStringInfoChar(part, *++c);
		else if (*c == '"')
			quoted = !quoted;
		else
			appendStringInfoChar(part, *c);
	}
	*at = c;
	return (NullableDatum){CStringGetTextDatum(part->data), c == start};
}

/* Refuses a text that cannot be split. */
static const Refusal *
refuse_shape(Converter *converter, Datum value)
{
	return refuse_value(converter, value, "type",
	                    psprintf("is not a valid %s", format_type_be(converter->type)));
}

/* A value's text, without the spaces round it. */
static const char *
trimmed_string(Converter *converter, Datum value)
{
	Span text = span_trim(reader_text(&converter->from, value));

	return pnstrdup(text.data, text.length);
}

/* Reads a range of a value's text, like [1,5), and appends it with its bounds converted. */
static const Refusal *
respell_range(Converter *converter, Datum value, const char **at, StringInfo out)
{
	Converter *bounds = linitial(converter->parts);

	for (int i = 0; i < 2; i++)
	{
		NullableDatum bound;
		const Refusal *inner;

		if (**at == '\0')
			return refuse_shape(converter, value);
		appendStringInfoChar(out, *(*at)++);
		bound = take_part(at, ",)]");
		if (!bound.isnull &&
		    (inner = converter->for_parts->convert(bounds, &bound.value, &bound.isnull)) != NULL)
			return refuse_part(inner, i == 0 ? "lower bound" : "upper bound");
		if (bound.isnull)
			continue;
		for (const char *c = datum_to_text(bound.value, bounds->type); *c != '\0'; c++)
			appendStringInfo(out, IS_HIGHBIT_SET(*c) ? "%c" : "\\%c", *c);
	}
	if (**at != '\0')
		appendStringInfoChar(out, *(*at)++);
	return NULL;
}

/* Converts to a range or multirange. Its input function checks the text round the bounds. */
static const Refusal *
convert_to_range(Converter *converter, Datum *value)
{
	const char *at = trimmed_string(converter, *value);
	StringInfo out = makeStringInfo();

	while (*at != '\0')
	{
		const Refusal *inner = NULL;

		if (*at == '[' || *at == '(')
			inner = respell_range(converter, *value, &at, out);
		else
			appendStringInfoChar(out, *at++);
		if (inner != NULL)
			return inner;
	}
	*value = InputFunctionCall(&converter->input, out->data, converter->input_parameter, -1);
	return NULL;
}

/* Converts to a composite type, field by field. */
static const Refusal *
convert_to_row(Converter *converter, Datum *value)
{
	const char *at = trimmed_string(converter, *value);
	TupleDesc desc = lookup_rowtype_tupdesc_copy(converter->type, -1);
	Datum *values = palloc0(sizeof(Datum) * desc->natts);
	bool *nulls = palloc(sizeof(bool) * desc->natts);
	char opener = '(';

	for (int i = 0; i < desc->natts; i++)
	{
		Converter *field = list_nth(converter->parts, i);
		NullableDatum part;
		const Refusal *inner;

		nulls[i] = true;
		if (field == NULL)
			continue;
		if (*at++ != opener)
			return refuse_shape(converter, *value);
		opener = ',';
		part = take_part(&at, ",)");
		if ((inner = converter->for_parts->convert(field, &part.value, &part.isnull)) != NULL)
			return refuse_part(inner, desc_name(desc, i));
		values[i] = part.value;
		nulls[i] = part.isnull;
	}
	if (strcmp(at, ")") != 0)
		return refuse_shape(converter, *value);
	*value = HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
	return NULL;
}

/*
 * Adds the converter of a part. The source's marks are for plain numbers: here a comma parts them.
 */
static void
add_part(Converter *converter, Oid from, Oid to, int32 typmod)
{
	ValueFormat *format = palloc(sizeof(ValueFormat));

	*format = *converter->from.format;
	format->decimal_mark = '.';
	format->group_mark = NULL;
	format->has_marks = true;
	format->doubts_points = false;
	check_stack_depth();
	converter->parts =
		lappend(converter->parts,
	            converter->for_parts->create(from, to, typmod, format, converter->holder));
}

/* Sets up the conversion of a composite type's fields. */
static void
prepare_row(Converter *converter)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(converter->type, -1);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);

		if (field->attisdropped)
			converter->parts = lappend(converter->parts, NULL);
		else
			add_part(converter, TEXTOID, field->atttypid, field->atttypmod);
	}
	converter->function = convert_to_row;
}

/* Arrays of boxes, and of some extensions' types, are not parted by commas as text[] is. */
static char
array_delimiter(Oid array)
{
	int16 length;
	bool by_value;
	char align;
	char delimiter;
	Oid parameter;
	Oid function;

	get_type_io_data(get_element_type(array), IOFunc_input, &length, &by_value, &align, &delimiter,
	                 &parameter, &function);
	return delimiter;
}

/* Sets up a converter to an array, range or row type. */
bool
compound_prepare(Converter *converter, const PartFunctions *for_parts)
{
	Oid type = converter->type;
	Oid range = type_is_multirange(type) ? get_multirange_range(type) : type;
	bool from_array = converter->from.family == FAMILY_ARRAY;

	converter->for_parts = for_parts;
	if (type_family(type) == FAMILY_ARRAY && array_delimiter(type) == ',')
	{
		add_part(converter, from_array ? get_element_type(converter->from.type) : TEXTOID,
		         get_element_type(type), converter->typmod);
		converter->function = convert_to_array;
	}
	else if (type_is_range(range))
	{
		add_part(converter, TEXTOID, get_range_subtype(range), -1);
		converter->function = convert_to_range;
	}
	else if (get_typtype(type) == TYPTYPE_COMPOSITE)
		prepare_row(converter);
	return converter->function != NULL;
}
