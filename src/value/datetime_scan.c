/*
 * Reading a date or time from text. The server's parser will not do: it follows DateStyle, knows
 * "today", supplies centuries, and differs between versions.
 */
#include "postgres.h"

#include "value/datetime.h"

#define DATE_PARTS 3
#define MAX_NUMBER_DIGITS 8

const char datetime_unreadable[] = "is not a date or time";

static const char *const month_names[] = {"January",  "February", "March",  "April",     "May",
                                          "June",     "July",     "August", "September", "October",
                                          "November", "December", NULL};

/* Abbreviations that mean one offset the world over. */
static const struct
{
	const char *name;
	int hours;
} abbreviations[] = {{"Z", 0},    {"UT", 0},   {"UTC", 0},  {"GMT", 0},  {"WET", 0},  {"WEST", 1},
                     {"CET", 1},  {"CEST", 2}, {"EET", 2},  {"EEST", 3}, {"JST", 9},  {"EDT", -4},
                     {"EST", -5}, {"CDT", -5}, {"MDT", -6}, {"MST", -7}, {"PDT", -7}, {"PST", -8}};

/* A year, month or day, not yet told apart. A month's name has no digits. */
typedef struct Part
{
	int value;
	int digits;
} Part;

typedef struct Scanner
{
	const char *at;
	const char *end;
	Datetime *datetime;
	Part parts[DATE_PARTS];
	int nparts;
	int weekday; /* from 1 for Sunday; 0 if none was given */
	bool before_christ;
	pg_tz *zone;
	const char *problem; /* where there is more to say than that it is unreadable */
} Scanner;

/* The character so far ahead, or a zero. */
static inline char
peek(const Scanner *scanner, int ahead)
{
	return scanner->end - scanner->at > ahead ? scanner->at[ahead] : '\0';
}

/* Steps over a character if it is next. */
static inline bool
take(Scanner *scanner, char c)
{
	if (peek(scanner, 0) != c)
		return false;
	scanner->at++;
	return true;
}

/* Reads up to so many digits. */
static inline Part
take_number(Scanner *scanner, int max_digits)
{
	Part number = {0, 0};

	for (; number.digits < max_digits && is_digit(peek(scanner, 0)); number.digits++)
		number.value = number.value * 10 + (*scanner->at++ - '0');
	return number;
}

/* Reads minutes or seconds. */
static inline bool
take_sixtieths(Scanner *scanner, int *value)
{
	Part number = take_number(scanner, 2);

	*value = number.value;
	return number.digits == 2 && number.value < 60;
}

/* Reads the letters that come next. */
static Span
take_word(Scanner *scanner)
{
	Span word = {scanner->at, 0};

	for (; is_letter(peek(scanner, 0)); scanner->at++)
		word.length++;
	return word;
}

/* Is the text so far ahead of this shape, in which 9 stands for a digit, with no digit after it? */
static bool
has_shape(const Scanner *scanner, int ahead, const char *shape)
{
	for (; *shape != '\0'; shape++, ahead++)
		if (*shape == '9' ? !is_digit(peek(scanner, ahead)) : peek(scanner, ahead) != *shape)
			return false;
	return !is_digit(peek(scanner, ahead));
}

/*
 * Does what follows a whole date only end it, or join its time on? A hyphen before any other time
 * could start an offset.
 */
static bool
ends_date(const Scanner *scanner)
{
	return has_shape(scanner, 0, ".") || has_shape(scanner, 0, ":99:99") ||
	       has_shape(scanner, 0, "-99.99.99");
}

/* Notes a part of the date, and steps over what parts it from the next. */
static bool
add_part(Scanner *scanner, Part part)
{
	char next = peek(scanner, 0);

	if (scanner->nparts == DATE_PARTS)
		return false;
	scanner->parts[scanner->nparts++] = part;
	if (scanner->nparts < DATE_PARTS ? next == '-' || next == '/' || next == '.'
	                                 : ends_date(scanner))
		scanner->at++;
	return true;
}

