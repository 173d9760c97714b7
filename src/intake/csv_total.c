/*
 * A line of totals starts with a word for it, and has the sum of a column above it. The word alone
 * could be a name. Only a file with such a word near its end is summed.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "intake/csv_total.h"

#define TAIL_BYTES 4096

/* A sheet sums its cells before it rounds them for the file. */
#define TOLERANCE 1e-4

/* An amount, were its decimal mark a point and were it a comma. */
typedef struct Amount
{
	double by_point;
	double by_comma;
} Amount;

/* Is the first field that the record just scanned fills a word for a total? */
static bool
has_label(const CsvScanner *scanner)
{
	static const char *const labels[] = {"total",  "totals",      "grand total",    "sum",
	                                     "summe",  "summa",       "suma",           "gesamt",
	                                     "totaal", "gesamtsumme", "gesamtergebnis", "totale",
	                                     "totalt", "totaux",      "total general"};
	int field = 0;
	Span text;

	while (field < Min(scanner->nfields, CSV_MAX_FIELDS) - 1 &&
	       csv_field_is_blank(&scanner->fields[field]))
		field++;
	text = span_trim(scanner->fields[field].text);
	if (text.length > 0 && text.data[text.length - 1] == ':')
		text = span_trim((Span){text.data, text.length - 1});
	for (size_t i = 0; i < lengthof(labels); i++)
		if (span_is_word(text, labels[i]))
			return scanner->flaw == CSV_SOUND;
	return false;
}

/* The number in a text, whatever signs, units and group marks go with it. */
static double
amount_by(Span text, char decimal_mark)
{
	double digits = 0;
	double unit = 1;
	bool in_fraction = false;
	bool negative = false;

	for (int i = 0; i < text.length; i++)
	{
		char c = text.data[i];

		negative |= c == '-' || c == '(';
		in_fraction |= c == decimal_mark;
		if (!is_digit(c))
			continue;
		digits = digits * 10 + (c - '0');
		unit *= in_fraction ? 10 : 1;
	}
	return (negative ? -digits : digits) / unit;
}

/* Is an amount a sum that says something? */
static bool
is_sum(double amount, double sum)
{
	return amount != 0 && isfinite(amount) && fabs(amount - sum) <= fabs(amount) * TOLERANCE;
}

/* Adds the record just scanned to the columns' sums. Did it have one of them as they were? */
static bool
add_record(const CsvScanner *scanner, Amount *sums, int width)
{
	bool has_sum = false;

	for (int i = 0; i < Min(scanner->nfields, width); i++)
	{
		Amount amount = {amount_by(scanner->fields[i].text, '.'),
		                 amount_by(scanner->fields[i].text, ',')};

		has_sum |=
			is_sum(amount.by_point, sums[i].by_point) || is_sum(amount.by_comma, sums[i].by_comma);
		sums[i].by_point += amount.by_point;
		sums[i].by_comma += amount.by_comma;
	}
	return has_sum;
}

/* Does a line near the file's end have a label? */
static bool
tail_has_label(CsvScanner *scanner, const Window *file)
{
	Window *tail = window_open(file->content, file->encoding);
	bool found = false;

	window_skip_to_tail(tail, TAIL_BYTES);
	/* The tail may start inside quotes, so each line is tried as a record's start. */
	for (int offset = 0; offset < window_length(tail) && !found; offset++)
		if (offset == 0 || tail->at[offset - 1] == '\n' || tail->at[offset - 1] == '\r')
			found = csv_scan(scanner, tail, offset) && has_label(scanner);
	window_close(tail);
	return found;
}

/* Finds the line; see the header. Where several have a label, they are a table's own rows. */
int64
csv_find_total(CsvScanner *scanner, const Window *window, int width, char **shown)
{
	Window *file;
	Amount *sums;
	int64 found = 0;
	int labelled = 0;

	if (width < 2 || !tail_has_label(scanner, window))
		return 0;
	file = window_open(window->content, window->encoding);
	sums = palloc0(sizeof(Amount) * width);
	for (; labelled < 2 && csv_scan(scanner, file, 0); csv_consume(scanner, file))
	{
		bool is_labelled = has_label(scanner);

		CHECK_FOR_INTERRUPTS();
		if (file->line < window->line || (scanner->nfields < width && !is_labelled))
			continue;
		labelled += is_labelled;
		if (add_record(scanner, sums, width) && is_labelled)
		{
			found = file->line;
			*shown = window_show(file, scanner->raw);
		}
	}
	window_close(file);
	return labelled == 1 ? found : 0;
}
