/* Reading CSV: from its header to the columns, and from each record to their values. */
#include "postgres.h"

#include "miscadmin.h"

#include "intake/csv_layout.h"
#include "intake/csv_title.h"
#include "intake/fault.h"
#include "pg/text.h"

#define NO_COLUMN (-1)
#define SHOWN_BYTES 300

typedef struct CsvReader
{
	FileReader reader;
	CsvScanner *scanner;
	int width;       /* of the header */
	int named_width; /* up to its last name */
	int *column_of;  /* each field's; NO_COLUMN where it has no name */
	bool has_header;
	Span header; /* its bytes, if it has several names */
} CsvReader;

/* Moves past the record just scanned. Its bytes stay until the next scan. */
static void
consume(const CsvReader *csv)
{
	csv->reader.window->at += csv->scanner->length;
	csv->reader.window->line += csv->scanner->lines;
}

/* Refuses the header, which is the record just scanned. */
static void
refuse_header(const CsvReader *csv, const char *problem, const char *hint)
{
	int64 line = csv->reader.window->line;

	fault_raise((Fault){CODE_BAD_HEADER, line,
	                    psprintf("the header, at line " INT64_FORMAT ", %s", line, problem), hint});
}

/* What is wrong with the quotes of the record just scanned. */
static const char *
describe_flaw(const CsvScanner *scanner)
{
	return psprintf(
		scanner->flaw == CSV_UNCLOSED
			? "the quote that opens field %d is never closed"
			: "text follows the closing quote of field %d; a quote inside quotes must be doubled",
		scanner->nfields);
}

/*
 * Passes the lines above the header, and notes those that have something on them. Returns the last
 * line among them that looks like a row, or 0.
 */
static int64
skip_to_header(CsvReader *csv, int header)
{
	TitleTest *test;
	int64 row_line = 0;

	if (header <= 0)
		return 0;
	test = title_test_create(csv->scanner, csv->reader.window, header);
	for (int offset = 0; offset < header; offset += csv->scanner->length)
	{
		csv_scan(csv->scanner, csv->reader.window, 0);
		if (!csv_is_empty(csv->scanner))
			csv->reader.skipped = lappend(
				csv->reader.skipped,
				text_shorten(window_show(csv->reader.window, csv->scanner->raw), SHOWN_BYTES));
		if (looks_like_row(test, csv->scanner, offset + csv->scanner->length == header))
			row_line = csv->reader.window->line;
		consume(csv);
	}
	return row_line;
}

/* The names in the header, blank ones too. */
static List *
header_names(CsvReader *csv)
{
	const char *problem = csv_decode(csv->scanner, csv->reader.window);
	int64 line = csv->reader.window->line;
	List *names = NIL;

	if (problem == NULL && csv->scanner->flaw != CSV_SOUND)
		problem = describe_flaw(csv->scanner);
	if (problem == NULL && csv->scanner->nfields > CSV_MAX_FIELDS)
		problem = psprintf("it has more than %d fields", CSV_MAX_FIELDS);
	if (problem != NULL)
		fault_raise((Fault){
			CODE_UNREADABLE, line,
			psprintf("the header, at line " INT64_FORMAT ", cannot be read: %s", line, problem),
			NULL});
	for (int i = 0; i < csv->scanner->nfields; i++)
		names = lappend(names, csv_field_name(csv->scanner, i));
	return names;
}

/*
 * The columns that a header brings. Names differ by more than their case, unless both are expected.
 */
static List *
columns_of_header(const CsvReader *csv, const List *names, const List *likely)
{
	List *columns = NIL;
	ListCell *cell;
	ListCell *earlier;

	foreach (cell, names)
	{
		const char *name = lfirst(cell);

		if (*name == '\0')
			continue;
		CHECK_FOR_INTERRUPTS();
		file_require_name(name, csv->reader.window->line);
		foreach (earlier, columns)
			if (pg_strcasecmp(name, lfirst(earlier)) == 0 &&
			    (strings_find(likely, name) < 0 || strings_find(likely, lfirst(earlier)) < 0))
				refuse_header(csv, psprintf("repeats the name \"%s\"", name), NULL);
		columns = lappend(columns, lfirst(cell));
	}
	return columns;
}

/* Adds names to what is wrong with a header. */
static void
append_names(StringInfo problem, const char *before, const List *names, const char *after)
{
	if (names == NIL)
		return;
	append_separator(problem, ", and ");
	appendStringInfo(problem, "%s \"%s\"%s", before,
	                 text_shorten(strings_join(names, "\", \""), SHOWN_BYTES), after);
}

/* Finds each field's column. The header must have every column once, and no other. */
static void
match_header(CsvReader *csv, const List *names)
{
	const List *columns = csv->reader.columns;
	const List *folded = names_fold(columns);
	bool *found = palloc0(list_length(columns));
	StringInfo problem = makeStringInfo();
	List *unknown = NIL;
	List *missing = NIL;

	for (int i = 0; i < csv->width; i++)
	{
		char *name = list_nth(names, i);
		int column = csv->column_of[i] = name_find_loosely(columns, folded, name);

		csv->named_width = *name != '\0' ? i + 1 : csv->named_width;
		if (column == NO_COLUMN && *name != '\0')
			unknown = lappend(unknown, name);
		else if (column != NO_COLUMN && found[column])
			refuse_header(csv, psprintf("repeats the name \"%s\"", name), NULL);
		else if (column != NO_COLUMN)
			found[column] = true;
	}
	for (int i = 0; i < list_length(columns); i++)
		if (!found[i])
			missing = lappend(missing, list_nth(columns, i));
	append_names(problem, "lacks", missing, "");
	append_names(problem, "has", unknown, ", unknown to the source");
	if (missing != NIL && strings_find(names, "") >= 0)
		appendStringInfo(problem, ", and has a blank name for column %d",
		                 strings_find(names, "") + 1);
	if (problem->len > 0)
		refuse_header(csv, problem->data,
		              psprintf("The source's columns are %s. winnow.alter_source changes them.",
		                       text_shorten(strings_join(columns, ", "), SHOWN_BYTES)));
}

