/* How a source spells numbers and dates. */
#ifndef WINNOW_FORMAT_H
#define WINNOW_FORMAT_H

#include "nodes/pg_list.h"
#include "pgtime.h"
#include "utils/jsonb.h"

#include "value/date_pattern.h"
#include "value/span.h"

typedef enum DayOrder
{
	DAY_ORDER_DMY,
	DAY_ORDER_MDY,
	DAY_ORDER_UNKNOWN
} DayOrder;

/* How bytes are spelt. Under each, the server's own \x1f is understood. */
typedef enum BinaryForm
{
	BINARY_UNSET,
	BINARY_HEX,
	BINARY_BASE64,
	BINARY_ESCAPE
} BinaryForm;

typedef struct ValueFormat
{
	char decimal_mark;
	const char *group_mark; /* or NULL */
	bool has_marks;         /* the source names one or both */
	DayOrder date_order;
	pg_tz *time_zone;     /* of a timestamp that names none */
	bool doubts_points;   /* SQL may have spelt the text, so a number with one point is refused */
	const char *currency; /* or NULL */
	int first_year;       /* that two digits can mean; or 0 */
	BinaryForm binary;
	bool has_patterns;          /* the source has the option formats */
	const DatePattern *pattern; /* of one column's dates, or NULL */
} ValueFormat;

/* The keys of a source's options that make its format, ended by NULL. */
extern const char *const value_format_options[];

/*
 * Reads those keys, ignoring others, and raises for a bad one: call it to validate options. NULL
 * gives the defaults. The default time zone is the session's.
 */
extern const ValueFormat *value_format(Jsonb *options);

/* The same with the pattern of a column, or of the one column that an expression names. */
extern const ValueFormat *value_format_of_column(Jsonb *options, const char *column);

/* The columns that the option formats names. */
extern List *value_format_columns(Jsonb *options);

/* The order in which the server now writes a date with its year last; unknown if it does not. */
extern DayOrder server_day_order(void);

/* Would the format swap the day and month of a date as the server now writes it? */
extern bool format_misreads_dates(const ValueFormat *format);

static inline bool
format_groups_by_points(const ValueFormat *format)
{
	return format->group_mark != NULL && format->group_mark[0] == '.';
}

/* A JSON value's text; if it is a number, with a comma for its point. */
extern Span json_with_decimal_comma(Span json);

/* The zone of a name like Europe/Berlin, or NULL. */
extern pg_tz *zone_by_name(const char *name);

#endif
