/* Writing a workbook through libxlsxwriter, in flat memory. */
#include <xlsxwriter.h>

#include "cli/book.h"
#include "cli/sheet.h"
#include "cli/table.h"

#define MAX_CELL_BYTES 32767
#define MAX_NAME_LENGTH 31

/* Widths are in characters. A heading needs room for its filter's button. */
#define MAX_WIDTH 36
#define MIN_WIDTH 8
#define BUTTON_WIDTH 3
#define INPUT_WIDTH 22

#define LINE_HEIGHT 15
#define MAX_LINES 12
#define GRID_COLOUR 0xD9D9D9

typedef struct BookColumn
{
	int width;
	Style style;
	bool is_hidden;
} BookColumn;

struct Book
{
	const char *path;
	lxw_workbook *workbook;
	lxw_format *formats[STYLES];
	lxw_worksheet *lists;
	int list_rows;

	/* Of the current sheet. */
	lxw_worksheet *sheet;
	BookColumn columns[LXW_COL_MAX];
	int ncolumns;
	int rows;
	int lines; /* of text that the last row has room for */
};

static void
require(const Book *book, lxw_error error)
{
	if (error != LXW_NO_ERROR)
		fail(EXIT_FAILED, format("could not write \"%s\": %s", book->path, lxw_strerror(error)),
		     NULL);
}

static lxw_format *
add_format(lxw_workbook *workbook, Style style)
{
	static const struct
	{
		lxw_color_t ink;
		lxw_color_t fill;
	} colours[STYLES] = {[STYLE_FAILED] = {0x9C0006, 0xFFC7CE},
	                     [STYLE_REASON] = {0x9C0006, 0},
	                     [STYLE_NOTE] = {0x6B6B6B, 0},
	                     [STYLE_INPUT] = {0, 0xFFF8DC},
	                     [STYLE_HEADING] = {0xFFFFFF, 0x44546A}};
	lxw_format *made = workbook_add_format(workbook);

	format_set_num_format(made, "@");
	format_set_align(made, LXW_ALIGN_VERTICAL_TOP);
	format_set_border(made, LXW_BORDER_THIN);
	format_set_border_color(made, GRID_COLOUR);
	if (colours[style].ink != 0)
		format_set_font_color(made, colours[style].ink);
	if (colours[style].fill != 0)
		format_set_bg_color(made, colours[style].fill);
	if (style == STYLE_HEADING)
		format_set_bold(made);
	if (style == STYLE_REASON)
		format_set_text_wrap(made);
	return made;
}

Book *
book_open(const char *path)
{
	Book *book = allocate(sizeof(Book));

	book->path = path;
	book->workbook = workbook_new_opt(
		path, &(lxw_workbook_options){.constant_memory = LXW_TRUE, .tmpdir = getenv("TMPDIR")});
	require(book, book->workbook ? LXW_NO_ERROR : LXW_ERROR_MEMORY_MALLOC_FAILED);
	for (Style style = 0; style < STYLES; style++)
		book->formats[style] = add_format(book->workbook, style);
	return book;
}

/* Does a text start with an escape like _x000D_? LibreOffice also takes _xD_ for one. */
static bool
looks_escaped(const char *text)
{
	size_t digits =
		text[0] == '_' && text[1] == 'x' ? strspn(text + 2, "0123456789abcdefABCDEF") : 0;

	return digits > 0 && digits <= 4 && text[2 + digits] == '_';
}

/* A text with the escapes of a workbook for what XML cannot hold. */
static char *
escaped(const char *text)
{
	char *valid = as_utf8(text);
	char *cell = allocate(7 * strlen(valid) + 1);
	char *end = cell;

	for (const char *at = valid; *at != '\0'; at++)
	{
		unsigned char c = *at;

		if (strncmp(at, "\xEF\xBF\xBE", 3) == 0 || strncmp(at, "\xEF\xBF\xBF", 3) == 0)
		{
			at += 2;
			end = stpcpy(end, *at == '\xBE' ? "_xFFFE_" : "_xFFFF_");
		}
		else if ((c < ' ' && c != '\t' && c != '\n') || looks_escaped(at))
			end += sprintf(end, "_x%04X_", c);
		else
			*end++ = *at;
	}
	free(valid);
	return cell;
}

static void
write_cell(Book *book, lxw_worksheet *sheet, int row, int column, const char *text, Style style)
{
	char *cell = escaped(text ? text : "");

	require(book, worksheet_write_string(sheet, row, column,
	                                     strlen(cell) > MAX_CELL_BYTES ? TOO_LONG : cell,
	                                     book->formats[style]));
	free(cell);
}

