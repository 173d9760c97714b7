/*
 * A line of totals starts with a word for it, and has the sum of a column above it. The word alone
 * could be a name, and the sum chance. Summing is slow, so a second window does it, and moves only
 * when the reader meets such a word, or a last row that has only amounts after a blank.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "source/csv_total.h"

/* A sheet sums its cells before it rounds them for the file. */
#define TOLERANCE 1e-4

/* How many of the earlier lines of totals a subtotal may count from, beside the first row. */
#define MAX_MARKS 64

/* What a row's first value says. */
typedef enum Label
{
	LABEL_NONE,
	LABEL_TOTAL,    /* that word alone, which is also a firm's name */
	LABEL_OF_GROUP, /* like North Total */
	LABEL_SUBTOTAL
} Label;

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

struct TotalTest
{
	const Window *reader;
	int width;
	int64 first_row; /* its offset */
	MemoryContext memory;

	/* Once a label has been met. */
	Window *window;
	CsvScanner *scanner;
	Sum *sums;   /* of each column, over the rows so far */
	List *marks; /* the same at the first row, and at the latest lines of totals */
};

#define WORD(text)                                                                                 \
	{                                                                                              \
		text, sizeof(text) - 1                                                                     \
	}

static Label
label_of_word(const char *from, const char *to)
{
	static const Span totals[] = {
		WORD("total"),  WORD("totals"),      WORD("grand total"),    WORD("sum"),
		WORD("summe"),  WORD("summa"),       WORD("suma"),           WORD("gesamt"),
		WORD("totaal"), WORD("gesamtsumme"), WORD("gesamtergebnis"), WORD("ergebnis"),
		WORD("totale"), WORD("totalt"),      WORD("totaux"),         WORD("total general")};
	static const Span subtotals[] = {
		WORD("subtotal"),   WORD("subtotals"),     WORD("sub-total"),
		WORD("sub total"),  WORD("zwischensumme"), WORD("teilergebnis"),
		WORD("sous-total"), WORD("subtotale"),     WORD("subtotaal")};

	if (to - from < 3 || strchr("tsgez", *from | ('a' - 'A')) == NULL)
		return LABEL_NONE;
	for (size_t i = 0; i < lengthof(totals); i++)
		if (totals[i].length == to - from && pg_strncasecmp(from, totals[i].data, to - from) == 0)
			return LABEL_TOTAL;
	for (size_t i = 0; i < lengthof(subtotals); i++)
		if (subtotals[i].length == to - from &&
		    pg_strncasecmp(from, subtotals[i].data, to - from) == 0)
			return LABEL_SUBTOTAL;
	return LABEL_NONE;
}

