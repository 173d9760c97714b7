/*
 * Splitting text into records and fields, without copying it: CSV, text with backslash escapes,
 * fixed width, and a workbook's sheet as sheet.c writes it.
 */
#ifndef WINNOW_CSV_SCAN_H
#define WINNOW_CSV_SCAN_H

#include "source/window.h"

/* As many as a spreadsheet has. Those past it are only counted. */
#define CSV_MAX_FIELDS 16384

/* How much of a file is looked at to learn its layout. */
#define SAMPLE_ROWS 100
#define SAMPLE_BYTES (4 * 1024 * 1024)

/* In a sheet's text, a cell of the last three kinds starts with its kind as a byte. */
typedef enum CellKind
{
	CELL_TEXT,
	CELL_NUMBER, /* with a decimal point */
	CELL_CODE,   /* a whole number in a format like 000-00 */
	CELL_ERROR,
	CELL_NULL /* \N */
} CellKind;

typedef struct CsvField
{
	Span text; /* without its quotes */
	bool quoted;
	bool escaped; /* it has doubled quotes or escapes, until it is decoded */
	uint8 kind;   /* a CellKind */
} CsvField;

typedef enum CsvFlaw
{
	CSV_SOUND,
	CSV_UNCLOSED,
	CSV_AFTER_QUOTE
} CsvFlaw;

typedef struct Dialect
{
	FileFormat format; /* CSV, TEXT, FIXED or XLSX */
	Span delimiter;
	char quote;     /* or zero */
	char escape;    /* inside quotes, or under TEXT anywhere; or zero */
	bool is_strict; /* a quote opens a field only as its first byte, and ="007" is text */
	const List *widths;
} Dialect;

typedef struct CsvScanner
{
	Dialect dialect;
	int encoding;
	bool padded;   /* spaces after a delimiter are no part of the field */
	int min_width; /* a sheet's rows are filled up to so many fields */
	uint8 stops[256];

	/* The record last scanned. A flawed one ends with the line on which its bad field starts. */
	CsvFlaw flaw;
	bool has_escapes;
	Span raw;   /* without its line end */
	int length; /* with it */
	int lines;
	int nfields;
	CsvField *fields;
	int capacity;
} CsvScanner;

extern CsvScanner *csv_scanner_create(Dialect dialect, const Window *window);

/* Scans the record that starts so far into the window, consuming nothing. False at the end. */
extern bool csv_scan(CsvScanner *scanner, Window *window, int offset);

/* Moves past the record just scanned. Its bytes stay until the next scan. */
static inline void
csv_consume(const CsvScanner *scanner, Window *window)
{
	window->at += scanner->length;
	window->line += scanner->lines;
}

/* How many of the record's fields are known. */
static inline int
csv_known_fields(const CsvScanner *scanner)
{
	return Min(scanner->nfields, CSV_MAX_FIELDS);
}

static inline bool
csv_field_is_blank(const CsvField *field)
{
	for (int i = 0; i < field->text.length; i++)
		if (field->text.data[i] != ' ' && field->text.data[i] != '\t')
			return false;
	return true;
}

/* Are the record's fields blank, from one on? */
static inline bool
csv_is_blank_from(const CsvScanner *scanner, int first)
{
	for (int i = first; i < csv_known_fields(scanner); i++)
		if (!csv_field_is_blank(&scanner->fields[i]))
			return false;
	return scanner->nfields <= CSV_MAX_FIELDS;
}

/* Is the record an empty row? Empty quotes alone are a value, that of a file with one column. */
static inline bool
csv_is_empty(const CsvScanner *scanner)
{
	return csv_is_blank_from(scanner, 0) && scanner->flaw == CSV_SOUND &&
	       (scanner->nfields > 1 || !scanner->fields[0].quoted);
}

#endif
