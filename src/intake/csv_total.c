/*
 * A line of totals starts with a word for it, and has the sum of a column above it. The word alone
 * could be a name, and the sum chance. Only a file with such a word near its end is summed.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "intake/csv_decode.h"
#include "intake/csv_total.h"

/* A sheet sums its cells before it rounds them for the file. */
#define TOLERANCE 1e-4

/* An amount, were its decimal mark a point and were it a comma. */
typedef struct Amount
{
	double by_point;
	double by_comma;
} Amount;

/* A column's sum so far. */
typedef struct Sum
{
	Amount amount;
	int64 terms; /* those that were not zero */
} Sum;

/* How a record compares with the sums above it. */
typedef struct Likeness
{
	int filled; /* with more than a zero */
	int sums;
	bool sums_several; /* one of those is more than a single value again */
} Likeness;

bool
csv_has_total_label(const CsvScanner *scanner)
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

/* The number in a text, whatever signs, units and group marks go with it. A date has none. */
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

		if (digits > 0 && (c == '-' || c == '/' || c == ':') && i + 1 < text.length &&
		    is_digit(text.data[i + 1]))
			return 0;
		negative |= c == '-' || c == '(';
		in_fraction |= c == decimal_mark;
		if (!is_digit(c))
			continue;
		digits = digits * 10 + (c - '0');
		unit *= in_fraction ? 10 : 1;
	}
	return (negative ? -digits : digits) / unit;
}

/* Is a text blank or a zero? */
static bool
is_nought(Span text)
{
	for (int i = 0; i < text.length; i++)
		if (strchr("0.,- ", text.data[i]) == NULL)
			return false;
	return true;
}

/* Is an amount a sum that says something? */
static bool
is_sum(double amount, double sum)
{
	return amount != 0 && isfinite(amount) && fabs(amount - sum) <= fabs(amount) * TOLERANCE;
}

/* Compares the record just scanned with the columns' sums, and adds it to them. */
static Likeness
add_record(const CsvScanner *scanner, Sum *sums, int width)
{
	Likeness likeness = {0};

	for (int i = 0; i < Min(scanner->nfields, width); i++)
	{
		Amount amount = {amount_by(scanner->fields[i].text, '.'),
		                 amount_by(scanner->fields[i].text, ',')};
		Amount *sum = &sums[i].amount;
		bool matches =
			is_sum(amount.by_point, sum->by_point) || is_sum(amount.by_comma, sum->by_comma);

		likeness.filled += !is_nought(scanner->fields[i].text);
		likeness.sums += matches;
		likeness.sums_several |= matches && sums[i].terms > 1;
		sum->by_point += amount.by_point;
		sum->by_comma += amount.by_comma;
		sums[i].terms += amount.by_point != 0;
	}
	return likeness;
}

/*
 * Judges the last line with a label. It is sure if no row follows, and it has nothing but sums of
 * several values. One value again, with rows below, is a row.
 */
TotalLine
csv_find_total(CsvScanner *scanner, const Window *window, int width, int64 first_row)
{
	TotalLine total = {0};
	Likeness found = {0};
	bool is_last = true;
	Window *file = window_open(window->source, window->file_encoding);
	Sum *sums = palloc0(sizeof(Sum) * width);
	int64 end = window_offset(window) + window_length(window);

	for (; window_offset(file) < end && csv_scan(scanner, file, 0); csv_consume(scanner, file))
	{
		bool is_labelled = csv_has_total_label(scanner);
		Likeness likeness;

		CHECK_FOR_INTERRUPTS();
		if (window_offset(file) < first_row || (scanner->nfields < width && !is_labelled))
			continue;
		likeness = add_record(scanner, sums, width);
		is_last = is_labelled || (is_last && likeness.filled < 2);
		if (!is_labelled)
			continue;
		found = likeness;
		total.line = file->line;
		total.shown = found.sums_several ? csv_show(scanner, file) : NULL;
	}
	window_close(file);
	if (found.sums == 0 || !(is_last || found.sums_several))
		return (TotalLine){0};
	total.is_sure = is_last && found.sums_several && found.sums + 1 == found.filled;
	return total;
}
