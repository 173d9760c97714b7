/*
 * The one conversion of a value to a column's type. It changes no value silently, and does not
 * throw for a bad one.
 */
#ifndef WINNOW_CONVERT_H
#define WINNOW_CONVERT_H

#include "pg/chunk.h"
#include "value/format.h"

/* Why a value does not convert. */
typedef struct Refusal
{
	const char *kind;   /* type, precision, max_length, enum; for a domain, required, expression */
	const char *reason; /* reads on from "column: ", and names the cure */
	const struct Refusal *next; /* a further constraint of a domain that the value fails */
} Refusal;

typedef struct Converter Converter;

/*
 * Converts to a type and its modifier, a domain's constraints included. The holder is what reasons
 * call the destination, like "beer.name". It lives in the current memory context.
 */
extern Converter *converter_create(Oid from, Oid to, int32 typmod, const ValueFormat *format,
                                   const char *holder);

/*
 * Makes a converter to unlimited text write numbers and dates so that its format reads them back.
 */
extern void converter_spell_in_format(Converter *converter);

/* Is a text one of those that exports write for a missing value? */
extern bool may_mean_null(Span text);

/* Of a type that is no domain. */
extern bool type_is_whole(Oid type, int32 typmod);

/* Is there any value that it would refuse? */
extern bool converter_can_refuse(const Converter *converter);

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
