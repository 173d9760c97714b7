/* Converting to integers, numeric, floats and money. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"

#include "value/converter.h"
#include "value/marking.h"

/* A spreadsheet's cell shows a number of twelve digits or more by its first six. */
#define SHORTENED_DIGITS 12
#define SHOWN_DIGITS 6

/*
 * The scale in a numeric's modifier, which has the precision above a signed scale of eleven bits.
 */
static inline int
modifier_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7FF) ^ 0x400) - 0x400;
}

/* Is a type an integer, or a numeric with no decimal places? */
bool
type_is_whole(Oid type, int32 typmod)
{
	if (type == NUMERICOID)
		return typmod >= VARHDRSZ && modifier_scale(typmod) == 0;
	return type_family(type) == FAMILY_INTEGER;
}

/* Is a number one like 4.00638E+12, which a spreadsheet saves in place of 4006381333931? */
static inline bool
is_shortened(Converter *converter, Datum value, const Decimal *number)
{
	Span text;

	if (likely(number->point < SHORTENED_DIGITS) || number->ndigits > SHOWN_DIGITS ||
	    converter->from.family != FAMILY_STRING ||
	    !type_is_whole(converter->type, converter->typmod))
		return false;
	text = reader_text(&converter->from, value);
	return memmem(text.data, text.length, "E+", 2) != NULL;
}

/* Refuses such a number. */
static const Refusal *
refuse_shortened(Converter *converter, Datum value)
{
	return refuse_value(converter, value, "precision",
	                    "is how a spreadsheet shortens a long number, so its last digits may be "
	                    "lost; save the column as text");
}

/* Is a number one like 25.000, in a whole column of a source that has not named its marks? */
static inline bool
may_be_grouped(Converter *converter, Datum value, const Decimal *number)
{
	return unlikely(number->scale == 3) && converter->from.family == FAMILY_STRING &&
	       !converter->from.format->has_marks &&
	       type_is_whole(converter->type, converter->typmod) &&
	       marking_of(reader_text(&converter->from, value)) == MARKING_UNSURE;
}

static const Refusal *
refuse_grouped(Converter *converter, Datum value)
{
	return refuse_value(converter, value, "type",
	                    "has a point that may group thousands; set group_mark \".\" on the source "
	                    "or, if it is a decimal point, decimal_mark \".\"");
}

/* Refuses a value that is no number. */
static const Refusal *
refuse_non_number(Converter *converter, Datum value)
{
	return refuse_value(converter, value, "type", reader_number_problem(&converter->from, value));
}

/* Refuses a number that is too large or too small for its type. */
static const Refusal *
refuse_range(Converter *converter, Datum value)
{
	return refuse_value(converter, value, "type",
	                    psprintf("is out of range for %s, which is of type %s", converter->holder,
	                             format_type_be(converter->type)));
}

/* Refuses a number that would be rounded. */
static const Refusal *
refuse_places(Converter *converter, Datum value, int places, int scale)
{
	const char *has = scale < 0
	                      ? "would be rounded"
	                      : psprintf("has %d decimal place%s", places, places == 1 ? "" : "s");
	const char *holds = scale > 0    ? psprintf("at most %d", scale)
	                    : scale == 0 ? "whole numbers"
	                                 : psprintf("multiples of 1%0*d", -scale, 0);

	return refuse_value(converter, value, "precision",
	                    psprintf("%s, %s %s holds %s; round it in a rule", has,
	                             scale < 0 ? "as" : "but", converter->holder, holds));
}

/* Converts to smallint, integer or bigint. */
const Refusal *
convert_to_integer(Converter *converter, Datum *value)
{
	Decimal number;
	int64 result;

	if (!reader_number(&converter->from, *value, &number))
		return refuse_non_number(converter, *value);
	if (may_be_grouped(converter, *value, &number))
		return refuse_grouped(converter, *value);
	if (decimal_places(&number) > 0)
		return refuse_places(converter, *value, decimal_places(&number), 0);
	if (!decimal_to_int(&number, &result))
		return refuse_range(converter, *value);
	if (converter->type == INT8OID && is_shortened(converter, *value, &number))
		return refuse_shortened(converter, *value);
	if (converter->type == INT8OID)
		*value = Int64GetDatum(result);
	else if (converter->type == INT4OID && result == (int32) result)
		*value = Int32GetDatum((int32) result);
	else if (converter->type == INT2OID && result == (int16) result)
		*value = Int16GetDatum((int16) result);
	else
		return refuse_range(converter, *value);
	return NULL;
}

