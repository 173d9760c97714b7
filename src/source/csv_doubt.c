/* Telling from a file's records that it has another delimiter, quote or escape. */
#include "postgres.h"

#include "source/csv_doubt.h"
#include "source/fault.h"

/* What a delimiter of several characters is made of. No name or value tends to end in these. */
#define DELIMITER_MARKS "~^|*!#@:;=<>&+/\\`"

/* The marks on the two sides of a delimiter. */
typedef struct Leftover
{
	Span before;
	Span after;
} Leftover;

static bool
is_mark(char c)
{
	return c != '\0' && strchr(DELIMITER_MARKS, c) != NULL;
}

/* The marks at a field's end, and at the start of the next. */
static Leftover
leftover_at(const CsvField *field)
{
	Span left = field[0].text;
	Span right = field[1].text;
	Leftover marks = {{left.data + left.length, 0}, {right.data, 0}};

	while (!field[0].quoted && marks.before.length < left.length && is_mark(marks.before.data[-1]))
		marks.before = (Span){marks.before.data - 1, marks.before.length + 1};
	while (!field[1].quoted && marks.after.length < right.length &&
	       is_mark(right.data[marks.after.length]))
		marks.after.length++;
	return marks;
}

/* Cuts some marks down to what they share with others, on the delimiter's side. */
static void
keep_shared(Leftover *marks, Leftover other)
{
	const char *end = marks->before.data + marks->before.length;
	const char *other_end = other.before.data + other.before.length;
	int before = 0;
	int after = 0;

	while (before < Min(marks->before.length, other.before.length) &&
	       end[-1 - before] == other_end[-1 - before])
		before++;
	while (after < Min(marks->after.length, other.after.length) &&
	       marks->after.data[after] == other.after.data[after])
		after++;
	*marks = (Leftover){{end - before, before}, {marks->after.data, after}};
}

static Span
span_copy(Span text)
{
	return (Span){pnstrdup(text.data, text.length), text.length};
}

/* Refuses a file whose first records all have the same marks beside every delimiter. */
static void
doubt_delimiter(CsvScanner *scanner, Window *window)
{
	Span delimiter = scanner->dialect.delimiter;
	Leftover marks = {0};
	int width = 0;
	int rows = 0;

	for (int offset = 0;
	     rows < SAMPLE_ROWS && offset < SAMPLE_BYTES && csv_scan(scanner, window, offset);
	     offset += scanner->length)
	{
		if (scanner->nfields < 2 || csv_is_empty(scanner) ||
		    (rows > 0 && scanner->nfields != width))
			continue;
		if (rows++ == 0)
		{
			width = scanner->nfields;
			marks = leftover_at(scanner->fields);
			marks = (Leftover){span_copy(marks.before), span_copy(marks.after)};
		}
		for (int i = 0; i < csv_known_fields(scanner) - 1; i++)
			keep_shared(&marks, leftover_at(&scanner->fields[i]));
		if (marks.before.length + marks.after.length == 0)
			return;
	}
	if (rows > 1 || (marks.before.length > 0 && marks.after.length > 0))
		fault_raise((Fault){
			CODE_BAD_HEADER, window->line,
			psprintf(
				"the fields have marks left over; set the option delimiter to \"%.*s%s%.*s\" or, "
				"if the marks belong to them, to \"%s\"",
				marks.before.length, marks.before.data, delimiter.data, marks.after.length,
				marks.after.data, delimiter.data),
			NULL});
}

/* How a column's values stand to single quotes, as bits. */
#define SOME_IN_APOSTROPHES 1
#define SOME_BARE 2

/* A quoted value that holds the delimiter has been split, so it may only start with its quote. */
static int
apostrophes_of(const CsvField *field)
{
	Span text = span_trim(field->text);

	if (text.length == 0 || span_is_word(text, "NULL"))
		return 0;
	if (field->quoted || text.data[0] != '\'')
		return SOME_BARE;
	return text.length > 1 && text.data[text.length - 1] == '\'' ? SOME_IN_APOSTROPHES : 0;
}

