/* Dates and times, read from text without guessing, and the same way on every server. */
#ifndef WINNOW_DATETIME_H
#define WINNOW_DATETIME_H

#include "utils/date.h"
#include "utils/datetime.h"

#include "value/format.h"
#include "value/span.h"

/* A date, a time of day, or both. */
typedef struct Datetime
{
	bool has_date;
	bool has_time;
	bool has_offset;
	bool too_fine; /* it was written with a fraction of a microsecond */
	DateADT date;  /* infinite only if it was a typed value */
	TimeADT time;
	int offset; /* seconds east of Greenwich */
} Datetime;

/* The problem of a text that does not even look like a date or time. */
extern const char datetime_unreadable[];

/* These return NULL, or the problem, to follow the quoted text. */
extern const char *datetime_scan(Span text, DayOrder order, Datetime *datetime);
extern const char *datetime_scan_in(Span text, const ValueFormat *format, Datetime *datetime);

/* Gives a datetime the offset that a zone had then. It is set even if there is a problem. */
extern const char *datetime_place(Datetime *datetime, pg_tz *zone);

extern bool datetime_from_datum(Datum value, Oid type, Datetime *datetime);

/* The date and time as written, or in UTC. False, and an infinite result, if out of range. */
extern bool datetime_as_timestamp(const Datetime *datetime, bool in_utc, Timestamp *result);

/* Is there such a day? The year before 1 is 0. */
static inline bool
day_exists(int year, int month, int day)
{
	return month >= 1 && month <= MONTHS_PER_YEAR && day >= 1 &&
	       (day <= 28 || day <= day_tab[isleap(year)][month - 1]);
}

/* The number that two characters spell, or a large negative one. */
static inline int
two_digits(const char *at)
{
	return is_digit(at[0]) && is_digit(at[1]) ? (at[0] - '0') * 10 + (at[1] - '0') : -10000;
}

/* Do these ten characters spell a day as YYYY-MM-DD? */
static inline bool
iso_date_at(const char *at, int *year, int *month, int *day)
{
	*year = two_digits(at) * 100 + two_digits(at + 2);
	*month = two_digits(at + 5);
	*day = two_digits(at + 8);
	return *year >= 0 && at[4] == '-' && at[7] == '-' && day_exists(*year, *month, *day);
}

#endif
