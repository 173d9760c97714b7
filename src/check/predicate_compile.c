/* Turning a check's value into a predicate, or refusing it. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "check/predicate.h"
#include "pg/text.h"

const char *const value_type_names[] = {"string",    "number",          "integer", "object",
                                        "array",     "boolean",         "date",    "time",
                                        "date-time", "local-date-time", "any",     NULL};

/* Refuses the check's value. */
static _Noreturn void
refuse_value(const CheckDef *check, const char *what, const char *hint)
{
	check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE,
	             psprintf("a bad %s, %s", what, span_quote(span_of(check->value))), hint);
}

/* The type that a check names. */
static ValueType
compile_type(const CheckDef *check)
{
	int type;

	if (check->value == NULL || check->value[0] == '\0')
		return TYPE_OBJECT;
	type = choice_find(check->value, value_type_names);
	if (type < 0)
		refuse_value(check, "type",
		             "Use one of: string, number, integer, object, array, boolean, date, time, "
		             "date-time, local-date-time, any.");
	return (ValueType) type;
}

/* The length that a check names. */
static int
compile_length(const CheckDef *check)
{
	Decimal number;
	int64 length;

	if (!decimal_scan(span_of(check->value), NULL, &number) || !decimal_to_int(&number, &length) ||
	    length < 0)
		refuse_value(check, "length", "A length is a whole number, 0 or more.");
	return (int) Min(length, PG_INT32_MAX);
}

/* Puts a check's text on a scale. It is in SQL's format, whatever the source's is. */
static bool
read_key(Span text, Scale scale, const ValueFormat *format, Decimal *key)
{
	ValueFormat plain = {
		.decimal_mark = '.', .date_order = DAY_ORDER_UNKNOWN, .time_zone = format->time_zone};
	Reader reader;

	reader_init(&reader, TEXTOID, &plain);
	return scale_read(scale, &reader,
	                  PointerGetDatum(cstring_to_text_with_len(text.data, text.length)), key);
}

/* The scale that a type's values are on; none for text, which may hold anything. */
static Scale
scale_of_type(Oid type)
{
	Family family = OidIsValid(type) ? type_family(type) : FAMILY_STRING;

	if (family_is_number(family) || family == FAMILY_JSON)
		return SCALE_NUMBER;
	if (family == FAMILY_DATETIME)
		return getBaseType(type) == TIMEOID || getBaseType(type) == TIMETZOID ? SCALE_CLOCK
		                                                                      : SCALE_INSTANT;
	return family == FAMILY_BOOLEAN ? SCALE_BOOLEAN : SCALE_NONE;
}

/* Reads a minimum or maximum. On text, the bound itself says what the values should be. */
static void
compile_bound(Predicate *predicate, Oid type, const ValueFormat *format)
{
	static const Scale scales[] = {SCALE_NUMBER, SCALE_INSTANT, SCALE_CLOCK};
	const CheckDef *check = predicate->check;
	Span text = span_of(check->value);
	Scale wanted = scale_of_type(type);
	Datetime datetime;

	if (OidIsValid(type) &&
	    (wanted == SCALE_BOOLEAN || (wanted == SCALE_NONE && type_family(type) != FAMILY_STRING)))
		check_refuse(check, ERRCODE_DATATYPE_MISMATCH,
		             psprintf("a bound on a column of type %s", format_type_be(type)),
		             "Bounds are for numbers, dates and times. Use an expression check.");
	for (size_t i = 0; i < lengthof(scales); i++)
	{
		predicate->scale = scales[i];
		if (wanted != SCALE_NONE && wanted != scales[i])
			continue;
		if (scales[i] == SCALE_INSTANT && !datetime_scan(text, DAY_ORDER_UNKNOWN, &datetime) &&
		    !datetime.has_offset)
			predicate->scale = SCALE_LOCAL;
		if (read_key(text, predicate->scale, format, &predicate->bound))
			return;
	}
	refuse_value(
		check, "bound",
		wanted == SCALE_NUMBER    ? "Here a bound is a number, like 10 or -0.5."
		: wanted == SCALE_INSTANT ? "Here a bound is a date, like 2031-03-25 or 2031-03-25 14:30."
		: wanted == SCALE_CLOCK   ? "Here a bound is a time, like 14:30."
								  : "A bound is a number, a date like 2031-03-25, or a time.");
}

