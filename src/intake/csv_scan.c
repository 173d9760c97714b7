/*
 * Splitting CSV. A quote means something only at the start of a field, so 3" pipe is text. libcsv
 * takes a third of the time of COPY for this alone, and cannot go on after a quote left open.
 */
#include "postgres.h"

#include "intake/csv_scan.h"

#define FIRST_CAPACITY 32

/* Makes a scanner. */
CsvScanner *
csv_scanner_create(char delimiter)
{
	CsvScanner *scanner = palloc0(sizeof(CsvScanner));

	scanner->delimiter = delimiter;
	scanner->ends_field[(unsigned char) delimiter] = true;
	scanner->ends_field['\n'] = scanner->ends_field['\r'] = true;
	scanner->capacity = FIRST_CAPACITY;
	scanner->fields = palloc(sizeof(CsvField) * FIRST_CAPACITY);
	return scanner;
}

/* Room for one more field. Those past the limit share the last place. */
static inline CsvField *
add_field(CsvScanner *scanner)
{
	if (unlikely(scanner->nfields >= scanner->capacity))
	{
		if (scanner->capacity == CSV_MAX_FIELDS)
		{
			scanner->nfields++;
			return &scanner->fields[CSV_MAX_FIELDS - 1];
		}
		scanner->capacity *= 2;
		scanner->fields = repalloc(scanner->fields, sizeof(CsvField) * scanner->capacity);
	}
	return &scanner->fields[scanner->nfields++];
}

/* Counts the line ends in a field. */
static int
count_lines(Span text)
{
	int lines = 0;

	for (int i = 0; i < text.length; i++)
		lines += text.data[i] == '\n' || (text.data[i] == '\r' && text.data[i + 1] != '\n');
	return lines;
}

/* Gives up on a record at a field. Returns the end of the line on which that starts. */
static const char *
abandon_line(CsvScanner *scanner, CsvFlaw flaw, const char *field)
{
	scanner->flaw = flaw;
	while (*field != '\n' && *field != '\r')
		field++;
	return field;
}

/* Scans a field that starts with a quote. Returns where it ends, or NULL if more bytes may tell. */
static const char *
scan_quoted(CsvScanner *scanner, CsvField *field, const char *start, const char *end, bool is_last)
{
	const char *at = start + 1;

	*field = (CsvField){.text = {at, 0}, .quoted = true};
	while ((at = memchr(at, '"', end - at)) != NULL && at[1] == '"')
	{
		field->escaped = true;
		at += 2;
	}
	if (at == NULL)
		return is_last || end - start > MAX_RECORD_BYTES
		           ? abandon_line(scanner, CSV_UNCLOSED, start)
		           : NULL;
	field->text.length = (int) (at++ - field->text.data);
	while (*at == ' ' && scanner->delimiter != ' ')
		at++;
	if (at == end && !is_last)
		return NULL;
	if (scanner->ends_field[(unsigned char) *at])
	{
		scanner->lines += count_lines(field->text);
		return at;
	}
	return abandon_line(scanner, count_lines(field->text) > 0 ? CSV_UNCLOSED : CSV_AFTER_QUOTE,
	                    start);
}

/*
 * Scans the record at the start of some bytes, which a line feed follows. False if it needs more.
 */
static bool
scan_record(CsvScanner *scanner, const char *start, const char *end, bool is_last)
{
	const bool *ends_field = scanner->ends_field;
	const char *at = start;

	scanner->flaw = CSV_SOUND;
	scanner->nfields = 0;
	scanner->lines = 1;
	for (;;)
	{
		CsvField *field = add_field(scanner);
		const char *first = at;

		if (*at != '"')
		{
			while (!ends_field[(unsigned char) *at])
				at++;
			*field = (CsvField){.text = {first, (int) (at - first)}};
		}
		else if ((at = scan_quoted(scanner, field, at, end, is_last)) == NULL)
			return false;
		if (*at != scanner->delimiter)
			break;
		for (at++; scanner->padded && *at == ' ';)
			at++;
	}
	if (!is_last && at + (*at == '\r') >= end)
		return false;
	scanner->raw = (Span){start, (int) (at - start)};
	scanner->length = (int) (Min(at + (at[0] == '\r' && at[1] == '\n') + 1, end) - start);
	return true;
}

/* Scans a record of the window. */
bool
csv_scan(CsvScanner *scanner, Window *window, int offset)
{
	if (!window_has(window, offset))
		return false;
	while (!scan_record(scanner, window->at + offset, window->end, window->is_last))
	{
		/* A quote that is still open at the limit has been given up well before this. */
		if (window_length(window) - offset > 2 * MAX_RECORD_BYTES)
			window_refuse_long(window->line);
		window_extend(window);
	}
	if (scanner->raw.length > MAX_RECORD_BYTES)
		window_refuse_long(window->line);
	return true;
}

/* Decodes the record. Converted text is split anew, but the file's own bytes still delimit it. */
const char *
csv_decode(CsvScanner *scanner, Window *window)
{
	Span raw = scanner->raw;
	int length = scanner->length;
	Span text;
	const char *problem = window_decode(window, raw, &text);

	if (problem != NULL || text.data == raw.data || scanner->flaw != CSV_SOUND)
		return problem;
	scan_record(scanner, text.data, text.data + text.length, true);
	scanner->raw = raw;
	scanner->length = length;
	return NULL;
}

/* Looks at the record's last fields. Those past the limit are not known. */
bool
csv_is_blank_from(const CsvScanner *scanner, int first)
{
	for (int i = first; i < Min(scanner->nfields, CSV_MAX_FIELDS); i++)
		if (!csv_field_is_blank(&scanner->fields[i]))
			return false;
	return scanner->nfields <= CSV_MAX_FIELDS;
}

/* Is the record an empty row? Empty quotes alone are a value, that of a file with one column. */
bool
csv_is_empty(const CsvScanner *scanner)
{
	return csv_is_blank_from(scanner, 0) && scanner->flaw == CSV_SOUND &&
	       (scanner->nfields > 1 || !scanner->fields[0].quoted);
}

/* A copy of a quoted field's text, with each doubled quote as one. */
Span
csv_unescape(Span text)
{
	char *copy = palloc(text.length);
	int length = 0;

	for (int i = 0; i < text.length; i += 1 + (text.data[i] == '"'))
		copy[length++] = text.data[i];
	return (Span){copy, length};
}
