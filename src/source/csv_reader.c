/* From each record of a CSV file, or of its like, to the columns' values. */
#include "postgres.h"

#include "miscadmin.h"

#include "source/csv_decode.h"
#include "source/csv_doubt.h"
#include "source/csv_footer.h"
#include "source/csv_reader.h"
#include "source/csv_total.h"
#include "source/fault.h"
#include "value/format.h"
#include "value/marking.h"

typedef struct CsvReader
{
	FileReader reader;
	const ReadOptions *options;
	CsvScanner *scanner;
	const Header *header;
	int64 first_row; /* its offset */
	bool sees_end;
	Footer footer;
	TotalTest *totals; /* NULL if they are rows */
	List *total_lines; /* the first of those that have been skipped */
	int64 ntotals;

	bool is_plain; /* a field that is not empty is its value, unless it starts with a backslash */
	bool doubts_escapes; /* no option says what a backslash means */
	bool watches_points; /* it has semicolons, and has not yet put a point in doubt */
	int64 escaped_line;  /* the last that ended in one */

	/* By column, for a sheet's numbers: the table has it, and has it as text. */
	bool *is_in_table;
	bool *is_text;
} CsvReader;

static char *
csv_show_record(const FileReader *reader)
{
	return csv_show(((const CsvReader *) reader)->scanner, reader->window);
}

/*
 * Has the record the header's fields? It may leave out the empty ones that have no name, and must
 * have the spare ones of the other rows unless it does.
 */
static bool
has_right_width(const CsvReader *csv)
{
	const CsvScanner *scanner = csv->scanner;
	const Header *header = csv->header;
	bool ignores_extra = csv->options->extra_columns == EXTRA_IGNORE;
	int count = scanner->nfields;

	if (count > header->width && ignores_extra && scanner->dialect.format == FORMAT_XLSX)
		return true;
	if (count > header->width)
		return (count == header->rows.width || ignores_extra) &&
		       csv_is_blank_from(scanner, header->width);
	if (count == header->rows.width || csv->options->pads_short_rows)
		return true;
	return (count == header->width && header->rows.width < count) ||
	       (count == header->named_width && !csv_field_is_blank(&scanner->fields[count - 1]));
}

static bool
is_among_notes(const CsvReader *csv)
{
	return csv->footer.notes_line > 0 && csv->reader.record.line >= csv->footer.notes_line;
}

/* What is wrong with the number of the record's fields, and what would cure it. */
static const char *
describe_width(const CsvReader *csv)
{
	const Header *header = csv->header;
	int count = csv->scanner->nfields;
	const char *problem = psprintf("%d field%s, but the %s has %d", count, count == 1 ? "" : "s",
	                               header->line > 0 ? "header" : "source", header->width);

	if (csv->scanner->dialect.format == FORMAT_FIXED)
		problem = count > header->width
		              ? "the line is longer than the option widths says"
		              : psprintf("the line ends in field %d of %d", count, header->width);
	for (int i = 0; i < csv_known_fields(csv->scanner) && count > header->width; i++)
		if (csv->options->quote == NULL && bytes_start_with(csv->scanner->fields[i].text, "'"))
			return psprintf("%s; if fields are in single quotes, set the option quote to \"'\"",
			                problem);
	if (count == header->width)
		return psprintf("%d fields, but the rows above have %d", count, header->rows.width);
	if (count > header->width)
		return csv_is_blank_from(csv->scanner, header->width)
		           ? psprintf("%s; a value with a separator may lack its quotes, but if the line "
		                      "only ends in one, set the option extra_columns to \"ignore\"",
		                      problem)
		           : problem;
	if (is_among_notes(csv))
		problem = psprintf("%s; if it is no row, set the option skip_footer to %d", problem,
		                   csv->footer.notes_lines);
	if (is_among_notes(csv) && count == 1)
		return problem;
	return psprintf("%s; if the rest are NULL, set the option short_rows to \"pad\"", problem);
}

static Span
digits_of(Span text)
{
	char *digits = palloc(text.length);
	int length = 0;

	for (int i = 0; i < text.length; i++)
		if (is_digit(text.data[i]))
			digits[length++] = text.data[i];
	return (Span){digits, length};
}

/* A cell's number is spelt as the source's are, unless it stays text. */
static Span
cell_value(CsvReader *csv, const CsvField *field, int column)
{
	const char *name;

	if (field->kind == CELL_NUMBER)
		return csv->options->decimal_comma && !csv->is_text[column]
		           ? json_with_decimal_comma(field->text)
		           : field->text;
	if (field->kind == CELL_CODE)
		return csv->is_in_table[column] && !csv->is_text[column] ? digits_of(field->text)
		                                                         : field->text;
	name = list_nth(csv->reader.columns, column);
	reader_reject(
		&csv->reader, CODE_BAD_RECORD,
		field->text.data[0] == '='
			? psprintf("the cell for \"%s\" has a formula with no stored value; open the "
	                   "workbook in a spreadsheet, and save it",
	                   name)
			: psprintf("the cell for \"%s\" has the error %s; if it means no value, add it "
	                   "to the option nulls",
	                   name, span_quote(field->text)));
	return field->text;
}

