/* Reading a header, and passing what stands above and below it. */
#include "postgres.h"

#include "pg/text.h"
#include "source/csv_decode.h"
#include "source/csv_doubt.h"
#include "source/csv_header.h"
#include "source/csv_title.h"
#include "source/fault.h"

/* Consumes the record just scanned, and adds it to some lines unless it is empty. */
static List *
pass_record(List *lines, const CsvScanner *scanner, Window *window)
{
	if (!csv_is_empty(scanner) && list_length(lines) < MAX_SKIPPED_LINES)
		lines = lappend(lines, csv_show(scanner, window));
	csv_consume(scanner, window);
	return lines;
}

/* Passes the lines above the header. One that looks like a row stops the file. */
static void
skip_titles(FileReader *reader, CsvScanner *scanner, int header)
{
	Window *window = reader->window;
	TitleTest *test = title_test_create(scanner, window, header);
	List *titles = NIL;
	int64 row_line = 0;

	for (int offset = 0; offset < header; offset += scanner->length)
	{
		csv_scan(scanner, window, 0);
		if (looks_like_row(test, scanner, offset + scanner->length == header))
			row_line = window->line;
		titles = pass_record(titles, scanner, window);
	}
	reader_skip(reader, "above the header", titles);
	if (row_line > 0 && reader->request.options->header_line == 0)
		fault_raise(
			(Fault){CODE_BAD_HEADER, window->line,
		            psprintf("the header, at line " INT64_FORMAT
		                     ", has what looks like a row above it, at line " INT64_FORMAT
		                     "; to skip those lines, set the option header to " INT64_FORMAT,
		                     window->line, row_line, window->line),
		            "If they are rows, move the header to the top."});
}

/* Is a line one like ----,---- or ----+----, with which query tools underline a header? */
static bool
is_underline(const CsvScanner *scanner)
{
	Span raw = scanner->raw;

	for (int i = 0; i < csv_known_fields(scanner); i++)
		for (int j = 0; j < scanner->fields[i].text.length; j++)
			if (strchr("-=+ ", scanner->fields[i].text.data[j]) == NULL)
				return false;
	return memmem(raw.data, raw.length, "--", 2) != NULL ||
	       memmem(raw.data, raw.length, "==", 2) != NULL;
}

/* Passes the lines that the option skip_after_header counts or, without it, an underline. */
static void
skip_below_header(FileReader *reader, CsvScanner *scanner, bool has_header)
{
	Window *window = reader->window;
	int count = reader->request.options->skip_after_header;
	int64 first_row = window->line + count;
	List *lines = NIL;

	while (window->line < first_row && csv_scan(scanner, window, 0))
		lines = pass_record(lines, scanner, window);
	if (count == 0 && has_header && csv_scan(scanner, window, 0) && is_underline(scanner))
		lines = pass_record(lines, scanner, window);
	reader_skip(reader, has_header ? "below the header" : "above the rows", lines);
}

/* The names in the record just scanned. */
static List *
decode_names(const FileReader *reader, CsvScanner *scanner)
{
	const char *problem = csv_decode(scanner, reader->window);
	int64 line = reader->window->line;
	List *names = NIL;

	if (problem == NULL && scanner->flaw != CSV_SOUND)
		problem = csv_describe_flaw(scanner, reader->request.options);
	if (problem == NULL && scanner->nfields > CSV_MAX_FIELDS)
		problem = psprintf("it has more than %d fields", CSV_MAX_FIELDS);
	if (problem != NULL)
		fault_raise((Fault){
			CODE_UNREADABLE, line,
			psprintf("the header, at line " INT64_FORMAT ", cannot be read: %s", line, problem),
			NULL});
	for (int i = 0; i < scanner->nfields; i++)
		names = lappend(names, csv_field_name(scanner, i));
	return names;
}

/*
 * Has a file of fixed width a header? Unless the option says, its first line must spell the names.
 */
static bool
fixed_has_header(const FileReader *reader, CsvScanner *scanner, int first)
{
	const ReadOptions *options = reader->request.options;

	if (options->header_is_given)
		return options->has_header;
	return first >= 0 && csv_scan(scanner, reader->window, first) &&
	       strcmp(name_fold(csv_show(scanner, reader->window)),
	              name_fold(strings_join(options->width_names, " "))) == 0;
}

/* With no header, the fields are the columns in their order. */
static List *
names_by_position(const FileRequest *request, CsvScanner *scanner, Window *window, int first)
{
	int width = first >= 0 && csv_scan(scanner, window, first) ? csv_known_fields(scanner) : 0;
	List *names = NIL;

	if (request->columns != NIL)
		return request->columns;
	if (request->likely != NIL && width != list_length(request->likely))
		fault_raise(
			(Fault){CODE_BAD_HEADER, 1,
		            psprintf("the file has no header, and %d fields for %d columns", width,
		                     list_length(request->likely)),
		            "Name its columns, in their order, with columns => ARRAY[...] on the source."});
	for (int i = 0; i < width && request->likely == NIL; i++)
		names = lappend(names, positional_name(i));
	return request->likely != NIL ? request->likely : names;
}

