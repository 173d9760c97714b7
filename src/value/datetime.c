/* Datetimes, and the server's types for them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "value/datetime.h"

/* Splits a timestamp into its day and time. */
static void
split_timestamp(Timestamp value, Datetime *datetime)
{
	datetime->has_date = true;
	datetime->has_time = !TIMESTAMP_NOT_FINITE(value);
	if (!datetime->has_time)
	{
		datetime->date = TIMESTAMP_IS_NOBEGIN(value) ? DATEVAL_NOBEGIN : DATEVAL_NOEND;
		return;
	}
	datetime->time = ((value % USECS_PER_DAY) + USECS_PER_DAY) % USECS_PER_DAY;
	datetime->date = (DateADT) ((value - datetime->time) / USECS_PER_DAY);
}

/* Reads a typed value; false if its type is not one for dates or times. */
bool
datetime_from_datum(Datum value, Oid type, Datetime *datetime)
{
	*datetime = (Datetime){0};
	switch (type)
	{
		case DATEOID:
			*datetime = (Datetime){.has_date = true, .date = DatumGetDateADT(value)};
			return true;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			split_timestamp(DatumGetTimestamp(value), datetime);
			datetime->has_offset = type == TIMESTAMPTZOID && datetime->has_time;
			return true;
		case TIMEOID:
			*datetime = (Datetime){.has_time = true, .time = DatumGetTimeADT(value)};
			return true;
		case TIMETZOID:
			*datetime = (Datetime){.has_time = true,
			                       .has_offset = true,
			                       .time = DatumGetTimeTzADTP(value)->time,
			                       .offset = -DatumGetTimeTzADTP(value)->zone};
			return true;
		default:
			return false;
	}
}

/* The datetime as a timestamp; see the header. */
bool
datetime_as_timestamp(const Datetime *datetime, bool in_utc, Timestamp *result)
{
	if (datetime->date != DATEVAL_NOBEGIN &&
	    datetime->date <= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE)
	{
		*result = datetime->date * USECS_PER_DAY + datetime->time -
		          (in_utc ? datetime->offset * USECS_PER_SEC : 0);
		if (IS_VALID_TIMESTAMP(*result))
			return true;
	}
	*result = datetime->date < 0 ? DT_NOBEGIN : DT_NOEND;
	return DATE_NOT_FINITE(datetime->date);
}

/* Gives a time of day the offset of a zone that has only one. */
static const char *
place_time(Datetime *datetime, pg_tz *zone)
{
	long offset = 0;

	if (!pg_get_timezone_offset(zone, &offset))
		return psprintf("has no offset, and that of %s depends on the day; add one",
		                pg_get_timezone_name(zone));
	datetime->offset = (int) offset;
	return NULL;
}

/* Gives a datetime its zone's offset. A day always starts, even where its midnight was skipped. */
const char *
datetime_place(Datetime *datetime, pg_tz *zone)
{
	pg_time_t local =
		((int64) datetime->date + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY +
		datetime->time / USECS_PER_SEC;
	pg_time_t day_before = local - SECS_PER_DAY;
	pg_time_t change;
	long before = 0;
	long after;
	int is_dst;
	bool changes;

	datetime->has_offset = true;
	if (!datetime->has_date)
		return place_time(datetime, zone);
	changes =
		pg_next_dst_boundary(&day_before, &before, &is_dst, &change, &after, &is_dst, zone) > 0;
	datetime->offset = (int) before;
	if (!changes || local - Min(before, after) < change)
		return NULL;
	if (local - Max(before, after) >= change)
		datetime->offset = (int) after;
	else if (datetime->has_time)
		return psprintf("%s in %s, where the clocks were changed; add its offset, or set time_zone "
		                "on the source",
		                before < after ? "never came" : "came twice", pg_get_timezone_name(zone));
	return NULL;
}
