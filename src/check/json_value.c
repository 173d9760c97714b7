/* JSON values. */
#include "postgres.h"

#include "utils/builtins.h"

#include "check/compat.h"
#include "check/json_value.h"
#include "value/json_outline.h"

/* Is a text JSON, not too deep, and with no escape that jsonb would refuse? */
bool
json_is_valid(Span text)
{
	return (text.length <= JSON_MAX_DEPTH || json_outline(text).depth <= JSON_MAX_DEPTH) &&
	       pg_parse_json(json_lexer(text.data, text.length), &nullSemAction) == JSON_SUCCESS;
}

/* Parses a text, which should be valid. */
Jsonb *
json_parse(Span text)
{
	return DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(pnstrdup(text.data, text.length))));
}

/* A JSON value's text. */
Span
json_text(const JsonbValue *value)
{
	if (value->type == jbvString)
		return json_string(value);
	return span_of(
		JsonbToCString(NULL, &JsonbValueToJsonb(unconstify(JsonbValue *, value))->root, 0));
}

/* A JSON value's type, for a sentence. */
const char *
json_type_phrase(const JsonbValue *value)
{
	switch (value->type)
	{
		case jbvNull:
			return "null";
		case jbvString:
			return "a string";
		case jbvNumeric:
			return "a number";
		case jbvBool:
			return "a boolean";
		default:
			return json_is_object(value) ? "an object" : "an array";
	}
}
