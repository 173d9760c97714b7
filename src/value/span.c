/* Stretches of text. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "value/span.h"

/* How much of a value a message quotes. */
#define QUOTED_BYTES 60

/* The length of the white space character here, or 0. Spreadsheets write no-break spaces. */
int
span_space_at(const char *at, const char *end)
{
	if (at >= end)
		return 0;
	if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
		return 1;
	if (!IS_HIGHBIT_SET(*at) || GetDatabaseEncoding() != PG_UTF8)
		return 0;
	if (end - at >= 2 && memcmp(at, "\xC2\xA0", 2) == 0)
		return 2;
	return end - at >= 3 && memcmp(at, "\xE2\x80\xAF", 3) == 0 ? 3 : 0;
}

/* The general case of span_trim. */
Span
span_trim_slowly(Span text)
{
	const char *start = text.data;
	const char *end = start + text.length;
	int size;

	while ((size = span_space_at(start, end)) > 0)
		start += size;
	for (size = 1; size <= 3 && size <= end - start; size++)
	{
		if (span_space_at(end - size, end) != size)
			continue;
		end -= size;
		size = 0;
	}
	return (Span){start, (int) (end - start)};
}

/* The number of characters. */
int
span_characters(Span text)
{
	int count = 0;

	if (GetDatabaseEncoding() != PG_UTF8)
		return pg_mbstrlen_with_len(text.data, text.length);
	for (int i = 0; i < text.length; i++)
		count += (text.data[i] & 0xC0) != 0x80;
	return count;
}

/* Is the text this word, in any case? */
bool
span_is_word(Span text, const char *word)
{
	return strlen(word) == (size_t) text.length &&
	       pg_strncasecmp(text.data, word, text.length) == 0;
}

/* The text for a message: on one line, and cut at a character's edge if it is long. */
char *
span_shorten(Span text)
{
	int shown = text.length <= QUOTED_BYTES ? text.length
	                                        : pg_mbcliplen(text.data, text.length, QUOTED_BYTES);
	StringInfoData out = {palloc(2 * shown + 4), 0, 2 * shown + 4, 0};

	out.data[0] = '\0';
	for (int i = 0; i < shown; i++)
	{
		char c = text.data[i];

		if (c == '\n' || c == '\r' || c == '\t')
			appendStringInfoString(&out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
		else
			appendStringInfoCharMacro(&out, c);
	}
	if (shown < text.length)
		appendStringInfoString(&out, "...");
	return out.data;
}

/* The same in quotes. */
char *
span_quote(Span text)
{
	return psprintf("\"%s\"", span_shorten(text));
}