/* Reads a fraction of a second, in microseconds. */
static int
take_fraction(Scanner *scanner)
{
	Part fraction = take_number(scanner, MAX_TIME_PRECISION);

	for (; fraction.digits < MAX_TIME_PRECISION; fraction.digits++)
		fraction.value *= 10;
	for (; is_digit(peek(scanner, 0)); scanner->at++)
		scanner->datetime->too_fine |= *scanner->at != '0';
	return fraction.value;
}

/* Reads a time of day: 8:30, 08:30:06.25 or, after a date or a T, 083006 or 08.30.06. */
static bool
scan_time(Scanner *scanner)
{
	Datetime *datetime = scanner->datetime;
	int hour = take_number(scanner, 2).value;
	char mark = has_shape(scanner, 0, ".99.99") ? '.' : ':';
	bool marked = take(scanner, mark);
	int minute;
	int second = 0;

	if (datetime->has_time || !take_sixtieths(scanner, &minute))
		return false;
	if (marked ? take(scanner, mark) : is_digit(peek(scanner, 0)))
	{
		if (!take_sixtieths(scanner, &second))
			return false;
		if (is_digit(peek(scanner, 1)) && (take(scanner, '.') || take(scanner, ',')))
			datetime->time = take_fraction(scanner);
	}
	datetime->has_time = true;
	datetime->time += hour * USECS_PER_HOUR + minute * USECS_PER_MINUTE + second * USECS_PER_SEC;
	return datetime->time <= USECS_PER_DAY && !is_digit(peek(scanner, 0));
}

/* Notes the offset of a time, which can have but one. */
static bool
set_offset(Scanner *scanner, int seconds)
{
	Datetime *datetime = scanner->datetime;

	if (!datetime->has_time || datetime->has_offset || scanner->zone != NULL)
		return false;
	datetime->has_offset = true;
	datetime->offset = seconds;
	return true;
}

/* Reads an offset: +2, +02, +0200, +02:00 or +00:53:28. */
static bool
scan_offset(Scanner *scanner)
{
	int sign = *scanner->at++ == '-' ? -1 : 1;
	Part hours = take_number(scanner, 2);
	int minutes = 0;
	int seconds = 0;

	if ((take(scanner, ':') || is_digit(peek(scanner, 0))) && !take_sixtieths(scanner, &minutes))
		return false;
	if (take(scanner, ':') && !take_sixtieths(scanner, &seconds))
		return false;
	return hours.digits > 0 && hours.value <= MAX_TZDISP_HOUR && !is_digit(peek(scanner, 0)) &&
	       set_offset(scanner,
	                  sign * (hours.value * SECS_PER_HOUR + minutes * SECS_PER_MINUTE + seconds));
}

/* Reads an hour that stands alone before AM or PM, as in 9am, if that comes next. */
static bool
take_bare_hour(Scanner *scanner)
{
	Scanner ahead = *scanner;
	int hour = take_number(&ahead, 2).value;
	const char *after = ahead.at;
	Span word;

	take(&ahead, ' ');
	word = take_word(&ahead);
	if (scanner->datetime->has_time || !(span_is_word(word, "AM") || span_is_word(word, "PM")))
		return false;
	scanner->at = after;
	scanner->datetime->has_time = true;
	scanner->datetime->time = hour * USECS_PER_HOUR;
	return true;
}

