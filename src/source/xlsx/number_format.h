/* A cell's number as text, by what its format says that it is. */
#ifndef WINNOW_NUMBER_FORMAT_H
#define WINNOW_NUMBER_FORMAT_H

#include "source/byte_stream.h"

/* With nothing set, a number is just that. */
typedef struct NumberFormat
{
	bool has_date;
	bool has_time;
	bool is_elapsed;   /* like [h]:mm */
	const char *zeros; /* a pattern like 00000 or 000-00 */
} NumberFormat;

/* The code is NULL for one of the formats that a workbook does not spell out. */
extern NumberFormat number_format_of(int id, const char *code);

/* Appends the cell as a sheet's text has it. Returns false if its value is no number. */
extern bool number_append(StringInfo out, Span value, const NumberFormat *format, bool from_1904);

#endif
