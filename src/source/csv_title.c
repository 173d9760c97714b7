/* A line above the header is a row if its fields are of the kinds that their columns have below. */
#include "postgres.h"

#include "source/csv_title.h"

/* More fields than a label and its value fill. */
#define FULL_LINE_FIELDS 3

typedef enum FieldKind
{
	KIND_WORDS = 1 << 0,
	KIND_PHRASE = 1 << 1, /* what follows a comma and a space or, in a lone column, has a space */
	KIND_NUMBER = 1 << 2,
	KIND_DATETIME = 1 << 3,
	KIND_CODE = 1 << 4, /* like A-17, or a mail address */
	KIND_LABEL = 1 << 5 /* it ends in a colon */
} FieldKind;

struct TitleTest
{
	int width;      /* of the header */
	int data_width; /* of the first row, which may lack the header's empty columns */
	int *kinds;     /* that each column has */
	bool was_full;  /* the line before had the header's width, and was well filled */
};

/* How many of some bytes are among others. */
static int
count_of(Span text, const char *bytes)
{
	int count = 0;

	for (int i = 0; i < text.length; i++)
		count += text.data[i] != '\0' && strchr(bytes, text.data[i]) != NULL;
	return count;
}

/* The kind of a field of the record just scanned; 0 for a blank one. */
static int
kind_of(const CsvScanner *scanner, int field)
{
	Span text = span_trim(scanner->fields[field].text);
	int digits = count_of(text, "0123456789");
	int spaces = count_of(text, " ");

	if (text.length == 0)
		return 0;
	if (text.data[text.length - 1] == ':')
		return KIND_LABEL;
	if (field > 0 && *scanner->dialect.delimiter.data == ',' &&
	    scanner->fields[field].text.data[0] == ' ')
		return KIND_PHRASE;
	if (digits > 0 && digits + count_of(text, " .,'+-/:$%TZ") == text.length)
		return count_of((Span){text.data + 1, text.length - 1}, "-/:") > 0 ? KIND_DATETIME
		                                                                   : KIND_NUMBER;
	if (spaces == 0 && digits + count_of(text, "@") > 0)
		return KIND_CODE;
	return spaces > 0 && scanner->nfields == 1 ? KIND_PHRASE : KIND_WORDS;
}

/* Samples the rows. */
TitleTest *
title_test_create(CsvScanner *scanner, Window *window, int header)
{
	TitleTest *test = palloc0(sizeof(TitleTest));
	int offset;

	csv_scan(scanner, window, header);
	test->width = scanner->nfields;
	test->kinds = palloc0(sizeof(int) * CSV_MAX_FIELDS);
	offset = header + scanner->length;
	for (int rows = 0;
	     rows < SAMPLE_ROWS && offset - header < SAMPLE_BYTES && csv_scan(scanner, window, offset);
	     offset += scanner->length)
	{
		if (csv_is_empty(scanner))
			continue;
		test->data_width = rows++ == 0 ? scanner->nfields : test->data_width;
		for (int i = 0; i < Min(scanner->nfields, CSV_MAX_FIELDS); i++)
			test->kinds[i] |= kind_of(scanner, i);
	}
	return test;
}

/*
 * Checks a line. Words fit most columns, so they count only if they fill most of it. Two full lines
 * that touch the header are rows whatever they hold.
 */
bool
looks_like_row(TitleTest *test, const CsvScanner *scanner, bool is_last)
{
	bool follows_full = test->was_full;
	int filled = 0;
	int fitting = 0;
	int telling = 0;

	for (int i = 0; i < Min(scanner->nfields, CSV_MAX_FIELDS); i++)
	{
		int kind = kind_of(scanner, i);
		int known = test->kinds[i] != 0 ? test->kinds[i] : ~(KIND_LABEL | KIND_PHRASE);

		filled += kind != 0;
		fitting += (kind & known) != 0;
		telling += (kind & test->kinds[i] & (KIND_NUMBER | KIND_DATETIME | KIND_CODE)) != 0;
		if (i == 0 && kind == KIND_LABEL && (known & KIND_LABEL) == 0)
			return test->was_full = false;
	}
	test->was_full =
		scanner->nfields == test->width && filled >= Min(test->width, FULL_LINE_FIELDS);
	if (scanner->nfields != test->width &&
	    (scanner->nfields != test->data_width || scanner->nfields == 1))
		return filled >= FULL_LINE_FIELDS && telling > 0 && 2 * fitting > filled;
	return (is_last && follows_full && test->was_full) || (telling > 0 && 2 * fitting >= filled) ||
	       2 * fitting > scanner->nfields;
}
