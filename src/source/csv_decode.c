/* Verifying a record's bytes, and undoing its escapes. */
#include "postgres.h"

#include "source/csv_decode.h"

#define OCTAL_DIGITS 3
#define HEX_DIGITS 2

/* Reads up to so many digits of a base as a byte. */
static char
take_byte(const char **at, const char *end, int base, int most)
{
	char digits[OCTAL_DIGITS + 1] = "";

	for (int i = 0; i < most && *at < end &&
	                (base == 8 ? **at >= '0' && **at <= '7' : isxdigit((uint8) * *at));
	     i++)
		digits[i] = *(*at)++;
	return (char) strtol(digits, NULL, base);
}

/* Reads what follows an escape, as COPY does, and MySQL's \Z. */
static char
take_escaped(const char **at, const char *end)
{
	static const char letters[] = "bfnrtvZ";
	static const char bytes[] = "\b\f\n\r\t\v\x1A";
	const char *letter = **at != '\0' ? strchr(letters, **at) : NULL;

	if (**at >= '0' && **at <= '7')
		return take_byte(at, end, 8, OCTAL_DIGITS);
	if (*(*at)++ == 'x' && *at < end && isxdigit((uint8) * *at))
		return take_byte(at, end, 16, HEX_DIGITS);
	return *(letter ? &bytes[letter - letters] : *at - 1);
}

/* A copy of a field without its escapes. In CSV, an escape counts only before itself or a quote. */
static Span
unescape(const Dialect *dialect, const CsvField *field)
{
	const char *at = field->text.data;
	const char *end = at + field->text.length;
	char *copy = palloc(field->text.length);
	int length = 0;

	while (at < end)
	{
		char c = *at++;
		bool is_escape = at < end && c == dialect->escape && c != '\0';

		if (is_escape && dialect->format != FORMAT_CSV)
			c = take_escaped(&at, end);
		else if (is_escape ? *at == c || *at == dialect->quote
		                   : at < end && field->quoted && c == dialect->quote)
			c = *at++;
		copy[length++] = c;
	}
	return (Span){copy, length};
}

/* Is a text one like ="007"? In quotes itself, that keeps a spreadsheet from changing the value. */
static bool
is_text_formula(Span text)
{
	return text.length >= 3 && text.data[0] == '=' && text.data[1] == '"' &&
	       memchr(text.data + 2, '"', text.length - 2) == text.data + text.length - 1;
}

static const char *
decode_field(const Dialect *dialect, const Window *window, CsvField *field, bool is_valid)
{
	const char *problem = NULL;

	/* bcp writes an empty string as a NUL. */
	if (!is_valid && field->text.length == 1 && field->text.data[0] == '\0')
		*field = (CsvField){.text.data = "", .quoted = true};
	if (field->escaped)
	{
		field->text = unescape(dialect, field);
		field->escaped = false;
		if (dialect->format != FORMAT_CSV)
			is_valid = false;
		else if (!dialect->is_strict && is_text_formula(field->text))
			field->text = (Span){field->text.data + 2, field->text.length - 3};
	}
	if (!is_valid)
		problem = window_verify_copy(window, field->text);
	return problem ? problem : window_convert(window, &field->text);
}

const char *
csv_decode(CsvScanner *scanner, Window *window)
{
	const char *problem = window_verify(window, scanner->raw);
	bool is_valid = problem == NULL;

	if (likely(is_valid && !scanner->has_escapes && !OidIsValid(window->conversion)))
		return NULL;
	if (scanner->flaw != CSV_SOUND || scanner->nfields > CSV_MAX_FIELDS)
		return window_decode(window, scanner->raw, &(Span){0});
	/* Bad bytes may have thrown the count of characters out. */
	if (!is_valid && scanner->dialect.format == FORMAT_FIXED)
		return problem;
	problem = NULL;
	for (int i = 0; i < scanner->nfields && problem == NULL; i++)
		problem = decode_field(&scanner->dialect, window, &scanner->fields[i], is_valid);
	return problem;
}

char *
csv_show(const CsvScanner *scanner, const Window *window)
{
	Span raw = scanner->raw;
	char *kept;
	int length = 0;

	if (scanner->dialect.format != FORMAT_XLSX)
		return window_show(window, raw);
	kept = palloc(raw.length);
	for (int i = 0; i < raw.length; i++)
		if ((uint8) raw.data[i] > CELL_ERROR)
			kept[length++] = raw.data[i];
	return window_show(window, (Span){kept, length});
}

char *
csv_field_name(const CsvScanner *scanner, int field)
{
	Span name = span_trim(scanner->fields[field].text);

	return pnstrdup(name.data, name.length);
}
