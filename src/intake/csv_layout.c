/*
 * Finding a CSV file's delimiter and header. The header is the row that has most of the names that
 * are expected. Where no row has them, it is the first row that is about as wide as the data.
 */
#include "postgres.h"

#include "intake/csv_layout.h"

#define SAMPLE_ROWS 100
#define SAMPLE_BYTES (4 * 1024 * 1024)

typedef struct SampleRow
{
	int offset;
	int width;
	int filled;  /* fields that are not blank */
	int matches; /* fields that are an expected name */
} SampleRow;

/* How the file reads with one delimiter. */
typedef struct Layout
{
	CsvScanner *scanner;
	SampleRow header;
	int width;  /* that most rows have */
	int agreed; /* how many have it */
} Layout;

typedef struct Search
{
	const ReadOptions *options;
	Window *window;
	const List *names;
	const List *folded;
} Search;

/* A field as a name. */
char *
csv_field_name(const CsvScanner *scanner, int field)
{
	Span name = span_trim(csv_field_text(&scanner->fields[field]));

	return pnstrdup(name.data, name.length);
}

/* Describes the record just scanned. */
static SampleRow
sample_row(const Search *search, CsvScanner *scanner, int offset)
{
	/* The fields of a record with a flaw stay in the file's encoding. */
	bool is_text = scanner->flaw == CSV_SOUND && csv_decode(scanner, search->window) == NULL;
	SampleRow row = {offset, scanner->nfields, 0, 0};

	for (int i = 0; i < Min(scanner->nfields, CSV_MAX_FIELDS); i++)
	{
		Span text = scanner->fields[i].text;

		if (csv_field_is_blank(&scanner->fields[i]))
			continue;
		row.filled++;
		if (text.length > 2 * NAMEDATALEN || !search->options->has_header)
			continue;
		/* A header with one name in the wrong encoding is still the header. */
		if (is_text || window_decode(search->window, text, &text) == NULL)
			row.matches += name_find_loosely(search->names, search->folded,
			                                 pnstrdup(text.data, text.length)) >= 0;
	}
	return row;
}

/* Has a row all the names and nothing else, so that no other could be better? */
static bool
is_perfect(const Search *search, SampleRow row)
{
	return row.matches > 1 && row.matches == row.filled &&
	       row.matches == list_length(search->names);
}

/* Describes the first rows that are not empty. Returns how many. */
static int
take_sample(const Search *search, CsvScanner *scanner, SampleRow *rows)
{
	int count = 0;
	int64 line = search->window->line;

	for (int offset = 0; count < SAMPLE_ROWS && (count == 0 || offset < SAMPLE_BYTES) &&
	                     offset < MAX_RECORD_BYTES && csv_scan(scanner, search->window, offset);
	     offset += scanner->length, line += scanner->lines)
	{
		if (line < search->options->header_line || csv_is_empty(scanner))
			continue;
		rows[count++] = sample_row(search, scanner, offset);
		if (is_perfect(search, rows[count - 1]))
			break;
	}
	return count;
}

/*
 * Finds the width that most rows have, from the first of that width on: titles come before it. A
 * delimiter that is only here and there gives none.
 */
static void
measure_width(Layout *layout, const SampleRow *rows, int count)
{
	for (int i = 0; i < count; i++)
	{
		int agreed = 0;

		for (int j = i; j < count && rows[i].width > 1; j++)
			agreed += rows[j].width == rows[i].width;
		if (agreed > layout->agreed && (i == 0 || (agreed > 1 && 2 * agreed > count - i)))
		{
			layout->agreed = agreed;
			layout->width = rows[i].width;
		}
	}
}

/* The first row that is no title: one that fills more than half of what the fullest rows do. */
static int
first_wide_row(const Layout *layout, const SampleRow *rows, int count)
{
	int fullest = 0;

	for (int i = 0; i < count; i++)
		if (rows[i].width == layout->width)
			fullest = Max(fullest, rows[i].filled);
	for (int i = 0; i < count; i++)
		if (2 * rows[i].filled > fullest)
			return i;
	return 0;
}

/*
 * The header among some rows. Below the first wide row, a value may look like a name by chance,
 * unless its row is the fullest so far: a short statement has more lines of labels than of data.
 */
static SampleRow
choose_header(const Layout *layout, const SampleRow *rows, int count)
{
	int wide = first_wide_row(layout, rows, count);
	int best = wide;
	int fullest = 0;

	for (int i = 0; i < count; i++)
	{
		if ((i <= wide || 2 * rows[i].matches > rows[i].filled || rows[i].filled > fullest) &&
		    rows[i].matches > rows[best].matches)
			best = i;
		fullest = Max(fullest, rows[i].filled);
	}
	return rows[best];
}

/* Reads the sample with a delimiter. */
static Layout
try_delimiter(const Search *search, char delimiter)
{
	Layout layout = {.scanner = csv_scanner_create(delimiter), .header.offset = -1};
	SampleRow rows[SAMPLE_ROWS];
	int count = take_sample(search, layout.scanner, rows);

	measure_width(&layout, rows, count);
	if (count > 0 && search->options->has_header && search->options->header_line == 0)
		layout.header = choose_header(&layout, rows, count);
	else if (count > 0)
		layout.header = rows[0];
	return layout;
}

