/* Exact numbers, in a form that is quick to read, compare and store. */
#ifndef WINNOW_DECIMAL_H
#define WINNOW_DECIMAL_H

#include "value/format.h"
#include "value/span.h"

#define DECIMAL_ROOM 40

/*
 * The value is 0.digits times ten to the power of point. It may point into itself: never copy it.
 */
typedef struct Decimal
{
	int sign;      /* -1, 0 or 1 */
	int point;     /* 0 for zero */
	int ndigits;   /* neither the first nor the last is 0 */
	int scale;     /* decimal places as written */
	uint8 *digits; /* each 0 to 9 */
	uint8 room[DECIMAL_ROOM];
} Decimal;

/* A NULL format is SQL's own. These two return false for what is no finite number. */
extern bool decimal_scan(Span text, const ValueFormat *format, Decimal *number);
extern bool decimal_from_numeric(Datum numeric, Decimal *number);
extern void decimal_from_int(int64 value, Decimal *number);
extern void decimal_scan_many(const Span *texts, int count, const ValueFormat *format,
                              Decimal *numbers, bool *valid);

/* Is a text a number with a decimal point, as SQL writes one? */
extern bool decimal_has_point(Span text);

/* Is a text one number to SQL, and another in the format, as 1.125 is where points group digits? */
extern bool decimal_has_two_readings(Span text, const ValueFormat *format);

extern bool decimal_to_int(const Decimal *number, int64 *value);
extern bool decimal_to_numeric(const Decimal *number, int scale, Datum *numeric);
extern char *decimal_to_scientific(const Decimal *number);

/* The decimal places that the number needs; negative for a multiple of ten. */
static inline int
decimal_places(const Decimal *number)
{
	return number->ndigits - number->point;
}

/* Less than, equal to or greater than 0, as a is to b. */
static inline int
decimal_compare(const Decimal *a, const Decimal *b)
{
	if (a->sign != b->sign)
		return a->sign - b->sign;
	if (a->point != b->point)
		return a->point < b->point ? -a->sign : a->sign;
	for (int i = 0; i < a->ndigits && i < b->ndigits; i++)
		if (a->digits[i] != b->digits[i])
			return a->digits[i] < b->digits[i] ? -a->sign : a->sign;
	return (a->ndigits - b->ndigits) * a->sign;
}

#endif
