/* The inside of a converter, for the files that convert to each kind of type. */
#ifndef WINNOW_CONVERTER_H
#define WINNOW_CONVERTER_H

#include "utils/typcache.h"

#include "value/convert.h"
#include "value/reader.h"

/* Converts a value that is not null, in place. */
typedef const Refusal *(*ConvertFunction)(Converter *converter, Datum *value);

/* What a compound type's converter is given for its parts, which may be of any type. */
typedef struct PartFunctions
{
	Converter *(*create)(Oid from, Oid to, int32 typmod, const ValueFormat *format,
	                     const char *holder);
	const Refusal *(*convert)(Converter *part, Datum *value, bool *isnull);
} PartFunctions;

struct Converter
{
	Reader from;
	Oid type; /* never a domain */
	int32 typmod;
	const char *holder;
	ConvertFunction function; /* NULL if every value is right as it is */
	bool blank_is_null;
	bool may_throw;

	FmgrInfo input;
	Oid input_parameter;
	List *parts; /* the converters of an array's elements, a range's bounds or a row's fields */
	const PartFunctions *for_parts;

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
extern const Refusal *convert_to_datetime(Converter *converter, Datum *value);
extern const Refusal *convert_to_interval(Converter *converter, Datum *value);
extern const Refusal *convert_to_boolean(Converter *converter, Datum *value);
extern const Refusal *convert_to_enum(Converter *converter, Datum *value);
extern const Refusal *convert_to_bytes(Converter *converter, Datum *value);
extern const Refusal *convert_to_json(Converter *converter, Datum *value);
extern const Refusal *convert_by_input(Converter *converter, Datum *value);

/* Sets up a converter to an array, range or row type; false for any other. */
extern bool compound_prepare(Converter *converter, const PartFunctions *for_parts);

#endif