/* Reads what starts with a digit: a time, a part of the date, or all of it as YYYYMMDD. */
static bool
scan_number(Scanner *scanner)
{
	Part number;
	const char *after;
	Span suffix;

	if (peek(scanner, 1) == ':' || (is_digit(peek(scanner, 1)) && peek(scanner, 2) == ':'))
		return scan_time(scanner);
	if (scanner->nparts % DATE_PARTS == 0 && take_bare_hour(scanner))
		return true;
	if (scanner->nparts == DATE_PARTS)
		return (has_shape(scanner, 0, "999999") || has_shape(scanner, 0, "99.99.99") ||
		        has_shape(scanner, 0, "9.99.99")) &&
		       scan_time(scanner);
	number = take_number(scanner, MAX_NUMBER_DIGITS);
	if (is_digit(peek(scanner, 0)) && !has_shape(scanner, 0, "999999"))
		return false;
	if (number.digits == MAX_NUMBER_DIGITS)
		return scanner->nparts == 0 && add_part(scanner, (Part){number.value / 10000, 4}) &&
		       add_part(scanner, (Part){number.value / 100 % 100, 2}) &&
		       add_part(scanner, (Part){number.value % 100, 2}) && scanner->at[-1] >= '0';
	after = scanner->at;
	suffix = take_word(scanner);
	if (!span_is_word(suffix, "st") && !span_is_word(suffix, "nd") && !span_is_word(suffix, "rd") &&
	    !span_is_word(suffix, "th"))
		scanner->at = after;
	return add_part(scanner, number);
}

/* The number, from 1, of the name that a word of three letters or more begins; else 0. */
static int
find_name(Span word, const char *const *names)
{
	for (int i = 0; word.length >= 3 && names[i] != NULL; i++)
		if (pg_strncasecmp(word.data, names[i], word.length) == 0)
			return i + 1;
	return 0;
}

/* Turns a time on the twelve-hour clock into one on the other. */
static bool
set_half_of_day(Datetime *datetime, bool afternoon)
{
	TimeADT half = USECS_PER_DAY / 2;

	if (!datetime->has_time || datetime->time >= half + USECS_PER_HOUR ||
	    (afternoon && datetime->time < USECS_PER_HOUR))
		return false;
	datetime->time = datetime->time % half + (afternoon ? half : 0);
	return true;
}

/* Reads a zone, by its abbreviation or by a name like Europe/Berlin. */
static bool
scan_zone(Scanner *scanner, Span word)
{
	if (!scanner->datetime->has_time)
		return false;
	/* JavaScript and Java write GMT+0100 and GMT+01:00. In GMT+1, the sign may be POSIX's. */
	if ((span_is_word(word, "GMT") || span_is_word(word, "UTC")) &&
	    (peek(scanner, 0) == '+' || peek(scanner, 0) == '-') &&
	    (has_shape(scanner, 1, "9999") || has_shape(scanner, 1, "99:99")))
		return scan_offset(scanner);
	if (peek(scanner, 0) == '/' && !scanner->datetime->has_offset && scanner->zone == NULL)
	{
		for (; (int8) peek(scanner, 0) > ' '; scanner->at++)
			word.length++;
		scanner->zone = zone_by_name(pnstrdup(word.data, word.length));
		return scanner->zone != NULL;
	}
	for (size_t i = 0; i < lengthof(abbreviations); i++)
		if (span_is_word(word, abbreviations[i].name))
			return set_offset(scanner, abbreviations[i].hours * SECS_PER_HOUR);
	if (word.length == 3 || word.length == 4)
		scanner->problem =
			"names a time zone that is unknown or ambiguous; write its offset instead";
	return false;
}

/* Does a number of four digits come later? */
static bool
has_year_ahead(const Scanner *scanner)
{
	for (int ahead = 0; peek(scanner, ahead) != '\0'; ahead++)
		if (has_shape(scanner, ahead, "9999"))
			return true;
	return false;
}

