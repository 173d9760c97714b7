/* From a scanned record's bytes to text. */
#ifndef WINNOW_CSV_DECODE_H
#define WINNOW_CSV_DECODE_H

#include "source/csv_scan.h"

/*
 * Makes the fields of the record just scanned text of the server's, without their escapes. Returns
 * NULL, or what is wrong with its bytes.
 */
extern const char *csv_decode(CsvScanner *scanner, Window *window);

/* The record as it was written, as text that can be kept. */
extern char *csv_show(const CsvScanner *scanner, const Window *window);

/* A field of the record just decoded, as a column's name. */
extern char *csv_field_name(const CsvScanner *scanner, int field);

#endif
