/* The inside of a converter, for the files that convert to each kind of type. */
#ifndef WINNOW_CONVERTER_H
#define WINNOW_CONVERTER_H

#include "utils/typcache.h"

#include "value/convert.h"
#include "value/reader.h"

/* Converts a value that is not null, in place. */
typedef const Refusal *(*ConvertFunction)(Converter *converter, Datum *value);

/* What a column's texts have shown of their decimal mark, where the source names none. */
typedef struct Neighbours
{
	bool watched; /* until one has a point that can only be a decimal one */
	int64 commas;
	int64 unsure;
} Neighbours;

struct Converter
{
	Reader from;
	Oid type; /* never a domain */
	int32 typmod;
	const char *holder;
	ConvertFunction function; /* NULL if every value is right as it is */
	bool blank_is_null;
	bool may_throw;
	Neighbours neighbours;

	FmgrInfo input;
	Oid input_parameter;
	List *parts; /* the converters of an array's elements, a range's bounds or a row's fields */

	Oid domain;
	List *constraints; /* the domain's, of DomainConstraintState */
};

extern const Refusal *refusal(const char *kind, const char *reason);
extern const Refusal *refuse_value(Converter *converter, Datum value, const char *kind,
                                   const char *problem);

extern const Refusal *convert_to_string(Converter *converter, Datum *value);
extern const Refusal *convert_to_integer(Converter *converter, Datum *value);
extern const Refusal *convert_to_numeric(Converter *converter, Datum *value);
extern const Refusal *convert_to_float(Converter *converter, Datum *value);
extern const Refusal *convert_to_money(Converter *converter, Datum *value);
extern const Refusal *convert_to_moment(Converter *converter, Datum *value);
extern const Refusal *convert_to_interval(Converter *converter, Datum *value);
extern const Refusal *convert_to_boolean(Converter *converter, Datum *value);
extern const Refusal *convert_to_enum(Converter *converter, Datum *value);
extern const Refusal *convert_to_json(Converter *converter, Datum *value);
extern const Refusal *convert_by_input(Converter *converter, Datum *value);

extern bool holds_whole_numbers(const Converter *converter);

/*
 * Refuses a column's numbers like 2.500, if others in it have a decimal comma and none has a
 * decimal point. Returns how many more rows have a refusal.
 */
extern int refuse_by_neighbours(Converter *converter, const Chunk *from, int column,
                                const Refusal **refusals);

/* Sets up a converter to an array, range or row type; false for any other. */
extern bool compound_prepare(Converter *converter);

#endif