/* Reads what starts with a letter. */
static bool
scan_word(Scanner *scanner)
{
	Span word = take_word(scanner);
	int number;

	if (span_is_word(word, "T"))
		return is_digit(peek(scanner, 0)) && scan_time(scanner);
	if ((number = find_name(word, month_names)) > 0)
		return add_part(scanner, (Part){number, 0});
	if ((number = find_name(word, days)) > 0 && scanner->weekday == 0)
	{
		scanner->weekday = number;
		take(scanner, '.');
		return true;
	}
	if ((span_is_word(word, "A") || span_is_word(word, "P")) && take(scanner, '.'))
		return span_is_word(take_word(scanner), "M") && take(scanner, '.') &&
		       set_half_of_day(scanner->datetime, span_is_word(word, "P"));
	if (span_is_word(word, "AM") || span_is_word(word, "PM"))
		return set_half_of_day(scanner->datetime, span_is_word(word, "PM"));
	if (span_is_word(word, "BC") || span_is_word(word, "AD"))
	{
		scanner->before_christ = span_is_word(word, "BC");
		return scanner->nparts == DATE_PARTS;
	}
	if (span_is_word(word, "at") || span_is_word(word, "of"))
		return true;
	if (scanner->nparts == 1 && scanner->parts[0].digits > 0 && has_year_ahead(scanner))
		scanner->problem = "has no month that is known by its English name; translate it in a rule";
	return scan_zone(scanner, word);
}

/* Reads the next piece of the text. */
static bool
scan_piece(Scanner *scanner)
{
	char c = *scanner->at;
	int space = c == ',' ? 1 : span_space_at(scanner->at, scanner->end);

	scanner->at += space;
	if (space > 0)
		return true;
	if (is_digit(c))
		return scan_number(scanner);
	if (is_letter(c))
		return scan_word(scanner);
	return (c == '+' || c == '-') && scan_offset(scanner);
}

/* Puts two numbers that stand before a year in the order of day and month. */
static const char *
order_day_and_month(Part *day, Part *month, DayOrder order)
{
	Part first = *day;
	Part second = *month;
	bool month_first = order == DAY_ORDER_MDY;

	if (first.digits == 0 || second.digits == 0)
		month_first = first.digits == 0;
	else if (order == DAY_ORDER_UNKNOWN)
	{
		month_first = second.value > MONTHS_PER_YEAR;
		if (first.value != second.value && day_exists(1, first.value, second.value) &&
		    day_exists(1, second.value, first.value))
			return psprintf("could be %d %s or %d %s; set date_order on the source", first.value,
			                month_names[second.value - 1], second.value,
			                month_names[first.value - 1]);
	}
	else if ((month_first ? first : second).value > MONTHS_PER_YEAR)
		return psprintf("has no month where the source's date_order, %s, puts it",
		                month_first ? "mdy" : "dmy");
	*day = month_first ? second : first;
	*month = month_first ? first : second;
	return NULL;
}

/* Gives a year of two digits its century. Numbers like 25-03-20 may also start with the year. */
static const char *
give_century(Part *year, Part day, Part month, const ValueFormat *format)
{
	if (format->first_year == 0)
		return "has a year of two digits; set first_year 1950 on the source to read those as 1950 to 2049";
	if (format->date_order == DAY_ORDER_UNKNOWN && day.digits == 2 && month.digits > 0 &&
	    day_exists(2000, month.value, year->value))
		return "could have its year first or last; set date_order or formats on the source";
	year->value = format->first_year + (year->value - format->first_year % 100 + 100) % 100;
	return NULL;
}