/* Converts to numeric. */
const Refusal *
convert_to_numeric(Converter *converter, Datum *value)
{
	Decimal number;
	int scale;

	if (!reader_number(&converter->from, *value, &number))
		return refuse_non_number(converter, *value);
	scale = number.scale;
	if (converter->typmod >= VARHDRSZ)
	{
		int precision = ((converter->typmod - VARHDRSZ) >> 16) & 0xFFFF;

		scale = modifier_scale(converter->typmod);
		if (is_shortened(converter, *value, &number))
			return refuse_shortened(converter, *value);
		if (may_be_grouped(converter, *value, &number))
			return refuse_grouped(converter, *value);
		if (number.sign != 0 && decimal_places(&number) > scale)
			return refuse_places(converter, *value, decimal_places(&number), scale);
		if (number.sign != 0 && number.point > precision - scale)
			return refuse_value(converter, *value, "precision",
			                    psprintf("is too large for %s, which is of type numeric(%d,%d)",
			                             converter->holder, precision, scale));
	}
	if (!decimal_to_numeric(&number, Max(scale, 0), value))
		return refuse_range(converter, *value);
	return NULL;
}

/*
 * Is a value a whole number, written out in full, that a float neither holds nor shows? Such digits
 * count something, where those of a fraction or before an exponent measure it.
 */
static pg_noinline bool
loses_units(Converter *converter, Datum value, double result)
{
	Span text = reader_text(&converter->from, value);
	Decimal given;
	Decimal kept;

	if (!reader_number(&converter->from, value, &given) || decimal_places(&given) > 0 ||
	    memchr(text.data, 'e', text.length) != NULL || memchr(text.data, 'E', text.length) != NULL)
		return false;
	if (decimal_scan(span_of(psprintf("%.0f", result)), NULL, &kept) &&
	    decimal_compare(&given, &kept) == 0)
		return false;
	return !decimal_scan(span_of(converter->type == FLOAT4OID
	                                 ? float_to_shortest_decimal((float) result)
	                                 : double_to_shortest_decimal(result)),
	                     NULL, &kept) ||
	       decimal_compare(&given, &kept) != 0;
}

/* Converts to real or double precision, which round a fraction, but not to zero or infinity. */
const Refusal *
convert_to_float(Converter *converter, Datum *value)
{
	Oid from = converter->from.type;
	bool single = converter->type == FLOAT4OID;
	bool is_zero;
	double result;

	if (converter->from.family == FAMILY_FLOAT)
	{
		result = from == FLOAT4OID ? DatumGetFloat4(*value) : DatumGetFloat8(*value);
		if (!isfinite(result))
			return refuse_non_number(converter, *value);
		is_zero = result == 0;
		result = single ? (float) result : result;
	}
	else
	{
		Decimal number;
		const char *text;

		if (!reader_number(&converter->from, *value, &number))
			return refuse_non_number(converter, *value);
		is_zero = number.sign == 0;
		text = decimal_to_scientific(&number);
		result = single ? strtof(text, NULL) : strtod(text, NULL);
	}
	if (isinf(result) || (result == 0 && !is_zero))
		return refuse_range(converter, *value);
	if (unlikely(fabs(result) >=
	             (double) (INT64CONST(1) << (single ? FLT_MANT_DIG : DBL_MANT_DIG))) &&
	    loses_units(converter, *value, result))
		return refuse_value(
			converter, *value, "precision",
			psprintf("has more digits than %s, which is of type %s, holds; round it in a rule",
		             converter->holder, format_type_be(converter->type)));
	*value = single ? Float4GetDatum((float) result) : Float8GetDatum(result);
	return NULL;
}

/* Converts a number to money, whose own parser rounds, and skips commas wherever they stand. */
const Refusal *
convert_to_money(Converter *converter, Datum *value)
{
	Decimal number;
	Decimal kept;
	Datum result;

	if (!reader_number(&converter->from, *value, &number))
		return refuse_non_number(converter, *value);
	if (!decimal_to_numeric(&number, number.scale, &result))
		return refuse_range(converter, *value);
	result = DirectFunctionCall1(numeric_cash, result);
	if (decimal_from_numeric(DirectFunctionCall1(cash_numeric, result), &kept) &&
	    decimal_compare(&number, &kept) != 0)
		return refuse_places(converter, *value, decimal_places(&number), kept.scale);
	*value = result;
	return NULL;
}
