/* The grammar of RFC 3339, section 5.6. */
#include "postgres.h"

#include "check/rfc3339.h"

#define DATE_LENGTH 10
#define MINUTES_PER_DAY (HOURS_PER_DAY * MINS_PER_HOUR)

/* The minutes that five characters spell as HH:MM, or -1. */
static int
minutes_at(const char *at)
{
	int hour = two_digits(at);
	int minute = two_digits(at + 3);

	if (at[2] != ':' || hour < 0 || hour >= HOURS_PER_DAY || minute < 0 || minute >= MINS_PER_HOUR)
		return -1;
	return hour * MINS_PER_HOUR + minute;
}

/* Is it a time, with an offset or without? A leap second ends a day of UTC. */
static bool
is_time(const char *at, const char *end, bool *has_offset)
{
	int minutes = end - at >= 8 && at[5] == ':' ? minutes_at(at) : -1;
	int second = minutes < 0 ? -1 : two_digits(at + 6);

	if (second < 0 || second > SECS_PER_MINUTE)
		return false;
	at += 8;
	if (end - at >= 2 && at[0] == '.' && is_digit(at[1]))
		for (at++; at < end && is_digit(*at);)
			at++;
	*has_offset = at < end;
	if (end - at == 6 && (*at == '+' || *at == '-') && minutes_at(at + 1) >= 0)
		minutes += *at == '+' ? -minutes_at(at + 1) : minutes_at(at + 1);
	else if (at < end && (end - at != 1 || (*at != 'Z' && *at != 'z')))
		return false;
	return second < SECS_PER_MINUTE || (minutes + 1) % MINUTES_PER_DAY == 0;
}

/* Is a text of this type? */
bool
rfc3339_matches(Span text, ValueType type)
{
	const char *end = text.data + text.length;
	bool has_offset;
	int year;
	int month;
	int day;

	if (type == TYPE_TIME)
		return is_time(text.data, end, &has_offset);
	if (text.length < DATE_LENGTH || !iso_date_at(text.data, &year, &month, &day))
		return false;
	if (type == TYPE_DATE)
		return text.length == DATE_LENGTH;
	return text.length > DATE_LENGTH &&
	       (text.data[DATE_LENGTH] == 'T' || text.data[DATE_LENGTH] == 't') &&
	       is_time(text.data + DATE_LENGTH + 1, end, &has_offset) &&
	       has_offset == (type == TYPE_DATE_TIME);
}
