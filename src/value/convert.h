/*
 * The one conversion of a value to a column's type. It changes no value silently, and does not
 * throw for a bad one.
 */
#ifndef WINNOW_CONVERT_H
#define WINNOW_CONVERT_H

#include "pgtime.h"
#include "utils/jsonb.h"

#include "pg/chunk.h"

typedef enum DateOrder
{
	DATE_ORDER_DMY,
	DATE_ORDER_MDY,
	DATE_ORDER_UNKNOWN
} DateOrder;

/* How a source spells numbers and dates. */
typedef struct ValueFormat
{
	char decimal_mark;
	const char *group_mark; /* or NULL */
	DateOrder date_order;
	pg_tz *time_zone; /* of a timestamp that names none */
} ValueFormat;

/* The keys of a source's options that make its format, ended by NULL. */
extern const char *const value_format_options[];

/*
 * Reads those keys, ignoring others, and raises for a bad one: call it to validate options. NULL
 * gives the defaults. The default time zone is the session's.
 */
extern const ValueFormat *value_format(Jsonb *options);

/* Why a value does not convert. */
typedef struct Refusal
{
	const char *kind;   /* type, precision, max_length; for a domain, required or expression */
	const char *reason; /* reads on from "column: ", and names the cure */
} Refusal;

typedef struct Converter Converter;

/*
 * Converts to a type and its modifier, a domain's constraints included. The holder is what reasons
 * call the destination, like "beer.name". It lives in the current memory context.
 */
extern Converter *converter_create(Oid from, Oid to, int32 typmod, const ValueFormat *format,
                                   const char *holder);

/*
 * Converts a value in place and returns NULL; or makes it NULL and says why. The result may point
 * into the input, and is otherwise in the current memory context, as the refusal is.
 */
extern const Refusal *convert_value(Converter *converter, Datum *value, bool *isnull);

/*
 * The same for a column of a chunk's rows, and much faster. Sets one of refusals for each row of
 * from, and returns how many are not NULL.
 */
extern int convert_column(Converter *converter, const Chunk *from, int from_column, Chunk *to,
                          int to_column, const Refusal **refusals);

#endif
