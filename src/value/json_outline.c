/* The outline of a JSON text. */
#include "postgres.h"

#include "value/json_outline.h"

/* Reads the colons, brackets and exponents that are outside strings. */
JsonOutline
json_outline(Span text)
{
	JsonOutline outline = {0, 0, false};
	int depth = 0;

	for (int i = 0; i < text.length; i++)
	{
		char c = text.data[i];

		if (c == '"')
			for (i++; i < text.length && text.data[i] != '"'; i++)
				i += text.data[i] == '\\';
		outline.members += c == ':';
		outline.has_exponent |= (c == 'e' || c == 'E') && i > 0 && is_digit(text.data[i - 1]);
		depth += (c == '[' || c == '{') - (c == ']' || c == '}');
		outline.depth = Max(outline.depth, depth);
	}
	return outline;
}

/*
 * Has a text's jsonb fewer members than the text? It keeps only the last value of a repeated key.
 */
bool
json_lost_members(Jsonb *parsed, JsonOutline outline)
{
	JsonbIterator *each = JsonbIteratorInit(&parsed->root);
	JsonbIteratorToken token;
	JsonbValue value;
	int count = 0;

	while ((token = JsonbIteratorNext(&each, &value, false)) != WJB_DONE)
		count += token == WJB_KEY;
	return count != outline.members;
}
