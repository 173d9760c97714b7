/* A stretch of text that is not copied, and need not end in a zero. */
#ifndef WINNOW_SPAN_H
#define WINNOW_SPAN_H

#include "fmgr.h"
#include "mb/pg_wchar.h"

#include "pg/compat.h"

typedef struct Span
{
	const char *data;
	int length;
} Span;

extern Span span_trim_slowly(Span text);
extern int span_space_at(const char *at, const char *end);
extern int span_characters(Span text);
extern bool span_is_word(Span text, const char *word);
extern char *span_shorten(Span text);
extern char *span_quote(Span text);

static inline Span
span_of(const char *string)
{
	return (Span){string, (int) strlen(string)};
}

/* The bytes of a text, or of any other value of varying length. */
static inline Span
span_of_datum(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	if (likely(VARATT_IS_SHORT(value) && !VARATT_IS_EXTERNAL(value)))
		return (Span){VARDATA_SHORT(value), (int) (VARSIZE_SHORT(value) - VARHDRSZ_SHORT)};
	if (unlikely(VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value)))
		value = pg_detoast_datum_packed(value);
	return (Span){VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value)};
}

/* The text without the white space round it. */
static inline Span
span_trim(Span text)
{
	if (text.length > 0 && (int8) text.data[0] > ' ' && (int8) text.data[text.length - 1] > ' ')
		return text;
	return span_trim_slowly(text);
}

static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Codes such as 01020304 and 120000 can be read as dates and times, but seldom are. */
static inline bool
is_all_digits(Span text)
{
	for (int i = 0; i < text.length; i++)
		if (!is_digit(text.data[i]))
			return false;
	return true;
}

static inline bool
is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

#endif
