/* Reading CSV: from its header to the columns, and from each record to their values. */
#include "postgres.h"

#include "miscadmin.h"

#include "intake/csv_layout.h"
#include "intake/csv_title.h"
#include "intake/csv_total.h"
#include "intake/fault.h"
#include "pg/chunk.h"
#include "pg/text.h"

#define NO_COLUMN (-1)
#define OUR_COLUMN (-2) /* the _row of a file that was copied from a stage table */
#define SHOWN_BYTES 300

/* Whether a record is the header again. */
typedef enum Repeat
{
	REPEAT_NONE,
	REPEAT_BUT_CASE, /* which may be a row, as key,Value is in a list of labels */
	REPEAT_SURE
} Repeat;

typedef struct CsvReader
{
	FileReader reader;
	CsvScanner *scanner;
	int width;       /* of the header */
	int named_width; /* up to its last name */
	int *column_of;  /* each field's; NO_COLUMN where it has no name */
	bool has_header;
	int spare; /* empty fields that the rows have past the header's */
	TotalLine total;

	/* To know the header again, if it has several names: those, and the bytes that they start with.
	 */
	List *names;
	bool starts_name[256];
} CsvReader;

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
		csv_consume(csv->scanner, csv->reader.window);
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
		if (column == NO_COLUMN && strcmp(name, ROW_NUMBER) == 0)
			csv->column_of[i] = OUR_COLUMN;
		else if (column == NO_COLUMN && *name != '\0')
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

/* Refuses what "winnow rejects" wrote, whose cells have apostrophes that only "winnow fix" removes.
 */
static void
refuse_sheet(const CsvReader *csv, const List *names, const FileRequest *request)
{
	if (request->content.batch_id != 0 && strings_find(names, "_reject_id") >= 0 &&
	    strings_find(names, "_write_off") >= 0 && strings_find(request->likely, "_reject_id") < 0 &&
	    strings_find(request->columns, "_reject_id") < 0)
		refuse_header(csv, "is that of a sheet of rejects", "Give the file to \"winnow fix\".");
}

/* Notes the header's names, to know them again. */
static void
remember_names(CsvReader *csv, List *names)
{
	ListCell *cell;

	csv->names = names;
	foreach (cell, names)
	{
		unsigned char first = *(const unsigned char *) lfirst(cell);

		csv->starts_name[pg_ascii_toupper(first)] = csv->starts_name[pg_ascii_tolower(first)] =
			true;
	}
}

