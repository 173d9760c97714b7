/* Saying why a value fails a predicate, to someone who reads no SQL. */
#include "postgres.h"

#include "check/predicate.h"

static const char *const type_phrases[] = {
	[TYPE_STRING] = "a string",
	[TYPE_NUMBER] = "a number",
	[TYPE_INTEGER] = "a whole number",
	[TYPE_OBJECT] = "an object",
	[TYPE_ARRAY] = "an array",
	[TYPE_BOOLEAN] = "true or false",
	[TYPE_DATE] = "a date, like 2031-03-25",
	[TYPE_TIME] = "a time, like 14:30:00",
	[TYPE_DATE_TIME] = "a date and time, like 2031-03-25T14:30:00Z",
	[TYPE_LOCAL_DATE_TIME] = "a date and time with no offset, like 2031-03-25T14:30:00"};

/* Why a value of the right type fails. Shown is its text as the message has it. */
static char *
explain(const Predicate *predicate, Span text, const char *shown)
{
	const char *value = predicate->check->value;
	int length;

	switch (predicate->kind)
	{
		case CHECK_TYPE:
			return psprintf("%s is not %s", shown, type_phrases[predicate->type]);
		case CHECK_PATTERN:
			return psprintf("%s does not match the pattern %s", shown,
			                span_shorten(span_of(value)));
		case CHECK_MINIMUM:
			return psprintf("%s is below the minimum, %s", shown, span_shorten(span_of(value)));
		case CHECK_MAXIMUM:
			return psprintf("%s is above the maximum, %s", shown, span_shorten(span_of(value)));
		case CHECK_ENUM:
			return psprintf("%s is not one of %s", shown, span_shorten(span_of(value)));
		default:
			length = span_characters(text);
			return psprintf("%d character%s, but the %s is %d", length, length == 1 ? "" : "s",
			                predicate->kind == CHECK_MIN_LENGTH ? "least allowed" : "most allowed",
			                predicate->length);
	}
}

/* Why a value is not even a number or a datetime, where the predicate wants one; else NULL. */
static const char *
unreadable_problem(const Predicate *predicate, Reader *reader, Datum value)
{
	bool is_bound = predicate->kind == CHECK_MINIMUM || predicate->kind == CHECK_MAXIMUM;
	bool is_type = predicate->kind == CHECK_TYPE;
	Decimal key;
	Datetime datetime;
	const char *problem;

	if (is_bound ? predicate->scale == SCALE_NUMBER
	             : is_type && (predicate->type == TYPE_NUMBER || predicate->type == TYPE_INTEGER))
		return reader_number(reader, value, &key) ? NULL : reader_number_problem(reader, value);
	if (is_bound ? scale_read(predicate->scale, reader, value, &key)
	             : !is_type || predicate->type < TYPE_DATE)
		return NULL;
	problem = reader_datetime(reader, value, &datetime);
	if (problem != NULL && problem != datetime_unreadable)
		return problem;
	if (is_type)
		return NULL;
	return predicate->scale == SCALE_CLOCK ? "is not a time" : "is not a date";
}

/* Why a column's value fails. */
char *
predicate_explain(const Predicate *predicate, Reader *reader, Datum value)
{
	const char *problem = unreadable_problem(predicate, reader, value);
	Span text = reader_text(reader, value);

	if (problem != NULL)
		return psprintf("%s %s", span_quote(text), problem);
	return explain(predicate, text, span_quote(text));
}

/* Why a value within a document fails. */
char *
predicate_explain_json(const Predicate *predicate, const JsonbValue *value)
{
	Span text = json_text(value);
	const char *shown = value->type == jbvString ? span_quote(text) : span_shorten(text);
	CheckKind kind = predicate->kind;
	bool is_bound = kind == CHECK_MINIMUM || kind == CHECK_MAXIMUM;

	if (kind != CHECK_TYPE && kind != CHECK_ENUM &&
	    value->type != (is_bound ? jbvNumeric : jbvString))
		return psprintf("%s is not a %s, as %s needs", shown, is_bound ? "number" : "string",
		                check_kind_names[kind]);
	return explain(predicate, text, shown);
}
