/*
 * Spelling a cell's number: as a decimal of at most 15 digits, a code with its zeros, or ISO time.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/datetime.h"

#include "source/csv_scan.h"
#include "source/xlsx/number_format.h"
#include "value/decimal.h"

#define KEPT_DIGITS 15

/* Further from the point than this, a number keeps its exponent. */
#define MAX_PLAIN_PLACES 30

#define MSECS_PER_DAY (SECS_PER_DAY * INT64CONST(1000))

/* Lotus took 1900 for a leap year, so this day of the count never was. */
#define FALSE_LEAP_DAY 60

static NumberFormat
built_in_format(int id)
{
	bool is_time = (id >= 18 && id <= 21) || (id >= 32 && id <= 35) || (id >= 45 && id <= 47);
	bool is_date = (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58);

	return (NumberFormat){
		.has_date = is_date && !is_time, .has_time = is_time || id == 22, .is_elapsed = id == 46};
}

/* The first section of a code like 00000 or 000\-00, if it has only zeros and what parts them. */
static const char *
zeros_of(const char *code)
{
	char *pattern = palloc0(strlen(code) + 1);
	int length = 0;

	for (; *code != '\0' && *code != ';'; code++)
		if (strchr("0- ()", *code) != NULL)
			pattern[length++] = *code;
		else if (*code != '\\' && *code != '"')
			return NULL;
	while (length > 0 && pattern[length - 1] == ' ')
		pattern[--length] = '\0';
	return strchr(pattern, '0') != strrchr(pattern, '0') ? pattern : NULL;
}

/* Passes a piece of a code that stands for no part of the value. Returns its last byte. */
static const char *
skip_literal(const char *at)
{
	const char *end = *at == '"' ? strchr(at + 1, '"') : *at == '[' ? strchr(at, ']') : NULL;

	if (strchr("\\_*", *at) != NULL && at[1] != '\0')
		return at + 1;
	return end ? end : at;
}

NumberFormat
number_format_of(int id, const char *code)
{
	NumberFormat format = {0};
	bool has_m = false;
	bool has_digits = false;

	if (code == NULL)
		return built_in_format(id);
	for (const char *at = code; *at != '\0' && *at != ';'; at = skip_literal(at) + 1)
	{
		char c = (char) pg_ascii_tolower(*at);

		if (pg_strncasecmp(at, "General", strlen("General")) == 0)
			return (NumberFormat){0};
		format.is_elapsed |= c == '[' && at[1] != ']' && at[1 + strspn(at + 1, "hHmMsS")] == ']';
		format.has_date |= c == 'y' || c == 'd';
		format.has_time |= c == 'h' || c == 's';
		has_m |= c == 'm';
		has_digits |= c == '#' || c == '?' || (c == '0' && !format.has_time && !format.is_elapsed);
	}
	/* Some writers leave a unit's letters bare, as in 0.0 days. */
	if (has_digits)
		return (NumberFormat){.zeros = zeros_of(code)};
	format.has_time |= format.is_elapsed;
	format.has_date |= has_m && !format.has_time;
	return format;
}

/* Drops the digits that are only the noise of a binary fraction. */
static void
round_to_kept(Decimal *number)
{
	int count = KEPT_DIGITS;

	if (number->ndigits <= KEPT_DIGITS)
		return;
	if (number->digits[KEPT_DIGITS] >= 5)
	{
		while (count > 0 && number->digits[count - 1] == 9)
			count--;
		if (count == 0)
		{
			number->digits[count++] = 0;
			number->point++;
		}
		number->digits[count - 1]++;
	}
	while (number->digits[count - 1] == 0)
		count--;
	number->ndigits = count;
}

static void
append_decimal(StringInfo out, const Decimal *number)
{
	bool is_plain = abs(number->point) <= MAX_PLAIN_PLACES;
	int point = is_plain ? number->point : 1;

	if (number->ndigits > point)
		appendStringInfoCharMacro(out, CELL_NUMBER);
	if (number->sign < 0)
		appendStringInfoCharMacro(out, '-');
	for (int i = Min(point - 1, 0); i < Max(point, number->ndigits); i++)
	{
		if (i == point)
			appendStringInfoCharMacro(out, '.');
		appendStringInfoCharMacro(out,
		                          '0' + (i >= 0 && i < number->ndigits ? number->digits[i] : 0));
	}
	if (!is_plain)
		appendStringInfo(out, "e%d", number->point - 1);
}