/* The label in the first field that the record just scanned fills, which is returned too. */
static inline Label
find_label(const CsvScanner *scanner, int *field)
{
	Span text;
	const char *end;
	const char *space;
	Label label;

	for (*field = 0;
	     *field < csv_known_fields(scanner) - 1 && csv_field_is_blank(&scanner->fields[*field]);)
		(*field)++;
	text = span_trim(scanner->fields[*field].text);
	if (text.length > 0 && text.data[text.length - 1] == ':')
		text = span_trim((Span){text.data, text.length - 1});
	end = text.data + text.length;
	label = label_of_word(text.data, end);
	if (label != LABEL_NONE || (space = memchr(text.data, ' ', text.length)) == NULL)
		return label;
	label = label_of_word(text.data, space);
	for (space = end; space[-1] != ' ';)
		space--;
	label = Max(label, label_of_word(space, end));
	return label == LABEL_TOTAL ? LABEL_OF_GROUP : label;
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

static Amount
amount_of(const CsvField *field)
{
	return (Amount){amount_by(field->text, '.'), amount_by(field->text, ',')};
}

/* Compares the record just scanned with the columns' sums since a mark. */
static Likeness
compare_record(const TotalTest *test, const Sum *mark)
{
	Likeness likeness = {0};

	for (int i = 0; i < Min(test->scanner->nfields, test->width); i++)
	{
		Amount amount = amount_of(&test->scanner->fields[i]);
		const Sum *sum = &test->sums[i];
		bool matches = is_sum(amount.by_point, sum->amount.by_point - mark[i].amount.by_point) ||
		               is_sum(amount.by_comma, sum->amount.by_comma - mark[i].amount.by_comma);

		likeness.filled += !is_nought(test->scanner->fields[i].text);
		likeness.sums += matches;
		likeness.sums_several |= matches && sum->terms - mark[i].terms > 1;
	}
	return likeness;
}

static void
add_record(TotalTest *test)
{
	for (int i = 0; i < test->width && test->scanner->nfields >= test->width; i++)
	{
		Amount amount = amount_of(&test->scanner->fields[i]);

		test->sums[i].amount.by_point += amount.by_point;
		test->sums[i].amount.by_comma += amount.by_comma;
		test->sums[i].terms += amount.by_point != 0;
	}
}

static void
add_mark(TotalTest *test)
{
	Size size = sizeof(Sum) * test->width;

	if (list_length(test->marks) > MAX_MARKS)
	{
		pfree(lsecond(test->marks));
		test->marks = list_delete_nth_cell(test->marks, 1);
	}
	test->marks = lappend(test->marks, memcpy(palloc(size), test->sums, size));
}

/* Sums the rows before the reader's record, and scans that. */
static void
catch_up(TotalTest *test, const CsvScanner *scanner)
{
	int64 offset = window_offset(test->reader) - scanner->length;

	if (test->window == NULL)
	{
		test->window = window_open(test->reader->source, test->reader->file_encoding);
		test->scanner = csv_scanner_create(scanner->dialect, test->window);
		test->scanner->padded = scanner->padded;
		test->scanner->min_width = scanner->min_width;
		test->sums = palloc0(sizeof(Sum) * test->width);
		add_mark(test);
	}
	for (;; csv_consume(test->scanner, test->window))
	{
		CHECK_FOR_INTERRUPTS();
		window_skip_mark(test->window);
		if (!csv_scan(test->scanner, test->window, 0) || window_offset(test->window) >= offset)
			return;
		if (window_offset(test->window) >= test->first_row)
			add_record(test);
	}
}

/* Are there values after a field of the record just scanned, and do they all look like amounts? */
static bool
has_only_amounts(const CsvScanner *scanner, int label)
{
	bool has_any = false;

	for (int i = label + 1; i < csv_known_fields(scanner); i++)
	{
		Span text = scanner->fields[i].text;

		if (is_nought(text))
			continue;
		if (amount_by(text, '.') == 0)
			return false;
		has_any = true;
	}
	return has_any;
}

/* The word Total is sure only at the end. With one value again and rows below, it is a name. */
static TotalVerdict
verdict_of(Label label, Likeness likeness, bool is_last)
{
	bool has_only_sums = likeness.sums > 0 && likeness.sums + 1 >= likeness.filled;

	if (label == LABEL_NONE)
		return likeness.sums_several && likeness.sums == likeness.filled ? TOTAL_PERHAPS
		                                                                 : TOTAL_NONE;
	if (label == LABEL_SUBTOTAL)
		return has_only_sums ? TOTAL_SURE : TOTAL_PERHAPS;
	if (likeness.sums == 0 || (label == LABEL_TOTAL && !is_last && !likeness.sums_several))
		return TOTAL_NONE;
	if (has_only_sums && likeness.sums_several && (is_last || label == LABEL_OF_GROUP))
		return TOTAL_SURE;
	return TOTAL_PERHAPS;
}

static pg_noinline TotalVerdict
check_by_sums(TotalTest *test, const CsvScanner *scanner, Label label, bool is_last)
{
	MemoryContext caller = MemoryContextSwitchTo(test->memory);
	TotalVerdict verdict = TOTAL_NONE;
	ListCell *cell;

	catch_up(test, scanner);
	foreach (cell, test->marks)
	{
		TotalVerdict since_mark = verdict_of(label, compare_record(test, lfirst(cell)), is_last);

		verdict = Max(verdict, since_mark);
	}
	if (verdict != TOTAL_NONE)
	{
		add_mark(test);
		csv_consume(test->scanner, test->window);
	}
	MemoryContextSwitchTo(caller);
	return verdict;
}

TotalVerdict
total_test(TotalTest *test, const CsvScanner *scanner, bool is_last)
{
	int field;
	Label label = find_label(scanner, &field);

	if (likely(label == LABEL_NONE && !(is_last && field > 0)) || scanner->flaw != CSV_SOUND ||
	    !((label == LABEL_TOTAL && is_last) ||
	      has_only_amounts(scanner, label == LABEL_NONE ? 0 : field)))
		return TOTAL_NONE;
	return check_by_sums(test, scanner, label, is_last);
}

TotalTest *
total_test_create(const Window *window, int width)
{
	TotalTest *test = palloc(sizeof(TotalTest));

	*test = (TotalTest){.reader = window,
	                    .width = width,
	                    .first_row = window_offset(window),
	                    .memory = CurrentMemoryContext};
	return test;
}

bool
csv_is_surely_row(const CsvScanner *scanner)
{
	int filled = 0;
	int field;

	for (int i = 0; i < csv_known_fields(scanner) && filled < 2; i++)
		filled += !is_nought(scanner->fields[i].text);
	return filled > 1 && find_label(scanner, &field) != LABEL_TOTAL;
}