/* Is one layout likelier than another? One name in a row of its own says nothing of a delimiter. */
static bool
is_better(const Search *search, const Layout *a, const Layout *b)
{
	int expected = list_length(search->names);

	if (a->header.matches != b->header.matches)
		return a->header.matches > b->header.matches;
	if (a->header.matches > 0)
		return a->header.width > b->header.width;
	if (!search->options->has_header && (a->width == expected) != (b->width == expected))
		return a->width == expected;
	return a->agreed != b->agreed ? a->agreed > b->agreed : a->width > b->width;
}

/* Does a space follow each delimiter of the header, as when a file is typed? */
static bool
is_padded(CsvScanner *scanner, Window *window, int header)
{
	csv_scan(scanner, window, header);
	for (int i = 1; i < Min(scanner->nfields, CSV_MAX_FIELDS); i++)
	{
		const CsvField *field = &scanner->fields[i];

		if (field->quoted || (field->text.length > 0 && field->text.data[0] != ' '))
			return false;
	}
	return scanner->nfields > 1 && scanner->fields[1].text.length > 0;
}

/* How many digits a text starts with. */
static int
count_digits(Span text)
{
	int count = 0;

	while (count < text.length && is_digit(text.data[count]))
		count++;
	return count;
}

/* Might a field be the rest of the one before it, as in Lee, Ann or 2,50 or 1,250.00? */
static bool
may_continue(const CsvScanner *scanner, const CsvField *field)
{
	Span before = field[-1].text;
	int digits = count_digits(field->text);

	if (field->quoted || csv_field_is_blank(field))
		return false;
	if (field->text.data[0] == ' ')
		return true;
	return scanner->delimiter == ',' && !field[-1].quoted && before.length > 0 &&
	       is_digit(before.data[before.length - 1]) &&
	       (digits == field->text.length ? digits == 2 || digits == 3
	                                     : digits == 3 && field->text.data[digits] == '.');
}

/* Might a separator have split a value of the record just scanned? */
static bool
may_be_split(const CsvScanner *scanner)
{
	for (int i = 1; i < scanner->nfields; i++)
		if (may_continue(scanner, &scanner->fields[i]))
			return true;
	return false;
}

/*
 * Counts the spare fields; see the header. In one row, or in some, an empty last field may have
 * been pushed out by a separator in a value.
 */
int
csv_spare_fields(CsvScanner *scanner, Window *window, int width)
{
	int wider = 0;
	int rows = 0;
	int split = 0;

	for (int offset = 0;
	     rows < SAMPLE_ROWS && offset < SAMPLE_BYTES && csv_scan(scanner, window, offset);
	     offset += scanner->length)
	{
		if (scanner->nfields < width || scanner->flaw != CSV_SOUND || csv_is_empty(scanner))
			continue;
		wider = rows == 0 ? scanner->nfields : wider;
		if (scanner->nfields == width)
			return 0;
		if (scanner->nfields != wider || !csv_is_blank_from(scanner, width))
			continue;
		rows++;
		split += may_be_split(scanner);
	}
	return rows > 1 && split < rows ? wider - width : 0;
}

/* Moves past a first line like sep=; by which Excel is told the delimiter. Returns that, or zero.
 */
static char
take_declaration(Window *window)
{
	CsvScanner *scanner;
	int start = window_has(window, 0) && window->at[0] == '"';
	int end = start + (int) strlen("sep=");
	char delimiter;

	if (!window_has(window, end) || pg_strncasecmp(window->at + start, "sep=", end - start) != 0)
		return '\0';
	delimiter = window->at[end++];
	if (IS_HIGHBIT_SET(delimiter) || isalnum(delimiter) || strchr("\"\r\n", delimiter) != NULL)
		return '\0';
	scanner = csv_scanner_create(delimiter);
	if (!csv_scan(scanner, window, 0) || scanner->fields[0].text.length > end - start ||
	    !csv_is_blank_from(scanner, 1))
		return '\0';
	csv_consume(scanner, window);
	return delimiter;
}

/*
 * Finds the layout. Of delimiters that do equally well, the first wins. One that the file declares
 * yields only to one that gives more of the names.
 */
CsvScanner *
csv_find_layout(const FileRequest *request, Window *window, int *header)
{
	const ReadOptions *options = request->options;
	const List *names = request->columns != NIL ? request->columns : request->likely;
	Search search = {options, window, names, names_fold(names)};
	char declared = take_declaration(window);
	const char given[] = {options->delimiter, '\0'};
	const char *delimiters = options->decimal_comma ? ";\t|," : ",;\t|";
	Layout best;

	if (options->delimiter != '\0')
		delimiters = given;
	else if (declared != '\0')
		delimiters = psprintf("%c%s", declared, delimiters);
	best = try_delimiter(&search, *delimiters);
	while (*++delimiters != '\0' && !is_perfect(&search, best.header))
	{
		Layout other = try_delimiter(&search, *delimiters);

		if (declared != '\0' ? other.header.matches > best.header.matches
		                     : is_better(&search, &other, &best))
			best = other;
	}
	*header = best.header.offset;
	if (*header >= 0 && options->has_header)
		best.scanner->padded = is_padded(best.scanner, window, *header);
	return best.scanner;
}
