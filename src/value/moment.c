/* Moments, and the server's types for them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "value/moment.h"

/* Splits a timestamp into its day and time. */
static void
split_timestamp(Timestamp value, Moment *moment)
{
	moment->has_date = true;
	moment->has_time = !TIMESTAMP_NOT_FINITE(value);
	if (!moment->has_time)
	{
		moment->date = TIMESTAMP_IS_NOBEGIN(value) ? DATEVAL_NOBEGIN : DATEVAL_NOEND;
		return;
	}
	moment->time = ((value % USECS_PER_DAY) + USECS_PER_DAY) % USECS_PER_DAY;
	moment->date = (DateADT) ((value - moment->time) / USECS_PER_DAY);
}

/* Reads a typed value; false if its type is not one for dates or times. */
bool
moment_from_datum(Datum value, Oid type, Moment *moment)
{
	*moment = (Moment){0};
	switch (type)
	{
		case DATEOID:
			*moment = (Moment){.has_date = true, .date = DatumGetDateADT(value)};
			return true;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			split_timestamp(DatumGetTimestamp(value), moment);
			moment->has_offset = type == TIMESTAMPTZOID && moment->has_time;
			return true;
		case TIMEOID:
			*moment = (Moment){.has_time = true, .time = DatumGetTimeADT(value)};
			return true;
		case TIMETZOID:
			*moment = (Moment){.has_time = true,
			                   .has_offset = true,
			                   .time = DatumGetTimeTzADTP(value)->time,
			                   .offset = -DatumGetTimeTzADTP(value)->zone};
			return true;
		default:
			return false;
	}
}

/* The moment as a timestamp; see the header. */
bool
moment_timestamp(const Moment *moment, bool in_utc, Timestamp *result)
{
	if (moment->date != DATEVAL_NOBEGIN &&
	    moment->date <= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE)
	{
		*result = moment->date * USECS_PER_DAY + moment->time -
		          (in_utc ? moment->offset * USECS_PER_SEC : 0);
		if (IS_VALID_TIMESTAMP(*result))
			return true;
	}
	*result = moment->date < 0 ? DT_NOBEGIN : DT_NOEND;
	return DATE_NOT_FINITE(moment->date);
}

/* Gives a time of day the offset of a zone that has only one. */
static const char *
place_time(Moment *moment, pg_tz *zone)
{
	long offset = 0;

	if (!pg_get_timezone_offset(zone, &offset))
		return psprintf("has no offset, and that of %s depends on the day; add one",
		                pg_get_timezone_name(zone));
	moment->offset = (int) offset;
	return NULL;
}

/* Gives a moment its zone's offset. A day always starts, even where its midnight was skipped. */
const char *
moment_place(Moment *moment, pg_tz *zone)
{
	pg_time_t local =
		((int64) moment->date + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY +
		moment->time / USECS_PER_SEC;
	pg_time_t day_before = local - SECS_PER_DAY;
	pg_time_t change;
	long before = 0;
	long after;
	int is_dst;
	bool changes;

	moment->has_offset = true;
	if (!moment->has_date)
		return place_time(moment, zone);
	changes =
		pg_next_dst_boundary(&day_before, &before, &is_dst, &change, &after, &is_dst, zone) > 0;
	moment->offset = (int) before;
	if (!changes || local - Min(before, after) < change)
		return NULL;
	if (local - Max(before, after) >= change)
		moment->offset = (int) after;
	else if (moment->has_time)
		return psprintf("%s in %s, where the clocks were changed; add its offset, or set time_zone "
		                "on the source",
		                before < after ? "never came" : "came twice", pg_get_timezone_name(zone));
	return NULL;
}