/* Reads the header. */
static void
read_header(CsvReader *csv, const FileRequest *request)
{
	List *names = header_names(csv);

	refuse_sheet(csv, names, request);
	csv->width = list_length(names);
	csv->column_of = palloc(sizeof(int) * csv->width);
	if (csv->reader.columns == NIL)
		csv->reader.columns = columns_of_header(csv, names, request->likely);
	match_header(csv, names);
	if (list_length(csv->reader.columns) > 1)
		remember_names(csv, names);
	csv_consume(csv->scanner, csv->reader.window);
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

/* Is a text one of the header's names, in any case? */
static bool
is_name(const CsvReader *csv, Span text)
{
	ListCell *cell;

	if (!csv->starts_name[(unsigned char) text.data[0]])
		return false;
	foreach (cell, csv->names)
		if (span_is_word(text, lfirst(cell)))
			return true;
	return false;
}

/* Has the record each of the header's names? A row of flags may have one of them many times. */
static bool
has_every_name(const CsvReader *csv)
{
	ListCell *cell;

	foreach (cell, csv->names)
	{
		bool found = *(const char *) lfirst(cell) == '\0';

		for (int i = 0; i < csv->scanner->nfields && !found; i++)
			found = span_is_word(span_trim(csv->scanner->fields[i].text), lfirst(cell));
		if (!found)
			return false;
	}
	return true;
}

/* Is the record the header again, as in files that were joined? Its order must be the same. */
static Repeat
repeats_header(const CsvReader *csv)
{
	const CsvScanner *scanner = csv->scanner;
	int64 line = csv->reader.record.line;
	bool in_order = true;
	bool in_case = true;

	if (csv->names == NIL || scanner->nfields < csv->named_width ||
	    scanner->nfields > csv->width + csv->spare)
		return REPEAT_NONE;
	for (int i = 0; i < scanner->nfields; i++)
	{
		Span text = span_trim(csv_field_text(&scanner->fields[i]));
		const char *name = i < csv->width ? list_nth(csv->names, i) : "";

		if (text.length > 0 && !is_name(csv, text))
			return REPEAT_NONE;
		in_order &= span_is_word(text, name);
		in_case &= strncmp(name, text.data, text.length) == 0;
	}
	if (!in_order && has_every_name(csv))
		fault_raise((Fault){CODE_BAD_HEADER, line,
		                    psprintf("line " INT64_FORMAT
		                             " is the header again, with its columns in another order",
		                             line),
		                    "Send each of the files that were joined on its own."});
	if (!in_order)
		return REPEAT_NONE;
	return in_case ? REPEAT_SURE : REPEAT_BUT_CASE;
}

/*
 * Has the record the header's fields? It may leave out the empty ones that have no name, and must
 * have the spare ones of the other rows unless it does.
 */
static bool
has_right_width(const CsvReader *csv)
{
	const CsvScanner *scanner = csv->scanner;

	return (scanner->nfields == csv->width + csv->spare &&
	        csv_is_blank_from(scanner, csv->width)) ||
	       (scanner->nfields == csv->named_width &&
	        !csv_field_is_blank(&scanner->fields[scanner->nfields - 1]));
}

/* What is wrong with the number of the record's fields. */
static const char *
describe_width(const CsvReader *csv)
{
	int count = csv->scanner->nfields;
	const char *whose = csv->has_header ? "header" : "source";

	if (count == csv->width)
		return psprintf("%d fields, but the rows above have %d", count, count + csv->spare);
	return psprintf("%d field%s, but the %s has %d%s", count, count == 1 ? "" : "s", whose,
	                csv->width,
	                count > csv->width && csv_is_blank_from(csv->scanner, csv->width)
	                    ? "; it ends in a separator, or a value with one lacks its quotes"
	                    : "");
}

/* Sets the values from the fields. An empty field is NULL, unless it is in quotes. */
static void
take_values(CsvReader *csv)
{
	Record *record = &csv->reader.record;

	for (int i = 0; i < Min(csv->scanner->nfields, csv->width); i++)
	{
		const CsvField *field = &csv->scanner->fields[i];

		if (csv->column_of[i] >= 0)
			record->values[csv->column_of[i]] =
				field->text.length > 0 || field->quoted ? csv_field_text(field) : (Span){NULL, 0};
		else if (csv->column_of[i] == NO_COLUMN && !csv_field_is_blank(field))
			fault_raise(
				(Fault){CODE_BAD_HEADER, record->line,
			            psprintf("the header has a blank name for column %d, but line " INT64_FORMAT
			                     " has a value there",
			                     i + 1, record->line),
			            "Give the column a name, or remove it."});
	}
}

/* Reads the next record that is not empty, the header again or the line of totals. */
static bool
csv_next(FileReader *reader)
{
	CsvReader *csv = (CsvReader *) reader;
	CsvScanner *scanner = csv->scanner;
	const char *problem;
	Repeat repeat;

	do
	{
		window_skip_mark(reader->window);
		if (!csv_scan(scanner, reader->window, 0))
			return false;
		reader->record.line = reader->window->line;
		csv_consume(csv->scanner, csv->reader.window);
		problem = csv_decode(scanner, reader->window);
		repeat = problem == NULL && scanner->flaw == CSV_SOUND ? repeats_header(csv) : REPEAT_NONE;
		reader->headers += repeat == REPEAT_SURE;
	} while (csv_is_empty(scanner) || repeat == REPEAT_SURE ||
	         (csv->total.is_sure && reader->record.line == csv->total.line));

	if (problem != NULL)
		file_reject(reader, scanner->raw, CODE_BAD_BYTES, problem);
	else if (scanner->flaw != CSV_SOUND)
		file_reject(reader, scanner->raw, CODE_BAD_RECORD, describe_flaw(scanner));
	else if (repeat == REPEAT_BUT_CASE)
		file_reject(reader, scanner->raw, CODE_BAD_RECORD,
		            "it may be the header again; write it off or, if it is a row, fix it");
	else if (reader->record.line == csv->total.line)
		file_reject(reader, scanner->raw, CODE_BAD_RECORD,
		            "it may be a line of totals; write it off or, if it is a row, send the file "
		            "with the option keep_total");
	else if (!has_right_width(csv))
		file_reject(reader, scanner->raw, CODE_BAD_RECORD, describe_width(csv));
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
	csv->spare = csv_spare_fields(csv->scanner, window, csv->width);
	if (!request->options->keep_total)
		csv->total = csv_find_total(csv->scanner, window, csv->named_width);
	csv->reader.total = csv->total.is_sure ? text_shorten(csv->total.shown, SHOWN_BYTES) : NULL;
	return &csv->reader;
}
