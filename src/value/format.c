/* A source's format, from its options. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "pg/text.h"
#include "value/format.h"
#include "value/span.h"

const char *const value_format_options[] = {"decimal_mark", "group_mark", "date_order",
                                            "time_zone",    "formats",    "first_year",
                                            "currency",     "binary",     NULL};

static const char *const date_order_names[] = {"dmy", "mdy", NULL};
static const char *const binary_names[] = {"hex", "base64", "escape", NULL};

#define MIN_FIRST_YEAR 100
#define MAX_FIRST_YEAR 9900

/* Refuses an option. */
static void
refuse_option(const char *key, const char *demand)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("option \"%s\" must be %s", key, demand));
}

/* An option's value, or NULL if it is not set. */
static JsonbValue *
option_value(Jsonb *options, const char *key)
{
	JsonbValue *value =
		options != NULL && JB_ROOT_IS_OBJECT(options)
			? getKeyJsonValueFromContainer(&options->root, key, (int) strlen(key), NULL)
			: NULL;

	return value != NULL && value->type != jbvNull ? value : NULL;
}

static char *
option_string(Jsonb *options, const char *key)
{
	const JsonbValue *value = option_value(options, key);

	if (value != NULL && value->type != jbvString)
		refuse_option(key, "a string");
	return value ? pnstrdup(value->val.string.val, value->val.string.len) : NULL;
}

static int
read_first_year(const JsonbValue *value)
{
	int year =
		value->type == jbvNumeric
			? DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(value->val.numeric)))
			: 0;

	if (year < MIN_FIRST_YEAR || year > MAX_FIRST_YEAR)
		refuse_option("first_year", "a year, like 1950");
	return year;
}

static const char *
read_currency(const char *sign)
{
	if (*sign == '\0' || strpbrk(sign, "0123456789+-()") != NULL ||
	    strspn(sign, " .,") == strlen(sign))
		refuse_option("currency", "a sign or code, like \"$\" or \"EUR\"");
	return sign;
}

/* The option formats, as a list of columns and one of their patterns. */
static void
read_patterns(Jsonb *options, List **columns, List **patterns)
{
	const char *demand =
		"an object with a pattern for each column, like {\"hired\": \"DD-MON-YY\"}";
	const JsonbValue *value = option_value(options, "formats");
	JsonbIterator *items;
	JsonbIteratorToken token;
	JsonbValue item;

	*columns = *patterns = NIL;
	if (value == NULL)
		return;
	if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
		refuse_option("formats", demand);
	items = JsonbIteratorInit(value->val.binary.data);
	while ((token = JsonbIteratorNext(&items, &item, true)) != WJB_DONE)
	{
		char *text;

		if (token != WJB_KEY && token != WJB_VALUE)
			continue;
		if (item.type != jbvString)
			refuse_option("formats", demand);
		text = pnstrdup(item.val.string.val, item.val.string.len);
		if (token == WJB_KEY)
			*columns = lappend(*columns, text);
		else
			*patterns = lappend(*patterns, unconstify(DatePattern *, date_pattern_compile(text)));
	}
}

List *
value_format_columns(Jsonb *options)
{
	List *columns;
	List *patterns;

	read_patterns(options, &columns, &patterns);
	return columns;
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
	const char *currency = option_string(options, "currency");
	const char *binary = option_string(options, "binary");
	const JsonbValue *first_year = option_value(options, "first_year");

	read_marks(format, option_string(options, "decimal_mark"),
	           option_string(options, "group_mark"));
	format->date_order =
		order ? (DayOrder) choice_of("date_order", order, date_order_names) : DAY_ORDER_UNKNOWN;
	format->time_zone = zone ? zone_by_name(zone) : session_timezone;
	if (zone != NULL && format->time_zone == NULL)
		refuse_option("time_zone",
		              psprintf("a zone's name, like \"Europe/Berlin\" or \"UTC\", not %s",
		                       span_quote(span_of(zone))));
	format->currency = currency ? read_currency(currency) : NULL;
	format->first_year = first_year ? read_first_year(first_year) : 0;
	format->binary = binary ? BINARY_HEX + choice_of("binary", binary, binary_names) : BINARY_UNSET;
	format->has_patterns = value_format_columns(options) != NIL;
	return format;
}

/* The one of some columns that stands between the brackets and commas of an expression; or -1. */
static int
find_mentioned(const List *columns, const char *expression)
{
	int found = -1;
	char *rest;

	for (char *piece = strtok_r(pstrdup(expression), "(),:|", &rest); piece != NULL;
	     piece = strtok_r(NULL, "(),:|", &rest))
	{
		int column = name_find_closest(columns, piece, NULL);

		if (column >= 0 && found >= 0 && column != found)
			return -1;
		found = Max(found, column);
	}
	return found;
}

const ValueFormat *
value_format_of_column(Jsonb *options, const char *column)
{
	ValueFormat *format = unconstify(ValueFormat *, value_format(options));
	List *columns;
	List *patterns;
	int found;

	read_patterns(options, &columns, &patterns);
	found = name_find_closest(columns, column, NULL);
	if (found < 0)
		found = find_mentioned(columns, column);
	format->pattern = found >= 0 ? list_nth(patterns, found) : NULL;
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

/* Do the format and the server each have an order, and perhaps not the same one? */
bool
format_misreads_dates(const ValueFormat *format)
{
	return server_day_order() != DAY_ORDER_UNKNOWN &&
	       (format->has_patterns ||
	        (format->date_order != DAY_ORDER_UNKNOWN && format->date_order != server_day_order()));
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
