/* Messages that quote values. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "check/template.h"
#include "value/span.h"

/* Parses a check's message. */
Template *
template_parse(const CheckDef *check)
{
	Template *template = palloc0(sizeof(Template));
	StringInfo text = makeStringInfo();

	for (const char *c = check->message; *c != '\0'; c++)
	{
		const char *close = *c == '{' ? strchr(c, '}') : NULL;

		if (*c != '{' || c[1] == '{')
		{
			appendStringInfoChar(text, *c);
			c += (*c == '{' || *c == '}') && c[1] == *c;
			continue;
		}
		if (close == NULL)
			check_refuse(
				check, ERRCODE_SYNTAX_ERROR,
				psprintf("a bad message: the brace at position %d is not closed",
			             span_characters((Span){check->message, (int) (c - check->message)}) + 1),
				"Write {column} to quote a value, and {{ for a brace.");
		template->texts = lappend(template->texts, text->data);
		template->names = lappend(template->names, pnstrdup(c + 1, close - c - 1));
		text = makeStringInfo();
		c = close;
	}
	template->texts = lappend(template->texts, text->data);
	return template;
}

/* Fills a message in. */
char *
template_fill(const Template *template, const List *values)
{
	StringInfo out = makeStringInfo();

	appendStringInfoString(out, linitial(template->texts));
	for (int i = 0; i < list_length(template->names); i++)
	{
		const char *value = list_nth(values, i);

		appendStringInfo(out, "%s%s", value ? span_shorten(span_of(value)) : "NULL",
		                 (const char *) list_nth(template->texts, i + 1));
	}
	return out->data;
}
