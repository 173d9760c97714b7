/* Converting to dates, times, timestamps and intervals. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

#include "value/converter.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Refuses a value that is not of this type at all. */
static const Refusal *
refuse_unreadable(Converter *converter, Datum value)
{
	Oid type = converter->type;
	Decimal number;
	int digits = type != TIMEOID && type != TIMETZOID &&
	                     reader_number(&converter->from, value, &number) && number.sign > 0
	                 ? number.point
	                 : 0;

	/* Ten digits of seconds, or thirteen of milliseconds, are the years 2001 to 2286. */
	if (digits == 10 || digits == 13)
		return refuse_value(converter, value, "type",
		                    psprintf("may count %sseconds since 1970; use to_timestamp in a rule",
		                             digits == 13 ? "milli" : ""));
	/* Five digits of days are the years 1927 to 2173. */
	if (digits == 5)
		return refuse_value(
			converter, value, "type",
			"may be a spreadsheet's day number; save the column as dates, or add the number to date '1899-12-30' in a rule");
	return refuse_value(converter, value, "type",
	                    type == DATEOID ? "is not a date; write it like 2031-03-25"
	                    : type == TIMEOID || type == TIMETZOID
	                        ? "is not a time of day; write it like 14:30:00"
	                        : "is not a date and time; write it like 2031-03-25 14:30:00");
}

/* Refuses a value of which the type would drop a part. */
static const Refusal *
refuse_loss(Converter *converter, Datum value, const char *kind, const char *part, const char *cure)
{
	return refuse_value(
		converter, value, kind,
		psprintf("has %s, which %s cannot hold; %s", part, converter->holder, cure));
}

/* Refuses a value whose seconds would be rounded. */
static const Refusal *
refuse_fraction(Converter *converter, Datum value)
{
	return refuse_loss(converter, value, "precision", "too fine a fraction", "round it in a rule");
}

/* Has a time more decimal places than a type's modifier allows? */
static bool
is_too_fine(const Datetime *datetime, int32 typmod)
{
	static const int units[MAX_TIME_PRECISION] = {1000000, 100000, 10000, 1000, 100, 10};

	return datetime->too_fine ||
	       (typmod >= 0 && typmod < MAX_TIME_PRECISION && datetime->time % units[typmod] != 0);
}

/* Makes the value of a datetime that fits the type; false if it is out of range. */
static bool
store_datetime(const Datetime *datetime, Oid type, Datum *value)
{
	Timestamp timestamp;
	TimeTzADT *time;

	switch (type)
	{
		case DATEOID:
			*value = DateADTGetDatum(datetime->date);
			return true;
		case TIMEOID:
			*value = TimeADTGetDatum(datetime->time);
			return true;
		case TIMETZOID:
			time = palloc0(sizeof(TimeTzADT));
			time->time = datetime->time;
			time->zone = -datetime->offset;
			*value = TimeTzADTPGetDatum(time);
			return true;
		default:
			if (!datetime_as_timestamp(datetime, type == TIMESTAMPTZOID, &timestamp))
				return false;
			*value = TimestampGetDatum(timestamp);
			return true;
	}
}

/* Converts to date, time or timestamp, with or without a zone. */
const Refusal *
convert_to_datetime(Converter *converter, Datum *value)
{
	Oid type = converter->type;
	bool zoned = type == TIMESTAMPTZOID || type == TIMETZOID;
	bool dated = type != TIMEOID && type != TIMETZOID;
	Datetime datetime;
	const char *problem = reader_datetime(&converter->from, *value, &datetime);

	if (problem == datetime_unreadable || (problem == NULL && dated && !datetime.has_date))
		return refuse_unreadable(converter, *value);
	if (problem != NULL)
		return refuse_value(converter, *value, "type", problem);
	if (!dated && datetime.has_date)
		return refuse_loss(converter, *value, "type", "a date", "take the time in a rule");
	if (!zoned && datetime.has_offset)
		return refuse_loss(converter, *value, "type", "a time zone",
		                   "use a column with a time zone, or AT TIME ZONE in a rule");
	if (type == DATEOID && (datetime.time != 0 || datetime.too_fine))
		return refuse_loss(converter, *value, "precision", "a time of day", "cut it off in a rule");
	if (is_too_fine(&datetime, converter->typmod))
		return refuse_fraction(converter, *value);
	if (zoned && !datetime.has_offset && !DATE_NOT_FINITE(datetime.date))
		problem = datetime_place(&datetime, converter->from.format->time_zone);
	if (problem == NULL && !store_datetime(&datetime, type, value))
		problem = "is out of range";
	return problem ? refuse_value(converter, *value, "type", problem) : NULL;
}

