/* Dates and times in a pattern like those of to_date, such as DD-MON-YY. */
#ifndef WINNOW_DATE_PATTERN_H
#define WINNOW_DATE_PATTERN_H

#include "value/span.h"

typedef struct DatePattern DatePattern;

/* Raises for a pattern that does not give a whole date, or a time. */
extern const DatePattern *date_pattern_compile(const char *text);

/*
 * Rewrites a text that fits the pattern in a spelling that has only one reading, like
 * "Mon 17 Dec 80 14:30:00". Returns NULL for any other text.
 */
extern const char *date_pattern_respell(const DatePattern *pattern, Span text);

extern const char *date_pattern_text(const DatePattern *pattern);

#endif
