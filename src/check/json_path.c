/* Paths within a document. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/json.h"

#include "check/json_path.h"
#include "check/json_value.h"

#define INDEX_MAX_DIGITS 9

typedef struct PathParser
{
	const CheckDef *check;
	const char *at;
} PathParser;

/* Refuses the path, at the parser's position in it. */
static _Noreturn void
refuse_path(const PathParser *parser, const char *problem)
{
	const char *path = parser->check->path;

	check_refuse(parser->check, ERRCODE_SYNTAX_ERROR,
	             psprintf("a bad path at position %d of %s: %s",
	                      span_characters((Span){path, (int) (parser->at - path)}) + 1,
	                      span_quote(span_of(path)), problem),
	             "Paths look like $.a.b, $.items[*].qty, $.items[0] and $.\"any key\".");
}

/* May a key have this character without quotes? */
static bool
is_bare(char c)
{
	return is_letter(c) || is_digit(c) || IS_HIGHBIT_SET(c) || (c != '\0' && strchr("_-$@#:", c));
}

/* Reads a key in quotes. Within double ones, escapes are JSON's. */
static Span
take_quoted(PathParser *parser)
{
	const char *start = parser->at;
	const char *c = start + 1;
	StringInfo key = makeStringInfo();
	JsonbValue decoded;

	for (; *c != *start; c++)
	{
		c += *c == '\\';
		if (*c == '\0')
			refuse_path(parser, "the quote is not closed");
		appendStringInfoChar(key, *c);
	}
	if (*start == '\'' || key->len == c - start - 1)
	{
		parser->at = c + 1;
		return (Span){key->data, key->len};
	}
	if (!json_is_valid((Span){start, (int) (c + 1 - start)}))
		refuse_path(parser, "the key is not a JSON string");
	JsonbExtractScalar(&json_parse((Span){start, (int) (c + 1 - start)})->root, &decoded);
	parser->at = c + 1;
	return json_string(&decoded);
}

/* Reads a key, with or without quotes. */
static Span
take_key(PathParser *parser)
{
	Span key = {parser->at, 0};

	if (*parser->at == '"' || *parser->at == '\'')
		return take_quoted(parser);
	for (; is_bare(*parser->at); parser->at++)
		key.length++;
	if (key.length == 0)
		refuse_path(parser, "a key should be here");
	return key;
}

/* Reads what is in square brackets, and the closing one. */
static void
take_subscript(PathParser *parser, PathStep *step)
{
	int digits = (int) strspn(parser->at, "0123456789");

	if (*parser->at == '"' || *parser->at == '\'')
		step->key = take_quoted(parser);
	else if (*parser->at == '*')
	{
		step->index = EVERY_ELEMENT;
		parser->at++;
	}
	else if (digits > 0 && digits <= INDEX_MAX_DIGITS)
	{
		step->index = pg_strtoint32(pnstrdup(parser->at, digits));
		parser->at += digits;
	}
	else
		refuse_path(parser, "*, a number or a quoted key should be here");
	if (*parser->at != ']')
		refuse_path(parser, "] should be here");
	parser->at++;
}

/* Parses a path; see the header. */
List *
json_path_parse(const CheckDef *check, const char *path)
{
	PathParser parser = {check, path};
	List *steps = NIL;

	if (*parser.at != '$')
		refuse_path(&parser, "$ should be here");
	for (parser.at++; *parser.at != '\0';)
	{
		PathStep *step = palloc0(sizeof(PathStep));
		char c = *parser.at;

		if (list_length(steps) == PATH_MAX_STEPS)
			refuse_path(&parser, psprintf("a path has at most %d steps", PATH_MAX_STEPS));
		if (c == '[' || c == '.')
			parser.at++;
		else if (steps != NIL)
			refuse_path(&parser, ". or [ should be here");
		if (c == '[')
			take_subscript(&parser, step);
		else
			step->key = take_key(&parser);
		steps = lappend(steps, step);
	}
	return steps;
}

/* Writes a step. */
static void
append_step(StringInfo out, const PathStep *step)
{
	bool bare = step->key.length > 0;

	if (step->key.data == NULL)
	{
		appendStringInfo(out, step->index == EVERY_ELEMENT ? "[*]" : "[%d]", step->index);
		return;
	}
	for (int i = 0; i < step->key.length; i++)
		bare = bare && is_bare(step->key.data[i]);
	appendStringInfoChar(out, '.');
	if (bare)
		appendBinaryStringInfo(out, step->key.data, step->key.length);
	else
		escape_json(out, pnstrdup(step->key.data, step->key.length));
}

/* Writes a path. */
char *
json_path_text(const List *steps)
{
	StringInfo out = makeStringInfo();
	ListCell *cell;

	appendStringInfoChar(out, '$');
	foreach (cell, steps)
		append_step(out, lfirst(cell));
	return out->data;
}
