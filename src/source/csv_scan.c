/*
 * Splitting records. A quote means something only at the start of a field, so 3" pipe is text.
 * libcsv takes a third of the time of COPY for this alone, and cannot go on after an open quote.
 */
#include "postgres.h"

#include "source/csv_scan.h"

#define FIRST_CAPACITY 32

/* What a byte may mean, in CsvScanner.stops. */
#define STOPS_FIELD 1
#define MAY_OPEN_QUOTE 2

CsvScanner *
csv_scanner_create(Dialect dialect, const Window *window)
{
	CsvScanner *scanner = palloc0(sizeof(CsvScanner));
	uint8 *stops = scanner->stops;

	scanner->dialect = dialect;
	scanner->encoding = window->encoding;
	if (dialect.quote != '\0')
		stops[(uint8) dialect.quote] = MAY_OPEN_QUOTE;
	if (dialect.quote != '\0' && !dialect.is_strict)
		stops[' '] = stops['='] = MAY_OPEN_QUOTE;
	if (dialect.delimiter.length > 0)
		stops[(uint8) dialect.delimiter.data[0]] = STOPS_FIELD;
	if (dialect.format != FORMAT_CSV && dialect.escape != '\0')
		stops[(uint8) dialect.escape] = STOPS_FIELD;
	stops['\n'] = stops['\r'] = STOPS_FIELD;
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

static inline bool
is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

/* The line feed at the window's end keeps the comparison inside it. */
static inline bool
is_delimiter(const CsvScanner *scanner, const char *at)
{
	Span delimiter = scanner->dialect.delimiter;

	for (int i = 0; i < delimiter.length; i++)
		if (at[i] != delimiter.data[i])
			return false;
	return true;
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

static const char *
find_line_end(const char *at)
{
	while (!is_line_end(*at))
		at++;
	return at;
}

/* Gives up on a record at a field. Returns the end of the line on which that starts. */
static const char *
abandon_line(CsvScanner *scanner, CsvFlaw flaw, const char *field)
{
	scanner->flaw = flaw;
	return find_line_end(field);
}

/* The quote that closes a field, or NULL. */
static const char *
find_closing_quote(const Dialect *dialect, CsvField *field, const char *at, const char *end)
{
	for (;; at += 2)
	{
		if (dialect->escape == '\0')
			at = memchr(at, dialect->quote, end - at);
		else
			while (at < end && *at != dialect->quote && *at != dialect->escape)
				at++;
		if (at == NULL || at >= end)
			return NULL;
		if (*at == dialect->quote && at[1] != dialect->quote)
			return at;
		field->escaped = true;
	}
}

/* Ends a field at its closing quote. Returns where it ends, or NULL if text follows. */
static const char *
close_quoted(CsvScanner *scanner, CsvField *field, const char *at)
{
	field->text.length = (int) (at++ - field->text.data);
	while (*at == ' ' && !is_delimiter(scanner, at))
		at++;
	if (!is_line_end(*at) && !is_delimiter(scanner, at))
		return NULL;
	scanner->lines += count_lines(field->text);
	scanner->has_escapes |= field->escaped;
	return at;
}

/* Scans a field that starts with a quote. Returns where it ends, or NULL if more bytes may tell. */
static const char *
scan_quoted(CsvScanner *scanner, CsvField *field, const char *start, const char *end, bool is_last)
{
	const char *quote;
	const char *after;

	*field = (CsvField){.text.data = start + 1, .quoted = true};
	quote = find_closing_quote(&scanner->dialect, field, start + 1, end);
	if (quote == NULL)
		return is_last || end - start > MAX_RECORD_BYTES
		           ? abandon_line(scanner, CSV_UNCLOSED, start)
		           : NULL;
	if ((after = close_quoted(scanner, field, quote)) != NULL)
		return after;
	/* What follows the quote may be a delimiter that the window's end cuts short. */
	if (!is_last && find_line_end(quote) == end)
		return NULL;
	return abandon_line(scanner, count_lines(field->text) > 0 ? CSV_UNCLOSED : CSV_AFTER_QUOTE,
	                    start);
}

/*
 * Scans a field like ="007", as written to keep a spreadsheet from changing it, or one with spaces
 * before its quotes. Returns where it ends; NULL if it is not that, or does not end on its line.
 */
static const char *
scan_led_quote(CsvScanner *scanner, CsvField *field, const char *at, const char **line_end)
{
	const char *quote = at + (*at == '=' ? 1 : strspn(at, " "));
	const char *after;

	if (*quote != scanner->dialect.quote)
		return NULL;
	if (*line_end < quote)
		*line_end = find_line_end(quote);
	*field = (CsvField){.text.data = quote + 1, .quoted = true};
	after = find_closing_quote(&scanner->dialect, field, quote + 1, *line_end);
	return after ? close_quoted(scanner, field, after) : NULL;
}

/* Goes on with a field that has met an escape, or only the first byte of the delimiter. */
static pg_noinline const char *
scan_rest(CsvScanner *scanner, CsvField *field, const char *at, const char *end)
{
	while (!is_line_end(*at) && !is_delimiter(scanner, at))
	{
		if (*at == scanner->dialect.escape && scanner->dialect.format != FORMAT_CSV && at + 1 < end)
		{
			field->escaped = scanner->has_escapes = true;
			scanner->lines += count_lines((Span){++at, 1});
		}
		at++;
		while (scanner->stops[(uint8) *at] != STOPS_FIELD)
			at++;
	}
	return at;
}

/* Scans fields that have a delimiter. Returns where the record ends, or NULL if it needs more. */
static const char *
scan_delimited(CsvScanner *scanner, const char *at, const char *end, bool is_last)
{
	const uint8 *stops = scanner->stops;
	const char delimiter = *scanner->dialect.delimiter.data;
	const int delimiter_length = scanner->dialect.delimiter.length;
	const char *line_end = at; /* once a field has needed it */

	for (;;)
	{
		CsvField *field = add_field(scanner);
		const char *first = at;
		const char *after = NULL;

		if (unlikely(stops[(uint8) *at] == MAY_OPEN_QUOTE))
		{
			if (*at != scanner->dialect.quote)
				after = scan_led_quote(scanner, field, at, &line_end);
			else if ((after = scan_quoted(scanner, field, at, end, is_last)) == NULL)
				return NULL;
		}
		if (after != NULL)
			at = after;
		else
		{
			while (stops[(uint8) *at] != STOPS_FIELD)
				at++;
			*field = (CsvField){.text.data = first};
			if (*at != delimiter || delimiter_length > 1)
				at = scan_rest(scanner, field, at, end);
			field->text.length = (int) (at - first);
		}
		if (*at != delimiter)
			return at;
		for (at += delimiter_length; scanner->padded && *at == ' ';)
			at++;
	}
}

/* Moves on by so many characters, or to the end. */
static inline const char *
skip_characters(int encoding, const char *at, const char *end, int count)
{
	for (; count > 0 && at < end; count--)
		at += IS_HIGHBIT_SET(*at) ? pg_encoding_mblen(encoding, at) : 1;
	return Min(at, end);
}

/* Plain spaces go first, as they are many and span_trim is slower. */
static inline Span
trim_blanks(const char *from, const char *to)
{
	while (from < to && *from == ' ')
		from++;
	while (from < to && to[-1] == ' ')
		to--;
	return span_trim((Span){from, (int) (to - from)});
}

/*
 * Cuts a line into its widths. It has the fields that it reaches, and one more if it is too long.
 */
static const char *
scan_fixed(CsvScanner *scanner, const char *at, const char *end)
{
	const char *line_end = memchr(at, '\n', Min(end - at, 1024));
	const char *first_return = line_end ? memchr(at, '\r', line_end - at) : NULL;
	uint8 all_bits = 0;
	bool is_reached = true;
	ListCell *cell;

	line_end = first_return ? first_return : line_end ? line_end : find_line_end(at);
	for (const char *c = at; c < line_end; c++)
		all_bits |= *c;
	foreach (cell, scanner->dialect.widths)
	{
		int width = lfirst_int(cell);
		const char *last = IS_HIGHBIT_SET(all_bits)
		                       ? skip_characters(scanner->encoding, at, line_end, width - 1)
		                       : at + Min(width - 1, line_end - at);
		const char *next = skip_characters(scanner->encoding, last, line_end, 1);

		if (!is_reached)
			break;
		*add_field(scanner) = (CsvField){.text = trim_blanks(at, next)};
		is_reached = last < line_end;
		at = next;
	}
	if (trim_blanks(at, line_end).length > 0)
		*add_field(scanner) = (CsvField){.text = trim_blanks(at, line_end)};
	return line_end;
}

/* Under COPY's rules \N is NULL, an empty field is the empty string, and \. ends the data. */
static void
mark_nulls(CsvScanner *scanner)
{
	for (int i = 0; i < csv_known_fields(scanner) && scanner->has_escapes; i++)
	{
		CsvField *field = &scanner->fields[i];

		if (field->escaped && !field->quoted && field->text.length == 2 &&
		    field->text.data[0] == scanner->dialect.escape &&
		    (field->text.data[1] == 'N' || (field->text.data[1] == '.' && scanner->nfields == 1)))
			*field = (CsvField){.text.data = field->text.data, .kind = CELL_NULL};
	}
}

/* Takes the kinds off a sheet's cells, and gives the row the empty cells at its end. */
static void
mark_cells(CsvScanner *scanner)
{
	for (int i = 0; i < csv_known_fields(scanner); i++)
	{
		CsvField *field = &scanner->fields[i];

		if ((uint8) field->text.data[0] > CELL_ERROR || field->text.data[0] == CELL_TEXT)
			continue;
		field->kind = *field->text.data++;
		field->text.length--;
	}
	while (scanner->nfields < scanner->min_width)
		*add_field(scanner) = (CsvField){.text.data = ""};
}

/*
 * Scans the record at the start of some bytes, which a line feed follows. False if it needs more.
 */
static bool
scan_record(CsvScanner *scanner, const char *start, const char *end, bool is_last)
{
	FileFormat format = scanner->dialect.format;
	const char *at;

	scanner->flaw = CSV_SOUND;
	scanner->has_escapes = false;
	scanner->nfields = 0;
	scanner->lines = 1;
	at = format == FORMAT_FIXED ? scan_fixed(scanner, start, end)
	                            : scan_delimited(scanner, start, end, is_last);
	if (at == NULL || (!is_last && at + (*at == '\r') >= end))
		return false;
	if (format == FORMAT_TEXT)
		mark_nulls(scanner);
	else if (format == FORMAT_XLSX)
		mark_cells(scanner);
	scanner->raw = (Span){start, (int) (at - start)};
	scanner->length = (int) (Min(at + (at[0] == '\r' && at[1] == '\n') + 1, end) - start);
	return true;
}

bool
csv_scan(CsvScanner *scanner, Window *window, int offset)
{
	if (!window_has(window, offset))
		return false;
	while (!scan_record(scanner, window->at + offset, window->end, window->is_last))
	{
		/* A quote that is still open at the limit has been given up well before this. */
		if (window_length(window) - offset > 2 * MAX_RECORD_BYTES)
			window_refuse_long(window->line + count_lines((Span){window->at, offset}));
		window_extend(window);
	}
	if (scanner->raw.length > MAX_RECORD_BYTES)
		window_refuse_long(window->line + count_lines((Span){window->at, offset}));
	return true;
}
