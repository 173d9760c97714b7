/* Splitting CSV into records and fields, without copying it. */
#ifndef WINNOW_CSV_SCAN_H
#define WINNOW_CSV_SCAN_H

#include "intake/window.h"

/* As many as a spreadsheet has. Those past it are only counted. */
#define CSV_MAX_FIELDS 16384

typedef struct CsvField
{
	Span text; /* without its quotes */
	bool quoted;
	bool escaped; /* it has doubled quotes */
} CsvField;

typedef enum CsvFlaw
{
	CSV_SOUND,
	CSV_UNCLOSED,
	CSV_AFTER_QUOTE
} CsvFlaw;

typedef struct CsvScanner
{
	char delimiter;
	bool padded; /* spaces after a delimiter are no part of the field */
	bool ends_field[256];

	/* The record last scanned. A flawed one ends with the line on which its bad field starts. */
	CsvFlaw flaw;
	Span raw;   /* without its line end */
	int length; /* with it */
	int lines;
	int nfields;
	CsvField *fields;
	int capacity;
} CsvScanner;

extern CsvScanner *csv_scanner_create(char delimiter);

/* Scans the record that starts so far into the window, consuming nothing. False at the end. */
extern bool csv_scan(CsvScanner *scanner, Window *window, int offset);

/*
 * Makes the fields of the record just scanned text of the server's. Returns NULL, or what is wrong
 * with its bytes.
 */
extern const char *csv_decode(CsvScanner *scanner, Window *window);

/* Has the record nothing in it but delimiters, spaces and empty quotes? */
extern bool csv_is_empty(const CsvScanner *scanner);

/* Are its fields blank, from one on? */
extern bool csv_is_blank_from(const CsvScanner *scanner, int first);

extern Span csv_unescape(Span text);

/* Moves past the record just scanned. Its bytes stay until the next scan. */
static inline void
csv_consume(const CsvScanner *scanner, Window *window)
{
	window->at += scanner->length;
	window->line += scanner->lines;
}

static inline Span
csv_field_text(const CsvField *field)
{
	return field->escaped ? csv_unescape(field->text) : field->text;
}

static inline bool
csv_field_is_blank(const CsvField *field)
{
	for (int i = 0; i < field->text.length; i++)
		if (field->text.data[i] != ' ' && field->text.data[i] != '\t')
			return false;
	return true;
}

#endif
