/* Exact amounts, and their sums. */
#ifndef WINNOW_AMOUNT_H
#define WINNOW_AMOUNT_H

#include "value/reader.h"

/* So many digits always fit an int64. */
#define AMOUNT_DIGITS 18

typedef enum AmountKind
{
	AMOUNT_ABSENT,
	AMOUNT_UNREADABLE,
	AMOUNT_SMALL,
	AMOUNT_LARGE
} AmountKind;

typedef struct Amount
{
	AmountKind kind;
	int scale;
	int64 units; /* of ten to the power of -scale; if it is large, a numeric's Datum */
} Amount;

typedef struct Sum
{
	int64 units[AMOUNT_DIGITS + 1]; /* for each scale */
	uint32 scales;                  /* a bit for each one that was met */
	Datum large;                    /* a numeric, or 0 */
	int64 unreadable;
} Sum;

/* NULL and a blank are absent. A large amount is in the current memory context. */
extern Amount amount_read(Reader *reader, Datum value, bool isnull);

/* What does not fit the sum's own fields goes in the given memory. */
extern void sum_add(Sum *sum, Amount amount, MemoryContext memory);

/* As a numeric. */
extern Datum sum_value(const Sum *sum);

#endif