/*
 * Has an interval's text a fraction that would be rounded: of a microsecond, or in years of a
 * month?
 */
static bool
has_fine_fraction(const char *text)
{
	for (const char *point = strchr(text, '.'); point != NULL; point = strchr(point + 1, '.'))
	{
		int places = (int) strspn(point + 1, "0123456789");
		const char *unit = point + 1 + places + strspn(point + 1 + places, " ");
		int hundredths;

		while (places > 0 && point[places] == '0')
			places--;
		hundredths = (places > 0 ? point[1] - '0' : 0) * 10 + (places > 1 ? point[2] - '0' : 0);
		if (places > MAX_INTERVAL_PRECISION ||
		    (*unit == 'y' && (places > 2 || hundredths % 25 != 0)))
			return true;
	}
	return false;
}

/*
 * Why the server would take an interval's text for another than its writer meant, or NULL. It parts
 * numbers at a comma, and gives a unit of its own choice to one that has none.
 */
static const char *
interval_doubt(const char *text)
{
	bool has_units = strpbrk(text, LETTERS) != NULL;

	/* ISO 8601 is strict. */
	if (text[strspn(text, " ")] == 'p')
		return NULL;
	for (const char *at = text; *at != '\0';)
	{
		size_t length = is_digit(*at) ? strspn(at, "0123456789.:-") : 0;
		const char *next = at + length + strspn(at + length, " ");
		const char *colon = memchr(at, ':', length);

		if (length > 0 && at[length] == ',' && is_digit(at[length + 1]))
			return "has a comma in a number; write it with a decimal point and no group mark";
		if (colon != NULL && memchr(at, '.', colon - at) != NULL)
			return "has a point before its time; write it like 1 day 02:03:04";
		if (length > 0 && colon == NULL && has_units &&
		    (!is_letter(*next) || memchr(at, '-', length) != NULL))
			return "has a number with no unit of its own; write it like 1 hour 30 minutes";
		at += Max(length, 1);
	}
	return NULL;
}

/*
 * The modifier under which an interval's text is read. Its fields say what a bare number counts,
 * and whether 1:30 is minutes and seconds; but they would also cut off what they do not hold.
 */
static int32
reading_modifier(const char *text, int32 typmod)
{
	int minutes_and_seconds = INTERVAL_MASK(MINUTE) | INTERVAL_MASK(SECOND);

	if (typmod >= 0 && INTERVAL_RANGE(typmod) == minutes_and_seconds)
		return INTERVAL_TYPMOD(INTERVAL_FULL_PRECISION, minutes_and_seconds);
	return strpbrk(text, ":." LETTERS) ? -1 : typmod;
}

/* Converts to interval. Only some server versions have infinite ones, so none is taken. */
const Refusal *
convert_to_interval(Converter *converter, Datum *value)
{
	Datum whole = *value;
	Datum kept;

	if (converter->from.type != INTERVALOID)
	{
		Span text = reader_text(&converter->from, *value);
		char *string = asc_tolower(text.data, text.length);
		const char *doubt = interval_doubt(string);

		if (strstr(string, "infinity") != NULL)
			return refuse_value(converter, *value, "type", "is not a valid interval");
		if (doubt != NULL)
			return refuse_value(converter, *value, "type", doubt);
		if (has_fine_fraction(string))
			return refuse_fraction(converter, *value);
		whole = InputFunctionCall(&converter->input, pnstrdup(text.data, text.length), InvalidOid,
		                          reading_modifier(string, converter->typmod));
	}
	kept = DirectFunctionCall2(interval_scale, whole, Int32GetDatum(converter->typmod));
	if (!DatumGetBool(DirectFunctionCall2(interval_eq, whole, kept)))
		return refuse_fraction(converter, *value);
	*value = kept;
	return NULL;
}
