/*
 * Finding a CSV file's delimiter and header. The header is the row that has most of the names that
 * are expected. Where no row has them, it is the first row that is about as wide as the data.
 */
#include "postgres.h"

#include "source/csv_layout.h"

typedef struct SampleRow
{
	int offset;
	int width;
	int filled;  /* fields that are not blank */
	int matches; /* fields that are an expected name */
	int numbers; /* and that start with a digit */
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
	Dialect dialect; /* but for its delimiter */
} Search;

/* Describes the record just scanned. */
static SampleRow
sample_row(const Search *search, CsvScanner *scanner, int offset)
{
	SampleRow row = {offset, scanner->nfields, 0, 0, 0};

	for (int i = 0; i < Min(scanner->nfields, CSV_MAX_FIELDS); i++)
	{
		Span text = scanner->fields[i].text;

		if (csv_field_is_blank(&scanner->fields[i]))
			continue;
		row.filled++;
		row.numbers += is_digit(text.data[0]);
		if (text.length > 2 * NAMEDATALEN || !search->options->has_header || search->names == NIL)
			continue;
		/* A header with one name in the wrong encoding is still the header. */
		if (window_decode(search->window, text, &text) == NULL)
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

/*
 * The first row that is no title: one that fills more than half of what the fullest rows do. It
 * yields to the first of those, if that has only words and stands above numbers.
 */
static int
first_wide_row(const Layout *layout, const SampleRow *rows, int count)
{
	int fullest = 0;
	int wide = 0;
	int full = 0;

	for (int i = 0; i < count; i++)
		if (rows[i].width == layout->width)
			fullest = Max(fullest, rows[i].filled);
	while (2 * rows[wide].filled <= fullest && rows[wide].filled < fullest)
		wide++;
	while (rows[full].filled < fullest)
		full++;
	return full + 1 < count && rows[full].numbers == 0 && rows[full + 1].numbers > 0 ? full : wide;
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

/*
 * A sheet's rows end with their last cell. They are all made as wide as the widest of the sample.
 */
static int
measure_sheet(CsvScanner *scanner, Window *window, int64 header_line)
{
	int64 line = window->line;
	int width = 0;
	int count = 0;

	for (int offset = 0;
	     count < SAMPLE_ROWS && offset < SAMPLE_BYTES && csv_scan(scanner, window, offset);
	     offset += scanner->length)
	{
		count += line++ >= header_line && !csv_is_empty(scanner);
		width = Max(width, csv_known_fields(scanner));
	}
	return width;
}

static CsvScanner *
scanner_for(const Search *search, const char *delimiter)
{
	Dialect dialect = search->dialect;
	CsvScanner *scanner;

	dialect.delimiter = span_of(delimiter);
	scanner = csv_scanner_create(dialect, search->window);
	if (dialect.format == FORMAT_XLSX)
		scanner->min_width = measure_sheet(scanner, search->window, search->options->header_line);
	return scanner;
}

/* Reads the sample with a delimiter. */
static Layout
try_delimiter(const Search *search, const char *delimiter)
{
	Layout layout = {.scanner = scanner_for(search, delimiter), .header.offset = -1};
	SampleRow rows[SAMPLE_ROWS];
	int count = take_sample(search, layout.scanner, rows);

	measure_width(&layout, rows, count);
	if (count > 0 && search->options->has_header && search->options->header_line == 0 &&
	    search->dialect.format != FORMAT_FIXED)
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
	if (!search->options->has_header && expected > 0 &&
	    (a->width == expected) != (b->width == expected))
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

/*
 * Moves past a first line like sep=; by which Excel is told the delimiter. Returns that, or NULL.
 */
static const char *
take_declaration(const Search *search)
{
	Window *window = search->window;
	CsvScanner *scanner;
	int start = window_has(window, 0) && window->at[0] == '"';
	int end = start + (int) strlen("sep=");
	const char *delimiter;

	if (!window_has(window, end) || pg_strncasecmp(window->at + start, "sep=", end - start) != 0)
		return NULL;
	delimiter = pnstrdup(window->at + end++, 1);
	if (IS_HIGHBIT_SET(*delimiter) || isalnum(*delimiter) || strchr("\"\r\n", *delimiter) != NULL)
		return NULL;
	scanner = scanner_for(search, delimiter);
	if (!csv_scan(scanner, window, 0) || scanner->fields[0].text.length > end - start ||
	    !csv_is_blank_from(scanner, 1))
		return NULL;
	csv_consume(scanner, window);
	return delimiter;
}

/* Only CSV has quotes unless they are asked for, and a sheet's text takes no options. */
static Dialect
dialect_of(const ReadOptions *options, FileFormat format)
{
	Dialect dialect = {.format = format, .widths = options->widths};

	if (format == FORMAT_CSV || format == FORMAT_TEXT)
	{
		dialect.quote = *(options->quote ? options->quote : format == FORMAT_CSV ? "\"" : "");
		dialect.is_strict = options->quote != NULL && dialect.quote == '"';
		dialect.escape = (char) (options->escape == dialect.quote ? '\0' : options->escape);
	}
	if (dialect.escape == '\0' && (format == FORMAT_TEXT || format == FORMAT_XLSX))
		dialect.escape = '\\';
	return dialect;
}

/*
 * Of delimiters that do equally well, the first wins. One that the file declares yields only to one
 * that gives more of the names.
 */
static Layout
find_delimiter(const Search *search)
{
	const ReadOptions *options = search->options;
	const char *declared = take_declaration(search);
	const char *others = search->dialect.format == FORMAT_TEXT ? "\t,;|"
	                     : options->decimal_comma              ? ";\t|,"
	                                                           : ",;\t|";
	Layout best;

	if (options->delimiter != NULL)
		return try_delimiter(
			search,
			GetDatabaseEncoding() == PG_SQL_ASCII
				? options->delimiter
				: pg_server_to_any(options->delimiter, (int) strlen(options->delimiter), PG_UTF8));
	best = try_delimiter(search, declared ? declared : pnstrdup(others++, 1));
	for (; *others != '\0' && !is_perfect(search, best.header); others++)
	{
		Layout other = try_delimiter(search, pnstrdup(others, 1));

		if (declared ? other.header.matches > best.header.matches
		             : is_better(search, &other, &best))
			best = other;
	}
	return best;
}

CsvLayout
csv_find_layout(const FileRequest *request, Window *window, FileFormat format)
{
	const ReadOptions *options = request->options;
	const List *names = request->columns != NIL ? request->columns : request->likely;
	Search search = {options, window, names, names_fold(names), dialect_of(options, format)};
	Layout best = format == FORMAT_XLSX    ? try_delimiter(&search, "\t")
	              : format == FORMAT_FIXED ? try_delimiter(&search, "")
	                                       : find_delimiter(&search);

	if (format == FORMAT_CSV && best.header.offset >= 0 && options->has_header)
		best.scanner->padded = is_padded(best.scanner, window, best.header.offset);
	return (CsvLayout){best.scanner, best.header.offset, best.header.filled, best.header.matches};
}