/* Makes the date from its three parts. */
static const char *
settle_date(Scanner *scanner, const ValueFormat *format)
{
	bool year_first = scanner->parts[0].digits >= 4;
	Part year = scanner->parts[year_first ? 0 : 2];
	Part month = scanner->parts[1];
	Part day = scanner->parts[year_first ? 2 : 0];
	const char *problem;
	int julian;

	if (day.digits > 2 || month.digits > 2 || day.digits + month.digits == 0 ||
	    (year_first ? day.digits == 0 : year.digits != 2 && year.digits != 4))
		return datetime_unreadable;
	if (year.digits == 2 && (problem = give_century(&year, day, month, format)) != NULL)
		return problem;
	if (!year_first && (problem = order_day_and_month(&day, &month, format->date_order)) != NULL)
		return problem;
	if (year.value == 0)
		return "is not a day of the calendar";
	if (scanner->before_christ)
		year.value = 1 - year.value;
	if (!day_exists(year.value, month.value, day.value) ||
	    !IS_VALID_JULIAN(year.value, month.value, day.value))
		return "is not a day of the calendar";
	julian = date2j(year.value, month.value, day.value);
	if (!IS_VALID_DATE(julian - POSTGRES_EPOCH_JDATE))
		return "is out of range";
	if (scanner->weekday != 0 && scanner->weekday != j2day(julian) + 1)
		return psprintf("names the wrong day of the week: that date is a %s", days[j2day(julian)]);
	scanner->datetime->has_date = true;
	scanner->datetime->date = julian - POSTGRES_EPOCH_JDATE;
	return NULL;
}

/* Reads any spelling. */
static pg_noinline const char *
scan_freely(Span text, const ValueFormat *format, Datetime *datetime)
{
	Scanner scanner = {.at = text.data, .end = text.data + text.length, .datetime = datetime};
	const char *problem = NULL;

	while (scanner.at < scanner.end)
		if (!scan_piece(&scanner))
			return scanner.problem ? scanner.problem : datetime_unreadable;
	if (scanner.nparts == DATE_PARTS)
		problem = settle_date(&scanner, format);
	else if (scanner.nparts > 0 || scanner.weekday != 0 || !datetime->has_time)
		problem = datetime_unreadable;
	return problem == NULL && scanner.zone != NULL ? datetime_place(datetime, scanner.zone)
	                                               : problem;
}

/* Reads " HH:MM:SS". */
static inline bool
iso_time_at(const char *at, Datetime *datetime)
{
	unsigned int hour = two_digits(at + 1);
	unsigned int minute = two_digits(at + 4);
	unsigned int second = two_digits(at + 7);

	if ((at[0] != ' ' && at[0] != 'T') || at[3] != ':' || at[6] != ':' || hour >= HOURS_PER_DAY ||
	    minute >= MINS_PER_HOUR || second >= SECS_PER_MINUTE)
		return false;
	datetime->has_time = true;
	datetime->time = (hour * SECS_PER_HOUR + minute * SECS_PER_MINUTE + second) * USECS_PER_SEC;
	return true;
}

/* A column with a pattern also takes ISO dates, which rules, fixes and workbooks give. */
static pg_noinline const char *
scan_by_pattern(Span text, const ValueFormat *format, Datetime *datetime)
{
	const char *respelt = date_pattern_respell(format->pattern, text);
	Scanner start = {.at = text.data, .end = text.data + text.length};

	if (respelt == NULL && !has_shape(&start, 0, "9999-99-99") && !has_shape(&start, 0, "99:99:99"))
		return psprintf("does not fit %s, its pattern in the option formats",
		                date_pattern_text(format->pattern));
	return scan_freely(respelt ? span_of(respelt) : text, format, datetime);
}

/* Reads a date, a time or both. The two commonest spellings go first. */
const char *
datetime_scan_in(Span text, const ValueFormat *format, Datetime *datetime)
{
	int year;
	int month;
	int day;

	*datetime = (Datetime){0};
	if (unlikely(format->pattern != NULL))
		return scan_by_pattern(text, format, datetime);
	if ((text.length == 10 || text.length == 19) && iso_date_at(text.data, &year, &month, &day) &&
	    year > 0 && (text.length == 10 || iso_time_at(text.data + 10, datetime)))
	{
		datetime->has_date = true;
		datetime->date = date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
		return NULL;
	}
	return scan_freely(text, format, datetime);
}

const char *
datetime_scan(Span text, DayOrder order, Datetime *datetime)
{
	return datetime_scan_in(text, &(ValueFormat){.date_order = order}, datetime);
}
