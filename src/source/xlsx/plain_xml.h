/*
 * Reading the plainest XML, as spreadsheets write for nearly every row and string, without
 * Expat. Each function moves past what it reads. Where one returns false, Expat is given
 * the whole element. The text ends in a zero byte.
 */
#ifndef WINNOW_PLAIN_XML_H
#define WINNOW_PLAIN_XML_H

#include "value/span.h"

/* The attributes that have a name of one letter, from r to t. */
typedef struct PlainTag
{
	Span r;
	Span s;
	Span t;
	bool is_empty; /* it ends in /> */
} PlainTag;

/* Is a byte one that stands for itself, in text or in an attribute? */
static inline bool
plain_byte(char c, char end)
{
	return c != end && c != '<' && c != '&' && c != '\r' && c != '\0';
}

static pg_attribute_always_inline bool
plain_literal(const char **at, const char *literal)
{
	size_t length = strlen(literal);

	for (size_t i = 0; i < length; i++)
		if ((*at)[i] != literal[i])
			return false;
	*at += length;
	return true;
}

static inline void
plain_skip_space(const char **at)
{
	while (**at == ' ' || **at == '\n' || **at == '\r' || **at == '\t')
		(*at)++;
}

/* Reads the rest of a start tag, after its name. */
static pg_attribute_always_inline bool
plain_attributes(const char **at, PlainTag *tag)
{
	const char *c = *at;

	*tag = (PlainTag){0};
	while (*c == ' ' && is_letter(c[1]))
	{
		const char *name = ++c;
		Span value;

		while (is_letter(*c) || is_digit(*c) || *c == ':')
			c++;
		if (!plain_literal(&c, "=\""))
			return false;
		for (value.data = c; plain_byte(*c, '"');)
			c++;
		value.length = (int) (c - value.data);
		if (*c++ != '"')
			return false;
		if (name[1] == '=' && *name >= 'r' && *name <= 't')
			*(*name == 'r' ? &tag->r : *name == 's' ? &tag->s : &tag->t) = value;
	}
	c += *c == ' ';
	tag->is_empty = *c == '/';
	*at = c + tag->is_empty;
	return plain_literal(at, ">");
}

/* Reads a text with no entity and no _x0000_ in it, and the end tag after it. */
static pg_attribute_always_inline bool
plain_text(const char **at, Span *text, const char *end_tag)
{
	const char *c = *at;

	while (plain_byte(*c, '<') && !(c[0] == '_' && c[1] == 'x'))
		c++;
	*text = (Span){*at, (int) (c - *at)};
	*at = c;
	return plain_literal(at, end_tag);
}

/* Reads a whole <t> element. */
static inline bool
plain_string(const char **at, Span *text)
{
	PlainTag tag;

	*text = (Span){*at, 0};
	return plain_literal(at, "<t") && plain_attributes(at, &tag) &&
	       (tag.is_empty || plain_text(at, text, "</t>"));
}

#endif