/* Reads the header. */
static void
read_header(CsvReader *csv, const FileRequest *request)
{
	List *names = header_names(csv);

	csv->width = list_length(names);
	csv->column_of = palloc(sizeof(int) * csv->width);
	if (csv->reader.columns == NIL)
		csv->reader.columns = columns_of_header(csv, names, request->likely);
	match_header(csv, names);
	if (list_length(csv->reader.columns) > 1)
		csv->header = (Span){pnstrdup(csv->scanner->raw.data, csv->scanner->raw.length),
		                     csv->scanner->raw.length};
	consume(csv);
}

/* With no header, the fields are the columns in their order. */
static void
match_by_position(CsvReader *csv, const FileRequest *request, int first_width)
{
	if (csv->reader.columns == NIL && first_width != list_length(request->likely))
		fault_raise(
			(Fault){CODE_BAD_HEADER, 1,
		            psprintf("the file has no header, and %d fields for %d columns", first_width,
		                     list_length(request->likely)),
		            "Name its columns, in their order, with columns => ARRAY[...] on the source."});
	if (csv->reader.columns == NIL)
		csv->reader.columns = request->likely;
	csv->named_width = csv->width = list_length(csv->reader.columns);
	csv->column_of = palloc(sizeof(int) * csv->width);
	for (int i = 0; i < csv->width; i++)
		csv->column_of[i] = i;
}

/* Has the record the header's fields? It may leave out the empty ones that have no name. */
static bool
has_right_width(const CsvReader *csv)
{
	const CsvScanner *scanner = csv->scanner;

	return scanner->nfields == csv->width ||
	       (scanner->nfields == csv->named_width &&
	        !csv_field_is_blank(&scanner->fields[scanner->nfields - 1]));
}

/* Sets the values from the fields. An empty field is NULL, unless it is in quotes. */
static void
take_values(CsvReader *csv)
{
	Record *record = &csv->reader.record;

	for (int i = 0; i < csv->scanner->nfields; i++)
	{
		const CsvField *field = &csv->scanner->fields[i];

		if (csv->column_of[i] != NO_COLUMN)
			record->values[csv->column_of[i]] =
				field->text.length > 0 || field->quoted ? csv_field_text(field) : (Span){NULL, 0};
		else if (!csv_field_is_blank(field))
			fault_raise(
				(Fault){CODE_BAD_HEADER, record->line,
			            psprintf("the header has a blank name for column %d, but line " INT64_FORMAT
			                     " has a value there",
			                     i + 1, record->line),
			            "Give the column a name, or remove it."});
	}
}

/* Reads the next record that is not empty. */
static bool
csv_next(FileReader *reader)
{
	CsvReader *csv = (CsvReader *) reader;
	CsvScanner *scanner = csv->scanner;
	const char *problem;

	do
	{
		if (!csv_scan(scanner, reader->window, 0))
			return false;
		reader->record.line = reader->window->line;
		consume(csv);
	} while (csv_is_empty(scanner));

	problem = csv_decode(scanner, reader->window);
	if (problem != NULL)
		file_reject(reader, scanner->raw, CODE_BAD_BYTES, problem);
	else if (scanner->flaw != CSV_SOUND)
		file_reject(reader, scanner->raw, CODE_BAD_RECORD, describe_flaw(scanner));
	else if (scanner->raw.length == csv->header.length &&
	         memcmp(scanner->raw.data, csv->header.data, csv->header.length) == 0)
		file_reject(reader, scanner->raw, CODE_BAD_RECORD, "it repeats the header");
	else if (!has_right_width(csv))
		file_reject(reader, scanner->raw, CODE_BAD_RECORD,
		            psprintf("%d field%s, but the %s has %d", scanner->nfields,
		                     scanner->nfields == 1 ? "" : "s",
		                     csv->has_header ? "header" : "source", csv->width));
	else
		take_values(csv);
	return true;
}

/* Opens a CSV file, and reads its header. */
FileReader *
csv_reader_open(const FileRequest *request, Window *window)
{
	CsvReader *csv = palloc0(sizeof(CsvReader));
	int header;
	int64 row_line;

	csv->reader = (FileReader){.next = csv_next, .window = window, .columns = request->columns};
	csv->has_header = request->options->has_header;
	csv->scanner = csv_find_layout(request, window, &header);
	if (header < 0 && (csv->has_header || request->columns == NIL))
		fault_raise((Fault){CODE_UNREADABLE, 0,
		                    request->options->header_line > 1
		                        ? "the file ends before the line of its header"
		                        : "the file is empty: it has not even a header",
		                    NULL});
	row_line = skip_to_header(csv, header);
	if (row_line > 0 && request->options->header_line == 0)
		refuse_header(
			csv, psprintf("has what looks like a row above it, at line " INT64_FORMAT, row_line),
			psprintf(
				"Move it to the top or, to skip those lines, set the option header to " INT64_FORMAT
				".",
				window->line));
	csv_scan(csv->scanner, window, 0);
	if (csv->has_header)
		read_header(csv, request);
	else
		match_by_position(csv, request, csv->scanner->nfields);
	return &csv->reader;
}
