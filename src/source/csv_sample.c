/* Learning from a file's first rows how wide the others should be, and how they quote. */
#include "postgres.h"

#include "source/csv_sample.h"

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
	int sign = before.length > 0 && !isalnum((uint8) before.data[0]);
	int whole = count_digits((Span){before.data + sign, before.length - sign});
	int digits = count_digits(field->text);

	if (field->quoted || csv_field_is_blank(field))
		return false;
	if (field->text.data[0] == ' ')
		return true;
	if (*scanner->dialect.delimiter.data != ',' || field[-1].quoted || whole == 0 ||
	    sign + whole < before.length)
		return false;
	if (digits == field->text.length)
		return digits == 2 || digits == 3;
	return whole <= 3 && digits == 3 && field->text.data[digits] == '.';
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

bool
csv_quotes_all(const CsvScanner *scanner)
{
	for (int i = 0; i < csv_known_fields(scanner); i++)
		if (!scanner->fields[i].quoted && scanner->fields[i].text.length > 0)
			return false;
	return true;
}

/* The rows' widths, as they are counted. */
typedef struct Widths
{
	int as_header;
	int as_names; /* the header's, less its unnamed fields at the end */
	int wider;    /* the width of the first row with only empty fields past the header's */
	int as_wider;
	int split; /* of those, the ones in which a separator may have pushed an empty field out */
} Widths;

static void
count_width(Widths *widths, const CsvScanner *scanner, int width, int named_width)
{
	widths->as_header += scanner->nfields == width;
	widths->as_names += scanner->nfields == named_width;
	if (scanner->nfields <= width || !csv_is_blank_from(scanner, width))
		return;
	widths->wider = widths->as_wider == 0 ? scanner->nfields : widths->wider;
	widths->as_wider += scanner->nfields == widths->wider;
	widths->split += scanner->nfields == widths->wider && may_be_split(scanner);
}

RowSample
csv_sample(CsvScanner *scanner, Window *window, int width, int named_width)
{
	RowSample sample = {.filled = palloc0(sizeof(int) * width), .width = width, .quotes_all = true};
	Widths widths = {0};
	bool follows_gap = false;

	for (int offset = 0;
	     sample.rows < SAMPLE_ROWS && offset < SAMPLE_BYTES && csv_scan(scanner, window, offset);
	     offset += scanner->length)
	{
		follows_gap |= sample.rows > 0 && csv_is_empty(scanner);
		if (scanner->flaw != CSV_SOUND || csv_is_empty(scanner))
			continue;
		sample.rows++;
		count_width(&widths, scanner, width, named_width);
		if (scanner->nfields < named_width)
			continue;
		for (int i = 0; i < Min(scanner->nfields, width); i++)
			sample.filled[i] += !csv_field_is_blank(&scanner->fields[i]);
		sample.quotes_all &= csv_quotes_all(scanner);
		sample.has_lone_first |= !follows_gap && csv_is_blank_from(scanner, 1);
	}
	if (widths.as_header == 0 && widths.as_wider > 1 && widths.split < widths.as_wider)
		sample.width = widths.wider;
	else if (widths.as_names > widths.as_header)
		sample.width = named_width;
	return sample;
}
