/* A source's format, from its options. */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/text.h"
#include "value/format.h"
#include "value/span.h"

const char *const value_format_options[] = {"decimal_mark", "group_mark", "date_order", "time_zone",
                                            NULL};

static const char *const date_order_names[] = {"dmy", "mdy", NULL};

/* Refuses an option. */
static void
refuse_option(const char *key, const char *demand)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("option \"%s\" must be %s", key, demand));
}

/* An option's string, or NULL if it is not set. */
static char *
option_string(Jsonb *options, const char *key)
{
	JsonbValue value;

	if (options == NULL || !JB_ROOT_IS_OBJECT(options) ||
	    !getKeyJsonValueFromContainer(&options->root, key, (int) strlen(key), &value) ||
	    value.type == jbvNull)
		return NULL;
	if (value.type != jbvString)
		refuse_option(key, "a string");
	return pnstrdup(value.val.string.val, value.val.string.len);
}

/* Sets the two marks. Where points group the digits, only a comma is left for the decimals. */
static void
read_marks(ValueFormat *format, const char *decimal, const char *group)
{
	format->has_marks = decimal != NULL || group != NULL;
	if (decimal == NULL)
		decimal = group != NULL && strcmp(group, ".") == 0 ? "," : ".";
	if (strcmp(decimal, ".") != 0 && strcmp(decimal, ",") != 0)
		refuse_option("decimal_mark", "\".\" or \",\"");
	format->decimal_mark = decimal[0];
	if (group == NULL || group[0] == '\0')
		return;
	if (span_characters(span_of(group)) != 1 || is_digit(group[0]) || is_letter(group[0]) ||
	    group[0] == '+' || group[0] == '-')
		refuse_option("group_mark", "one character that is no letter, digit or sign");
	if (group[0] == decimal[0])
		refuse_option("group_mark", psprintf("other than decimal_mark, which is \"%s\"", decimal));
	format->group_mark = span_trim(span_of(group)).length == 0 ? " " : group;
}

/* The server would take any word with a number, like "UTC+2", for a zone west of Greenwich. */
pg_tz *
zone_by_name(const char *name)
{
	bool has_number = strpbrk(name, "0123456789") != NULL &&
	                  pg_strncasecmp(name, "Etc/GMT", strlen("Etc/GMT")) != 0;
	pg_tz *zone = has_number || name[0] == '\0' ? NULL : pg_tzset(name);

	return zone != NULL && pg_tz_acceptable(zone) ? zone : NULL;
}

/* The format that a source's options give; see the header. */
const ValueFormat *
value_format(Jsonb *options)
{
	ValueFormat *format = palloc0(sizeof(ValueFormat));
	const char *order = option_string(options, "date_order");
	const char *zone = option_string(options, "time_zone");

	read_marks(format, option_string(options, "decimal_mark"),
	           option_string(options, "group_mark"));
	format->date_order =
		order ? (DayOrder) choice_of("date_order", order, date_order_names) : DAY_ORDER_UNKNOWN;
	format->time_zone = zone ? zone_by_name(zone) : session_timezone;
	if (zone != NULL && format->time_zone == NULL)
		refuse_option("time_zone",
		              psprintf("a zone's name, like \"Europe/Berlin\" or \"UTC\", not %s",
		                       span_quote(span_of(zone))));
	return format;
}

/* The order that DateStyle gives. The German style has the day first whatever order is set. */
DayOrder
server_day_order(void)
{
	if (DateStyle == USE_ISO_DATES || DateStyle == USE_XSD_DATES)
		return DAY_ORDER_UNKNOWN;
	return DateStyle == USE_GERMAN_DATES || DateOrder == DATEORDER_DMY ? DAY_ORDER_DMY
	                                                                   : DAY_ORDER_MDY;
}

/* Do the format and the server each have an order, and not the same one? */
bool
format_misreads_dates(const ValueFormat *format)
{
	return format->date_order != DAY_ORDER_UNKNOWN && server_day_order() != DAY_ORDER_UNKNOWN &&
	       format->date_order != server_day_order();
}

/* A JSON number always has a decimal point, whatever the source's strings have. */
Span
json_with_decimal_comma(Span json)
{
	char *copy;
	char *point;

	if (json.data == NULL || !(is_digit(json.data[0]) || json.data[0] == '-'))
		return json;
	copy = pnstrdup(json.data, json.length);
	point = strchr(copy, '.');
	if (point != NULL)
		*point = ',';
	return span_of(copy);
}