/* Refuses a file that has a column, or a first record, in which every value is in single quotes. */
static void
doubt_quote(CsvScanner *scanner, Window *window, bool has_header)
{
	uint8 *columns;
	int width;
	int header = 0;
	int rows = 0;
	int offset = 0;

	if (!csv_scan(scanner, window, 0))
		return;
	width = csv_known_fields(scanner);
	columns = palloc0(width);
	for (int i = 0; i < width && has_header; i++)
		header |= apostrophes_of(&scanner->fields[i]);
	for (offset = has_header ? scanner->length : 0;
	     rows++ < SAMPLE_ROWS && offset < SAMPLE_BYTES && csv_scan(scanner, window, offset);
	     offset += scanner->length)
		for (int i = 0; i < width && scanner->nfields == width; i++)
			if ((columns[i] & SOME_BARE) == 0)
				columns[i] |= apostrophes_of(&scanner->fields[i]);
	if (header == SOME_IN_APOSTROPHES || memchr(columns, SOME_IN_APOSTROPHES, width) != NULL)
		fault_raise((Fault){CODE_UNREADABLE, window->line,
		                    "the file has fields in single quotes; set the option quote to \"'\" "
		                    "or, to keep them in the values, to the double quote",
		                    NULL});
}

void
csv_doubt_dialect(CsvScanner *scanner, Window *window, const ReadOptions *options)
{
	if (scanner->dialect.format != FORMAT_CSV)
		return;
	if (options->delimiter == NULL)
		doubt_delimiter(scanner, window);
	if (options->quote == NULL)
		doubt_quote(scanner, window, options->has_header);
}

/* A line, read as if quotes were text. */
typedef struct BareLine
{
	int nfields;
	uint64 numbers; /* a bit for each of the first fields that starts with a digit */
	uint64 words;   /* or with a letter */
} BareLine;

/* Reads the line at the start of a text, and moves past it. A comma and a space are prose. */
static BareLine
take_line(const CsvScanner *scanner, Span *text)
{
	Span delimiter = scanner->dialect.delimiter;
	const char *at = text->data;
	const char *end = at + text->length;
	const char *field = at;
	BareLine line = {1, 0, 0};

	for (; at < end && *at != '\n' && *at != '\r'; at++)
	{
		uint64 bit = line.nfields <= 64 ? UINT64CONST(1) << (line.nfields - 1) : 0;

		line.numbers |= at == field && is_digit(*at) ? bit : 0;
		line.words |= at == field && is_letter(*at) ? bit : 0;
		if (at < field || strncmp(at, delimiter.data, delimiter.length) != 0 ||
		    (*at == ',' && at[1] == ' ' && !scanner->padded))
			continue;
		line.nfields++;
		field = at + delimiter.length;
	}
	while (at < end && (*at == '\n' || *at == '\r'))
		at++;
	*text = (Span){at, (int) (end - at)};
	return line;
}

/*
 * A writer that doubles quotes, or quotes another field too, is trusted. Two lines can have the
 * right number of separators by chance, so they must also have their numbers in the same columns.
 */
bool
csv_swallows_rows(const CsvScanner *scanner, int width)
{
	Span rest = scanner->raw;
	int quoted = 0;
	int whole = 0;
	BareLine first;
	BareLine last;

	for (int i = 0; i < csv_known_fields(scanner); i++)
		quoted += scanner->fields[i].quoted;
	if (width < 2 || quoted != 1 || scanner->has_escapes)
		return false;
	first = last = take_line(scanner, &rest);
	while (rest.length > 0)
	{
		last = take_line(scanner, &rest);
		whole += last.nfields == width;
	}
	return first.nfields == width && last.nfields == width &&
	       (whole > 1 ||
	        (whole == 1 && ((first.numbers & last.words) | (first.words & last.numbers)) == 0));
}

const char *
csv_describe_flaw(const CsvScanner *scanner, const ReadOptions *options)
{
	const char escaped_quote[] = {'\\', scanner->dialect.quote};
	const char *problem =
		psprintf(scanner->flaw == CSV_UNCLOSED ? "the quote that opens field %d is never closed"
	                                           : "text follows the closing quote of field %d",
	             scanner->nfields);

	if (scanner->dialect.escape == '\0' &&
	    memmem(scanner->raw.data, scanner->raw.length, escaped_quote, 2) != NULL)
		return psprintf("%s; if a backslash escapes quotes, set the option escape to \"\\\"",
		                problem);
	if (options->quote == NULL && *scanner->dialect.delimiter.data != ',')
		return psprintf("%s; if quotes are only text in this file, set the option quote to \"\"",
		                problem);
	return scanner->flaw == CSV_UNCLOSED
	           ? problem
	           : psprintf("%s; a quote inside quotes must be doubled", problem);
}

void
csv_refuse_escapes(int64 line, const char *what)
{
	fault_raise(
		(Fault){CODE_UNREADABLE, line,
	            psprintf("line " INT64_FORMAT " %s, as COPY and MySQL write; set the option "
	                     "format to \"text\" or, if backslashes are only text, to \"csv\"",
	                     line, what),
	            NULL});
}
