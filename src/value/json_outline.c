/* The outline of a JSON text. */
#include "postgres.h"

#include "value/json_outline.h"

/* Counts the colons and brackets that are outside strings. */
JsonOutline
json_outline(Span text)
{
	JsonOutline outline = {0, 0};
	int depth = 0;

	for (int i = 0; i < text.length; i++)
	{
		char c = text.data[i];

		if (c == '"')
			for (i++; i < text.length && text.data[i] != '"'; i++)
				i += text.data[i] == '\\';
		outline.members += c == ':';
		depth += (c == '[' || c == '{') - (c == ']' || c == '}');
		outline.depth = Max(outline.depth, depth);
	}
	return outline;
}
