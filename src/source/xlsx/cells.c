/* From a cell's type, style and value to its text. */
#include "postgres.h"

#include "source/csv_scan.h"
#include "source/fault.h"
#include "source/xlsx/cells.h"

#define MAX_ROWS 20000000 /* Excel has 1,048,576 */
#define MAX_NUMBER_DIGITS 9
#define MAX_COLUMN_LETTERS 3

static void
refuse_cell(const CellWriter *writer, const char *problem)
{
	fault_raise((Fault){
		CODE_UNREADABLE, writer->row,
		psprintf("the workbook cannot be read: in sheet \"%s\", at row " INT64_FORMAT ", %s",
	             writer->sheet->name, writer->row, problem),
		NULL});
}

/* The number that some digits spell, or -1. */
static inline int
number_of(Span digits)
{
	int number = 0;

	if (digits.length == 0 || digits.length > MAX_NUMBER_DIGITS)
		return -1;
	for (int i = 0; i < digits.length; i++)
	{
		if (!is_digit(digits.data[i]))
			return -1;
		number = number * 10 + (digits.data[i] - '0');
	}
	return number;
}

static inline int
column_of(Span reference)
{
	int column = 0;

	for (int i = 0;
	     i < Min(reference.length, MAX_COLUMN_LETTERS + 1) && is_letter(reference.data[i]); i++)
		column = column * 26 + (reference.data[i] | ('a' - 'A')) - 'a' + 1;
	return column;
}

void
cells_begin_row(CellWriter *writer, Span number)
{
	int64 row = number.data ? number_of(number) : writer->row + 1;

	if (row <= writer->row || row > MAX_ROWS)
		refuse_cell(writer, psprintf("the next row is out of order, or past number %d", MAX_ROWS));
	writer->row = row;
	writer->column = 0;
}

/* Moves on to the current cell. Empty rows and cells are written only when a value follows. */
static inline void
reach_cell(CellWriter *writer)
{
	for (; writer->lines < writer->row - 1; writer->lines++, writer->tabs = 0)
		appendStringInfoCharMacro(writer->out, '\n');
	for (; writer->tabs < writer->column - 1; writer->tabs++)
		appendStringInfoCharMacro(writer->out, '\t');
}

/* Copies a text and looks at it in one pass. It counts only if nothing in it needs an escape. */
static inline bool
append_if_plain(StringInfo out, Span text)
{
	bool is_plain = true;
	char *to;

	if (unlikely(out->maxlen - out->len <= text.length))
		enlargeStringInfo(out, text.length);
	to = out->data + out->len;
	for (int i = 0; i < text.length; i++)
	{
		char c = to[i] = text.data[i];

		if (unlikely((uint8) c < ' ' || c == '\\'))
			is_plain = false;
	}
	out->len += is_plain ? text.length : 0;
	return is_plain;
}

/*
 * Control characters are escaped, and the first byte of what could be taken for a byte order mark.
 */
static void
append_text(StringInfo out, Span text)
{
	if (likely(text.data[0] != '\xEF' && append_if_plain(out, text)))
		return;
	for (int i = 0; i < text.length; i++)
	{
		uint8 c = text.data[i];

		if (c == '\\' || c == '\n' || c == '\t')
			appendStringInfoString(out, c == '\\' ? "\\\\" : c == '\n' ? "\\n" : "\\t");
		else if (c < ' ' || (i == 0 && bytes_start_with(text, "\xEF\xBB\xBF")))
			appendStringInfo(out, "\\%03o", c);
		else
			appendStringInfoCharMacro(out, c);
	}
}

static pg_attribute_always_inline bool
has_type(const Cell *cell, const char *type)
{
	return cell->type.data != NULL && (size_t) cell->type.length == strlen(type) &&
	       memcmp(cell->type.data, type, strlen(type)) == 0;
}

static void
append_error(StringInfo out, Span error)
{
	appendStringInfoChar(out, CELL_ERROR);
	append_text(out, error);
}

/* A value that is no number, such as NaN, is one that the spreadsheet would show as an error. */
static void
append_number(const CellWriter *writer, const Cell *cell)
{
	static const NumberFormat general = {0};
	const Workbook *workbook = writer->sheet->workbook;
	int style = cell->style.data ? number_of(cell->style) : 0;
	bool is_styled = style >= 0 && style < list_length(workbook->styles);

	if (!number_append(writer->out, cell->value,
	                   is_styled ? list_nth(workbook->styles, style) : &general,
	                   workbook->from_1904))
		append_error(writer->out, cell->value);
}

void
cells_add(CellWriter *writer, const Cell *cell)
{
	int column = cell->reference.data ? column_of(cell->reference) : writer->column + 1;
	bool is_number = cell->type.data == NULL || has_type(cell, "n");
	Span value = cell->value;

	if (column <= writer->column || column > CSV_MAX_FIELDS || writer->row == 0)
		refuse_cell(writer, "a cell is out of order, or past the last column");
	writer->column = column;
	if (has_type(cell, "s") && value.length > 0)
	{
		value = shared_string(writer->sheet->workbook->strings, number_of(span_trim(value)));
		if (value.data == NULL)
			refuse_cell(writer, "a cell refers to a string that is not there");
	}
	if (value.length == 0 && !(cell->has_formula && (is_number || value.data == NULL)))
		return;
	if (unlikely(writer->out->len > 4 * MAX_RECORD_BYTES))
		window_refuse_long(writer->row);
	reach_cell(writer);
	if (value.length == 0)
		append_error(writer->out, span_of("="));
	else if (is_number)
		append_number(writer, cell);
	else if (has_type(cell, "e"))
		append_error(writer->out, value);
	else if (has_type(cell, "b"))
		appendStringInfoString(writer->out, strchr("0fF", *value.data) ? "false" : "true");
	else
		append_text(writer->out, value);
}
