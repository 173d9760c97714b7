/* JSON values. */
#include "postgres.h"

#include "utils/builtins.h"

#include "check/compat.h"
#include "check/json_value.h"
#include "value/decimal.h"
#include "value/json_outline.h"

/* No shorter text can have more digits than a numeric holds. */
#define NUMBER_SAFE_BYTES 16000

/* Does a numeric hold each number of a valid JSON text? */
static bool
numbers_fit(Span text)
{
	JsonLexContext *lexer = json_lexer(text.data, text.length);

	while (json_lex(lexer) == JSON_SUCCESS && lexer->token_type != JSON_TOKEN_END)
	{
		Span token = {lexer->token_start, (int) (lexer->token_terminator - lexer->token_start)};
		Decimal number;
		Datum numeric;

		if (lexer->token_type == JSON_TOKEN_NUMBER &&
		    !(decimal_scan(token, NULL, &number) &&
		      decimal_to_numeric(&number, number.scale, &numeric)))
			return false;
	}
	return true;
}

/* Is a text JSON, not too deep, and with no escape or number that jsonb would refuse? */
bool
json_is_valid(Span text)
{
	JsonOutline outline = json_outline(text);

	return outline.depth <= JSON_MAX_DEPTH &&
	       pg_parse_json(json_lexer(text.data, text.length), &nullSemAction) == JSON_SUCCESS &&
	       ((!outline.has_exponent && text.length <= NUMBER_SAFE_BYTES) || numbers_fit(text));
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
