/* Saying why a value fails a criterion, to someone who reads no SQL. */
#include "postgres.h"

#include "check/criterion.h"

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
explain(const Criterion *criterion, Span text, const char *shown)
{
	const char *value = criterion->check->value;
	int length;

	switch (criterion->kind)
	{
		case CHECK_TYPE:
			return psprintf("%s is not %s", shown, type_phrases[criterion->type]);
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
			                criterion->kind == CHECK_MIN_LENGTH ? "least allowed" : "most allowed",
			                criterion->length);
	}
}

/* Why a value is not even a number or a moment, where the criterion wants one; else NULL. */
static const char *
unreadable_problem(const Criterion *criterion, Reader *reader, Datum value)
{
	bool is_bound = criterion->kind == CHECK_MINIMUM || criterion->kind == CHECK_MAXIMUM;
	bool is_type = criterion->kind == CHECK_TYPE;
	Decimal key;
	Moment moment;
	const char *problem;

	if (is_bound ? criterion->scale == SCALE_NUMBER
	             : is_type && (criterion->type == TYPE_NUMBER || criterion->type == TYPE_INTEGER))
		return reader_number(reader, value, &key) ? NULL : reader_number_problem(reader, value);
	if (is_bound ? scale_read(criterion->scale, reader, value, &key)
	             : !is_type || criterion->type < TYPE_DATE)
		return NULL;
	problem = reader_moment(reader, value, &moment);
	if (problem != NULL && problem != moment_unreadable)
		return problem;
	if (is_type)
		return NULL;
	return criterion->scale == SCALE_CLOCK ? "is not a time" : "is not a date";
}

/* Why a column's value fails. */
char *
criterion_explain(const Criterion *criterion, Reader *reader, Datum value)
{
	const char *problem = unreadable_problem(criterion, reader, value);
	Span text = reader_text(reader, value);

	if (problem != NULL)
		return psprintf("%s %s", span_quote(text), problem);
	return explain(criterion, text, span_quote(text));
}

/* Why a value within a document fails. */
char *
criterion_explain_json(const Criterion *criterion, const JsonbValue *value)
{
	Span text = json_text(value);
	const char *shown = value->type == jbvString ? span_quote(text) : span_shorten(text);
	CheckKind kind = criterion->kind;
	bool is_bound = kind == CHECK_MINIMUM || kind == CHECK_MAXIMUM;

	if (kind != CHECK_TYPE && kind != CHECK_ENUM &&
	    value->type != (is_bound ? jbvNumeric : jbvString))
		return psprintf("%s is not a %s, as %s needs", shown, is_bound ? "number" : "string",
		                check_kind_names[kind]);
	return explain(criterion, text, shown);
}