/*
 * An empty field is NULL, unless it is in quotes. A word for NULL is text in quotes, as for COPY,
 * unless the file has every value in them.
 */
static pg_noinline Span
field_value(CsvReader *csv, const CsvField *field, int column)
{
	const Span null = {NULL, 0};
	Span text = field->text;

	if (field->kind == CELL_NULL ||
	    (text.length == 0 && !field->quoted && csv->scanner->dialect.format != FORMAT_TEXT))
		return null;
	if ((!field->quoted || text.length == 0 || csv->header->rows.quotes_all) &&
	    reader_means_null(&csv->reader, column, text))
		return null;
	if (csv->doubts_escapes && !field->quoted && text.length == 2 &&
	    memcmp(text.data, "\\N", 2) == 0)
		csv_refuse_escapes(csv->reader.record.line, "has \\N for a field");
	return field->kind == CELL_TEXT ? text : cell_value(csv, field, column);
}

static void
refuse_unnamed_value(int64 line, int field)
{
	fault_raise((Fault){CODE_BAD_HEADER, line,
	                    psprintf("the header has a blank name for column %d, but line " INT64_FORMAT
	                             " has a value there; give the column a name, or set the option "
	                             "extra_columns to \"ignore\"",
	                             field + 1, line),
	                    NULL});
}

static void
take_values(CsvReader *csv)
{
	const CsvField *fields = csv->scanner->fields;
	const int *column_of = csv->header->column_of;
	Span *values = csv->reader.record.values;
	int count = Min(csv->scanner->nfields, csv->header->width);
	bool is_plain = csv->is_plain;

	if (unlikely(count < csv->header->named_width))
		memset(values, 0, sizeof(Span) * list_length(csv->reader.columns));
	for (int i = 0; i < count; i++)
	{
		const CsvField *field = &fields[i];
		int column = column_of[i];

		if (unlikely(column < 0))
		{
			if (column == NO_COLUMN && !csv_field_is_blank(field))
				refuse_unnamed_value(csv->reader.record.line, i);
		}
		else if (is_plain && field->text.length > 0 && field->text.data[0] != '\\' &&
		         field->kind == CELL_TEXT)
			values[column] = field->text;
		else
			values[column] = field_value(csv, field, column);
	}
	/* A row with an error cell keeps its other values, so that a fix need not find them again. */
	if (unlikely(csv->reader.record.problem != NULL))
		csv->reader.record.raw = reader_values_json(&csv->reader);
}

static void
watch_points(CsvReader *csv)
{
	const int group = (int) strlen(".000");

	for (int i = 0; i < csv_known_fields(csv->scanner); i++)
	{
		Span text = span_trim(csv->scanner->fields[i].text);

		if (text.length > group && text.data[text.length - group] == '.' &&
		    marking_of(text) == MARKING_UNSURE)
			csv->reader.doubts_points = true;
	}
	csv->watches_points = !csv->reader.doubts_points;
}

/* What keeps the record just decoded from being a row, or NULL. */
static const char *
find_problem(CsvReader *csv, Repeat repeat, TotalVerdict total)
{
	const CsvScanner *scanner = csv->scanner;
	int64 line = csv->reader.record.line;

	if (scanner->flaw != CSV_SOUND)
		return csv_describe_flaw(scanner, csv->options);
	if (unlikely(scanner->lines > 1) && csv->options->quote == NULL &&
	    csv_swallows_rows(scanner, csv->header->rows.width))
		return psprintf(
			"a quote that opens here takes in the next %d line%s, where there are whole "
			"rows; set the option quote to \"\" if quotes are only text in this file, or "
			"else to the double quote",
			scanner->lines - 1, scanner->lines == 2 ? "" : "s");
	if (repeat == REPEAT_BUT_CASE)
		return "it may be the header again; write it off or, if it is a row, fix it";
	if (total == TOTAL_PERHAPS)
		return "it may be a line of totals; write it off or, if it is a row, set the option keep_total";
	if (!has_right_width(csv))
	{
		if (csv->escaped_line == line - 1)
			csv_refuse_escapes(line - 1, "ends in a backslash and goes on in the next");
		if (csv->doubts_escapes && scanner->nfields > csv->header->width &&
		    memmem(scanner->raw.data, scanner->raw.length, "\\\t", 2) != NULL)
			csv_refuse_escapes(line, "has a backslash before a tab too many");
		return describe_width(csv);
	}
	if (is_among_notes(csv))
		return psprintf(
			"it may be a note below the rows; set the option skip_footer to %d or, if it "
			"is a row, to 0",
			csv->footer.notes_lines);
	return NULL;
}

