/* Exact amounts. Nearly all are summed as integers, and the rest as numerics. */
#include "postgres.h"

#include "common/int.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "report/amount.h"

/*
 * A numeric holds 131072 digits before its point. Any number of amounts with fewer can be summed.
 */
#define MOST_DIGITS 131000

/* Reads an amount. */
Amount
amount_read(Reader *reader, Datum value, bool isnull)
{
	Amount amount = {AMOUNT_SMALL, 0, 0};
	Decimal number;
	Datum large;

	if (isnull)
		return (Amount){.kind = AMOUNT_ABSENT};
	if (!reader_number(reader, value, &number))
		return (Amount){.kind = span_trim(reader_text(reader, value)).length == 0
		                            ? AMOUNT_ABSENT
		                            : AMOUNT_UNREADABLE};
	amount.scale = Max(Max(number.scale, decimal_places(&number)), 0);
	if (amount.scale > AMOUNT_DIGITS || number.point > AMOUNT_DIGITS - amount.scale)
		return number.point <= MOST_DIGITS && decimal_to_numeric(&number, amount.scale, &large)
		           ? (Amount){AMOUNT_LARGE, 0, (int64) large}
		           : (Amount){.kind = AMOUNT_UNREADABLE};
	for (int i = 0; i < number.point + amount.scale; i++)
		amount.units = amount.units * 10 + (i < number.ndigits ? number.digits[i] : 0);
	amount.units *= number.sign;
	return amount;
}

/* Units of a scale as a numeric. */
static Datum
numeric_of(int64 units, int scale)
{
	return DirectFunctionCall3(numeric_in,
	                           CStringGetDatum(psprintf(INT64_FORMAT "e-%d", units, scale)),
	                           ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

/* Adds a numeric to a sum. */
static void
add_large(Sum *sum, Datum numeric, MemoryContext memory)
{
	Datum before = sum->large ? sum->large : numeric_of(0, 0);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	sum->large = DirectFunctionCall2(numeric_add, before, numeric);
	pfree(DatumGetPointer(before));
	MemoryContextSwitchTo(caller);
}

/* Adds an amount to a sum. */
void
sum_add(Sum *sum, Amount amount, MemoryContext memory)
{
	int64 *units = &sum->units[amount.scale];
	int64 result;

	if (amount.kind == AMOUNT_UNREADABLE)
		sum->unreadable++;
	else if (amount.kind == AMOUNT_LARGE)
		add_large(sum, (Datum) amount.units, memory);
	if (amount.kind != AMOUNT_SMALL)
		return;
	sum->scales |= 1U << amount.scale;
	if (pg_add_s64_overflow(*units, amount.units, &result))
		add_large(sum, numeric_of(amount.units, amount.scale), memory);
	else
		*units = result;
}

/* A sum's value, with as many decimal places as any of its amounts. */
Datum
sum_value(const Sum *sum)
{
	Datum value = sum->large ? sum->large : numeric_of(0, 0);

	for (int scale = 0; scale <= AMOUNT_DIGITS; scale++)
		if ((sum->scales >> scale & 1) != 0)
			value = DirectFunctionCall2(numeric_add, value, numeric_of(sum->units[scale], scale));
	return value;
}