/* Fills a pattern's zeros from the right. Digits that are left over go before the first. */
static void
append_code(StringInfo out, const Decimal *number, const char *pattern)
{
	int place = number->point;

	for (const char *at = pattern; *at != '\0'; at++)
		place -= *at == '0';
	appendStringInfoChar(out, CELL_CODE);
	for (int next = Min(place, 0); *pattern != '\0'; pattern++)
	{
		if (*pattern != '0')
			appendStringInfoChar(out, *pattern);
		for (place += *pattern == '0'; *pattern == '0' && next < place; next++)
			appendStringInfoChar(
				out,
				(char) ('0' + (next >= 0 && next < number->ndigits ? number->digits[next] : 0)));
	}
}

/* Appends a mark, unless it is zero, and a number of at least so many digits. */
static void
append_part(StringInfo out, char mark, int value, int digits)
{
	if (mark != '\0')
		appendStringInfoCharMacro(out, mark);
	enlargeStringInfo(out, MAXINT8LEN);
	out->len = (int) (pg_ultostr_zeropad(out->data + out->len, value, digits) - out->data);
}

static void
append_time(StringInfo out, char mark, int64 milliseconds)
{
	int64 seconds = milliseconds / 1000;

	append_part(out, mark, (int) (seconds / SECS_PER_HOUR), 2);
	append_part(out, ':', (int) (seconds / SECS_PER_MINUTE % MINS_PER_HOUR), 2);
	append_part(out, ':', (int) (seconds % SECS_PER_MINUTE), 2);
	if (milliseconds % 1000 != 0)
		append_part(out, '.', (int) (milliseconds % 1000), 3);
}

/*
 * Appends a count of days as a date, a time or both, to the millisecond. Returns false if it is
 * none of the years 1 to 9999. The day that never was comes out as it is shown, for the load to
 * reject.
 */
static bool
append_datetime(StringInfo out, double days, const NumberFormat *format, bool from_1904)
{
	int64 total = fabs(days) < PG_INT32_MAX / HOURS_PER_DAY ? llround(days * MSECS_PER_DAY)
	                                                        : PG_INT64_MIN / 2;
	int64 time = (total % MSECS_PER_DAY + MSECS_PER_DAY) % MSECS_PER_DAY;
	int64 day = (total - time) / MSECS_PER_DAY;
	int64 julian = day + (from_1904 ? date2j(1904, 1, 1) : date2j(1899, 12, 30));
	bool is_early = !from_1904 && day >= 0 && day <= FALSE_LEAP_DAY;
	int parts[3];

	if (julian < date2j(1, 1, 1) || julian > date2j(9999, 12, 31))
		return false;
	if (format->is_elapsed || (!format->has_date && day <= FALSE_LEAP_DAY) ||
	    (!from_1904 && day == 0 && (time != 0 || format->has_time)))
	{
		append_time(out, total < 0 ? '-' : '\0', llabs(total));
		return true;
	}
	j2date((int) julian + is_early, &parts[0], &parts[1], &parts[2]);
	if (is_early && (day == 0 || day == FALSE_LEAP_DAY))
	{
		appendStringInfoString(out, day == 0 ? "1900-01-00" : "1900-02-29");
		return true;
	}
	append_part(out, '\0', parts[0], 4);
	append_part(out, '-', parts[1], 2);
	append_part(out, '-', parts[2], 2);
	if (time != 0 || format->has_time)
		append_time(out, ' ', time);
	return true;
}

/* A whole number that is written out in digits stays as it is, however long: it has no noise. */
static bool
is_plain_whole(Span value)
{
	return is_all_digits(value) && (value.length == 1 || value.data[0] != '0');
}

static double
decimal_to_double(const Decimal *number)
{
	double digits = 0;

	for (int i = 0; i < number->ndigits; i++)
		digits = digits * 10 + number->digits[i];
	return number->sign * digits * pow(10, -decimal_places(number));
}

bool
number_append(StringInfo out, Span value, const NumberFormat *format, bool from_1904)
{
	bool is_datetime = format->has_date || format->has_time;
	Decimal number;

	if (!is_datetime && format->zeros == NULL && is_plain_whole(value))
	{
		appendBinaryStringInfo(out, value.data, value.length);
		return true;
	}
	if (value.length > DECIMAL_ROOM || !decimal_scan(value, NULL, &number))
		return false;
	if (is_datetime && append_datetime(out, decimal_to_double(&number), format, from_1904))
		return true;
	if (!is_plain_whole(value))
		round_to_kept(&number);
	if (format->zeros != NULL && number.sign >= 0 && decimal_places(&number) <= 0 &&
	    number.point <= MAX_PLAIN_PLACES)
		append_code(out, &number, format->zeros);
	else
		append_decimal(out, &number);
	return true;
}