/* Names the check in an error of the JSON parser. */
static void
name_check(void *check)
{
	errcontext("the list of values of %s", ((const CheckDef *) check)->title);
}

/* The array of an enum check. */
static Jsonb *
parse_choices(const CheckDef *check)
{
	ErrorContextCallback context = {error_context_stack, name_check, unconstify(CheckDef *, check)};
	Span text = span_trim(span_of(check->value));
	Jsonb *list;

	if (text.length == 0 || text.data[0] != '[')
		refuse_value(check, "list of values", "Write a JSON array, like [\"A\", \"B\"] or [1, 2].");
	error_context_stack = &context;
	list = json_parse(text);
	error_context_stack = context.previous;
	return list;
}

/* Reads the values of an enum check. In a typed column they are compared as that type's are. */
static void
compile_choices(Predicate *predicate, Oid type, const ValueFormat *format)
{
	Jsonb *list = parse_choices(predicate->check);
	Choices *choices = &predicate->choices;
	bool is_json = OidIsValid(type) && type_family(type) == FAMILY_JSON;
	bool is_typed = !is_json && scale_of_type(type) != SCALE_NONE;

	predicate->scale = is_typed ? scale_of_type(type) : SCALE_NUMBER;
	choices->strings = palloc(sizeof(Span) * JB_ROOT_COUNT(list));
	choices->keys = palloc(sizeof(Decimal *) * JB_ROOT_COUNT(list));
	for (uint32 i = 0; i < JB_ROOT_COUNT(list); i++)
	{
		JsonbValue *value = getIthJsonbValueFromContainer(&list->root, i);

		if (value->type == jbvNull ||
		    (is_json && value->type != jbvString && value->type != jbvNumeric))
			choices->others = lappend(choices->others, value);
		else if (!is_typed && value->type != jbvNumeric)
			choices->strings[choices->nstrings++] = json_text(value);
		else if (!read_key(json_text(value), predicate->scale, format,
		                   choices->keys[choices->nkeys++] = palloc(sizeof(Decimal))))
			check_refuse(predicate->check, ERRCODE_INVALID_PARAMETER_VALUE,
			             psprintf("a value at position %u, %s, that no %s can be", i + 1,
			                      span_quote(json_text(value)), format_type_be(type)),
			             NULL);
	}
	qsort(choices->strings, choices->nstrings, sizeof(Span), span_compare);
	qsort(choices->keys, choices->nkeys, sizeof(Decimal *), key_compare);
}

/* Compiles a check; see the header. */
Predicate *
predicate_compile(const CheckDef *check, Oid type, const ValueFormat *format)
{
	Predicate *predicate = palloc0(sizeof(Predicate));

	predicate->check = check;
	predicate->kind = check->kind;
	switch (check->kind)
	{
		case CHECK_REQUIRED:
			break;
		case CHECK_TYPE:
			predicate->type = compile_type(check);
			break;
		case CHECK_PATTERN:
			predicate->pattern = pattern_compile(check);
			break;
		case CHECK_MINIMUM:
		case CHECK_MAXIMUM:
			compile_bound(predicate, type, format);
			break;
		case CHECK_MIN_LENGTH:
		case CHECK_MAX_LENGTH:
			predicate->length = compile_length(check);
			break;
		case CHECK_ENUM:
			compile_choices(predicate, type, format);
			break;
		default:
			check_refuse(check, ERRCODE_FEATURE_NOT_SUPPORTED,
			             psprintf("the kind %s, which is for a table's columns",
			                      check_kind_names[check->kind]),
			             NULL);
	}
	return predicate;
}