/* Scans the next record and moves past it. */
static bool
next_record(CsvReader *csv)
{
	Window *window = csv->reader.window;

	if (unlikely(!csv->sees_end && (window->is_last || !window_has(window, FOOTER_BYTES))))
	{
		MemoryContext caller = MemoryContextSwitchTo(csv->reader.memory);

		csv->sees_end = true;
		csv->footer = csv_find_footer(&csv->reader, csv->scanner, csv->header, csv->first_row);
		MemoryContextSwitchTo(caller);
	}
	window_skip_mark(window);
	if (!csv_scan(csv->scanner, window, 0))
		return false;
	csv->reader.record.line = window->line;
	csv->reader.record.lines = csv->scanner->lines;
	csv_consume(csv->scanner, window);
	return true;
}

/* Is the record just read a line of totals? One that surely is, is noted as skipped. */
static TotalVerdict
check_total(CsvReader *csv)
{
	bool is_last = csv->sees_end && csv->reader.record.line >= csv->footer.last_row_line;
	TotalVerdict verdict =
		csv->totals ? total_test(csv->totals, csv->scanner, is_last) : TOTAL_NONE;

	if (verdict == TOTAL_SURE && ++csv->ntotals <= MAX_SKIPPED_LINES)
	{
		MemoryContext caller = MemoryContextSwitchTo(csv->reader.memory);

		csv->total_lines = lappend(csv->total_lines, csv_show_record(&csv->reader));
		MemoryContextSwitchTo(caller);
	}
	return verdict;
}

static void
tell_totals(CsvReader *csv)
{
	reader_skip(&csv->reader,
	            csv->ntotals == 1 ? "as a line of totals"
	                              : psprintf(INT64_FORMAT " lines of totals", csv->ntotals),
	            csv->total_lines);
	csv->total_lines = NIL;
}

/* Reads the next record that is not empty, the header again or a line of totals. */
static bool
csv_next(FileReader *reader)
{
	CsvReader *csv = (CsvReader *) reader;
	CsvScanner *scanner = csv->scanner;
	Record *record = &reader->record;
	const char *problem = NULL;
	Repeat repeat = REPEAT_NONE;
	TotalVerdict total = TOTAL_NONE;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (!next_record(csv))
		{
			tell_totals(csv);
			return false;
		}
		if (csv_is_empty(scanner) || (total = check_total(csv)) == TOTAL_SURE)
			continue;
		problem = csv_decode(scanner, reader->window);
		repeat = problem == NULL && scanner->flaw == CSV_SOUND
		             ? csv_repeats_header(csv->header, scanner, record->line)
		             : REPEAT_NONE;
		if (repeat != REPEAT_SURE)
			break;
		reader->headers++;
	}
	if (problem != NULL)
		reader_reject(reader, CODE_BAD_BYTES, problem);
	else if ((problem = find_problem(csv, repeat, total)) != NULL)
		reader_reject(reader, CODE_BAD_RECORD, problem);
	else
		take_values(csv);
	if (csv->watches_points)
		watch_points(csv);
	if (unlikely(scanner->raw.data[scanner->raw.length - 1] == '\\') && csv->doubts_escapes)
		csv->escaped_line = record->line + record->lines - 1;
	return true;
}

FileReader *
csv_reader_open(const FileRequest *request, Window *window, FileFormat format)
{
	CsvReader *csv = (CsvReader *) reader_create(sizeof(CsvReader), request, window);
	const ReadOptions *options = request->options;
	CsvLayout layout = csv_find_layout(request, window, format);

	csv->reader.next = csv_next;
	csv->reader.show = csv_show_record;
	csv->options = options;
	csv->scanner = layout.scanner;
	csv->header = csv_read_header(&csv->reader, &layout);
	csv->first_row = window_offset(window);
	if (!options->keep_total && csv->header->named_width > 1)
		csv->totals = total_test_create(window, csv->header->named_width);
	csv->is_plain = csv->reader.nulls == NULL;
	csv->doubts_escapes =
		format == FORMAT_CSV && options->format == FORMAT_UNKNOWN && options->escape == '\0';
	csv->watches_points = span_is_word(layout.scanner->dialect.delimiter, ";");
	csv->escaped_line = -1;
	if (format == FORMAT_XLSX)
	{
		csv->is_text = reader_columns_among(
			&csv->reader, list_concat_copy(request->likely_text, request->likely_json));
		csv->is_in_table = reader_columns_among(&csv->reader, request->likely);
	}
	return &csv->reader;
}