/* Gives the current sheet its widths, its filter and its frozen header. */
static void
end_sheet(Book *book)
{
	if (book->ncolumns == 0)
		return;
	for (int i = 0; i < book->ncolumns; i++)
	{
		const BookColumn *column = &book->columns[i];

		require(book, worksheet_set_column_opt(
						  book->sheet, i, i, column->width > MAX_WIDTH ? MAX_WIDTH : column->width,
						  book->formats[column->style == STYLE_INPUT ? STYLE_VALUE : column->style],
						  &(lxw_row_col_options){.hidden = column->is_hidden}));
	}
	require(book, worksheet_autofilter(book->sheet, 0, 0, book->rows, book->ncolumns - 1));
	worksheet_freeze_panes(book->sheet, 1, 1);
	worksheet_set_landscape(book->sheet);
	worksheet_fit_to_pages(book->sheet, 1, 0);
}

static lxw_worksheet *
new_sheet(Book *book, const char *name)
{
	lxw_worksheet *sheet = workbook_add_worksheet(book->workbook, name);

	require(book, sheet ? LXW_NO_ERROR : LXW_ERROR_CREATING_TMPFILE);
	return sheet;
}

void
book_add_sheet(Book *book, const char *name)
{
	char *unique = format("%.*s", MAX_NAME_LENGTH, name);

	end_sheet(book);
	for (int n = 2; workbook_get_worksheet_by_name(book->workbook, unique) != NULL; n++)
		unique = format("%.*s %d", MAX_NAME_LENGTH - snprintf(NULL, 0, " %d", n), name, n);
	book->sheet = new_sheet(book, unique);
	book->ncolumns = book->rows = 0;
	if (book->lists != NULL)
		return;
	book->lists = new_sheet(book, LISTS_SHEET);
	worksheet_hide(book->lists);
}

int
book_add_column(Book *book, const char *heading, Style style, bool is_hidden)
{
	require(book,
	        book->ncolumns < LXW_COL_MAX ? LXW_NO_ERROR : LXW_ERROR_WORKSHEET_INDEX_OUT_OF_RANGE);
	book->columns[book->ncolumns] = (BookColumn){
		larger(text_width(heading) + BUTTON_WIDTH, style == STYLE_INPUT ? INPUT_WIDTH : MIN_WIDTH),
		style, is_hidden};
	write_cell(book, book->sheet, 0, book->ncolumns, heading, STYLE_HEADING);
	return book->ncolumns++;
}

/* Makes the last row high enough for a text that wraps. LibreOffice would not. */
static void
make_room(Book *book, const char *text)
{
	int lines = 1 + text_width(text) / (MAX_WIDTH - 1);

	for (const char *at = text; (at = strchr(at, '\n')) != NULL; at++)
		lines++;
	lines = lines > MAX_LINES ? MAX_LINES : lines;
	if (lines <= book->lines)
		return;
	book->lines = lines;
	require(book, worksheet_set_row(book->sheet, book->rows, lines * LINE_HEIGHT, NULL));
}

void
book_write(Book *book, int row, int column, const char *text, Style style)
{
	if (text != NULL && book->columns[column].width < MAX_WIDTH)
		book->columns[column].width = larger(book->columns[column].width, text_width(text) + 2);
	book->lines = row == book->rows ? book->lines : 1;
	book->rows = row;
	write_cell(book, book->sheet, row, column, text, style);
	if (style == STYLE_REASON && text != NULL)
		make_room(book, text);
}

/* Another value draws no complaint, since the rules may turn it into one of these. */
void
book_offer(Book *book, int column, int rows, const PGresult *choices)
{
	int count = PQntuples(choices);
	lxw_data_validation list = {
		.validate = LXW_VALIDATION_TYPE_LIST_FORMULA,
		.show_error = LXW_VALIDATION_OFF,
		.value_formula =
			format("=" LISTS_SHEET "!$A$%d:$A$%d", book->list_rows + 1, book->list_rows + count)};

	if (count == 0 || book->list_rows + count > BOOK_MAX_ROWS)
		return;
	for (int i = 0; i < count; i++)
		write_cell(book, book->lists, book->list_rows++, 0, PQgetvalue(choices, i, 0), STYLE_VALUE);
	require(book, worksheet_data_validation_range(book->sheet, 1, column, rows, column, &list));
}

void
book_close(Book *book)
{
	end_sheet(book);
	require(book, workbook_close(book->workbook));
}