static int
first_filled_record(CsvScanner *scanner, Window *window)
{
	for (int offset = 0; offset < MAX_RECORD_BYTES && csv_scan(scanner, window, offset);
	     offset += scanner->length)
		if (!csv_is_empty(scanner))
			return offset;
	return -1;
}

/* Notes the bytes that the names start with, to tell most rows from the header at a glance. */
static void
note_initials(Header *header)
{
	ListCell *cell;

	foreach (cell, header->names)
	{
		unsigned char first = *(const unsigned char *) lfirst(cell);

		header->starts_name[pg_ascii_toupper(first)] = true;
		header->starts_name[pg_ascii_tolower(first)] = true;
	}
}

Header *
csv_read_header(FileReader *reader, const CsvLayout *layout)
{
	const FileRequest *request = &reader->request;
	const ReadOptions *options = request->options;
	CsvScanner *scanner = layout->scanner;
	Window *window = reader->window;
	bool is_fixed = scanner->dialect.format == FORMAT_FIXED;
	bool has_header =
		is_fixed ? fixed_has_header(reader, scanner, layout->header) : options->has_header;
	Header *header = palloc0(sizeof(Header));
	bool quotes_names = true;

	if (layout->header < 0 && (options->has_header || request->columns == NIL))
		fault_raise((Fault){CODE_UNREADABLE, 0,
		                    options->header_line > 1
		                        ? "the file ends before the line of its header"
		                        : "the file is empty: it has not even a header",
		                    NULL});
	if (has_header && layout->header > 0)
		skip_titles(reader, scanner, layout->header);
	csv_doubt_dialect(scanner, window, options);
	if (has_header)
	{
		csv_scan(scanner, window, 0);
		header->line = window->line;
		header->names = is_fixed ? NIL : decode_names(reader, scanner);
		quotes_names = csv_quotes_all(scanner);
		csv_consume(scanner, window);
	}
	skip_below_header(reader, scanner, has_header);
	if (is_fixed)
		header->names = options->width_names;
	else if (!has_header)
		header->names =
			names_by_position(request, scanner, window, first_filled_record(scanner, window));
	header->width = list_length(header->names);
	for (int i = 0; i < header->width; i++)
		if (is_fixed || *(const char *) list_nth(header->names, i) != '\0')
			header->named_width = i + 1;
	if (scanner->dialect.format == FORMAT_XLSX)
		scanner->min_width = header->width;
	header->rows = csv_sample(scanner, window, header->width, header->named_width);
	header->rows.quotes_all &= quotes_names;
	header->column_of = csv_match_columns(reader, header->names, header->line, &header->rows,
	                                      scanner->dialect.format);
	for (int i = header->named_width; i < header->width; i++)
		if (header->column_of[i] >= 0)
			header->named_width = i + 1;
	if (has_header && list_length(reader->columns) > 1)
		note_initials(header);
	return header;
}

/* Is a text one of the header's names, in any case? */
static bool
is_name(const Header *header, Span text)
{
	ListCell *cell;

	if (!header->starts_name[(unsigned char) text.data[0]])
		return false;
	foreach (cell, header->names)
		if (span_is_word(text, lfirst(cell)))
			return true;
	return false;
}

/* Has the record each of the header's names? A row of flags may have one of them many times. */
static bool
has_every_name(const Header *header, const CsvScanner *scanner)
{
	ListCell *cell;

	foreach (cell, header->names)
	{
		bool found = *(const char *) lfirst(cell) == '\0';

		for (int i = 0; i < scanner->nfields && !found; i++)
			found = span_is_word(span_trim(scanner->fields[i].text), lfirst(cell));
		if (!found)
			return false;
	}
	return true;
}

Repeat
csv_repeats_header(const Header *header, const CsvScanner *scanner, int64 line)
{
	bool in_order = true;
	bool in_case = true;

	if (scanner->nfields < header->named_width ||
	    scanner->nfields > Max(header->width, header->rows.width))
		return REPEAT_NONE;
	for (int i = 0; i < scanner->nfields; i++)
	{
		Span text = span_trim(scanner->fields[i].text);
		const char *name = i < header->width ? list_nth(header->names, i) : "";

		if (text.length > 0 && !is_name(header, text))
			return REPEAT_NONE;
		in_order &= span_is_word(text, name);
		in_case &= strncmp(name, text.data, text.length) == 0;
	}
	if (!in_order && has_every_name(header, scanner))
		fault_raise((Fault){CODE_BAD_HEADER, line,
		                    psprintf("line " INT64_FORMAT
		                             " is the header again, with its columns in another order",
		                             line),
		                    "Send each of the files that were joined on its own."});
	if (!in_order)
		return REPEAT_NONE;
	return in_case ? REPEAT_SURE : REPEAT_BUT_CASE;
}
