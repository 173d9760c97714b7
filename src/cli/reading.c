/* The flags that stand for a source's options. The server checks their values. */
#include <ctype.h>

#include "cli/reading.h"
#include "cli/server.h"

static const char *members; /* of a JSON object */
static const char *null_words;
static const char *patterns;
static const char *given_json;

/* The option that a flag stands for. */
static char *
key_of(const Option *flag)
{
	char *key = format("%s", flag->name);

	for (char *dash = key; (dash = strchr(dash, '-')) != NULL;)
		*dash = '_';
	return key;
}

static _Noreturn void
refuse(const Option *flag, const char *argument)
{
	fail(EXIT_USAGE, format("--%s takes %s, not \"%s\"", flag->name, flag->argument, argument),
	     format("--%s: %s", flag->name, flag->help));
}

static void
set_json(const Option *flag, const char *json)
{
	members = list_add(members, format("\"%s\": %s", key_of(flag), json));
}

void
reading_set(const Option *flag, const char *argument)
{
	set_json(flag, json_string(argument));
}

/* A number or a truth. Anything else goes as a string, for the server to refuse. */
static void
set_literal(const Option *flag, const char *argument)
{
	if (is_number(argument))
		set_json(flag, format("%lld", strtoll(argument, NULL, 10)));
	else if (strcmp(argument, "true") == 0 || strcmp(argument, "false") == 0)
		set_json(flag, argument);
	else
		reading_set(flag, argument);
}

static void
set_true(const Option *flag, const char *argument)
{
	set_json(flag, "true");
}

static void
set_no_header(const Option *flag, const char *argument)
{
	members = list_add(members, "\"header\": false");
}

static void
set_widths(const Option *flag, const char *argument)
{
	const char *fields = NULL;

	for (char *field = strtok(format("%s", argument), ","); field; field = strtok(NULL, ","))
	{
		char *colon = strrchr(field, ':');

		if (colon == NULL || !is_number(colon + 1))
			refuse(flag, argument);
		*colon = '\0';
		fields = list_add(fields, format("[%s, %lld]", json_string(field + strspn(field, " ")),
		                                 strtoll(colon + 1, NULL, 10)));
	}
	set_json(flag, format("[%s]", fields ? fields : ""));
}

/* A repeated flag sets its option again. Of equal keys, the server keeps the last. */
static void
add_null_word(const Option *flag, const char *word)
{
	null_words = list_add(null_words, json_string(word));
	set_json(flag, format("[%s]", null_words));
}

static void
add_pattern(const Option *flag, const char *argument)
{
	const char *sign = strrchr(argument, '=');

	if (sign == NULL)
		refuse(flag, argument);
	patterns = list_add(
		patterns, format("%s: %s", json_string(format("%.*s", (int) (sign - argument), argument)),
	                     json_string(sign + 1)));
	set_json(flag, format("{%s}", patterns));
}

const Option file_options[] = {
	{"format", 0, "FORMAT", "csv, tsv, text, fixed, json, jsonl or xlsx", NULL, reading_set},
	{"sheet", 0, "SHEET", "a workbook's sheet, by name or number", NULL, reading_set},
	{"widths", 0, "NAME:WIDTH,...", "the fields of fixed width, like id:4,name:20", NULL,
     set_widths},
	{"delimiter", 0, "TEXT", "the separator, if not a comma, semicolon, tab or bar", NULL,
     reading_set},
	{"quote", 0, "CHAR", "the quote, or '' for none", NULL, reading_set},
	{"escape", 0, "CHAR", "what stands before a quote inside quotes", NULL, reading_set},
	{"encoding", 0, "NAME", "if not UTF-8: WIN1252, UTF-16, SJIS, ...", NULL, reading_set},
	{"header", 0, "LINE", "the number of the header's line", NULL, set_literal},
	{"no-header", 0, NULL, "the fields are the columns, in their order", NULL, set_no_header},
	{"skip-after-header", 0, "N", "lines to skip below the header", NULL, set_literal},
	{"skip-footer", 0, "N", "lines to skip at the end", NULL, set_literal},
	{"keep-total", 0, NULL, "take a line of totals for a row", NULL, set_true},
	{"short-rows", 0, "ACTION", "reject or pad a row with too few fields", NULL, reading_set},
	{"extra-columns", 0, "ACTION", "cancel, ignore or add, for an unknown column", NULL,
     reading_set},
	{"absent", 0, "ACTION", "null or keep, for a column that a record lacks", NULL, reading_set},
	{"parts", 0, "BOOLEAN", "true if several files are one snapshot, else false", NULL,
     set_literal},
	{"nulls", 0, "WORD", "a word that means NULL; may be repeated", NULL, add_null_word},
	{"records", 0, "PATH", "where a JSON file has its array, like data.items", NULL, reading_set},
	{"document", 0, "COLUMN", "the column that takes each JSON record whole", NULL, reading_set},
	{"options", 0, "JSON", "any of a source's options", &given_json, NULL},
	{0}};

const Option value_options[] = {
	{"decimal-mark", 0, "CHAR", "\",\" for 7,25", NULL, reading_set},
	{"group-mark", 0, "CHAR", "\",\" for 1,234.5", NULL, reading_set},
	{"currency", 0, "SIGN", "a sign or code to drop, like $ or EUR", NULL, reading_set},
	{"date-order", 0, "ORDER", "dmy or mdy, for 03/04/2031", NULL, reading_set},
	{"first-year", 0, "YEAR", "the first year that two digits can mean", NULL, set_literal},
	{"formats", 0, "COLUMN=PATTERN", "a column's dates, like hired=DD-MON-YY; may be repeated",
     NULL, add_pattern},
	{"time-zone", 0, "ZONE", "the zone of timestamps that name none", NULL, reading_set},
	{"binary", 0, "SPELLING", "hex or base64, for bytea", NULL, reading_set},
	{0}};

/* Refuses an option's value that is not JSON. */
void
require_json(const char *option, const char *value)
{
	PGresult *result = value ? query_or_error("SELECT $1::jsonb", PARAMS(value), NULL) : NULL;

	if (result_has_state(result, "22P02"))
		fail(EXIT_USAGE, format("--%s: %s", option, result_message(result)), NULL);
}

char *
reading_json(void)
{
	char *flagged = format("{%s}", members ? members : "");

	if (given_json == NULL)
		return flagged;
	require_json("options", given_json);
	return query_value("SELECT $1::jsonb || $2::jsonb", PARAMS(given_json, flagged));
}

/* Moves past some words, if a text starts with them. */
static bool
skip(const char **text, const char *words)
{
	bool is_there = strncmp(*text, words, strlen(words)) == 0;

	*text += is_there ? strlen(words) : 0;
	return is_there;
}

/* Moves past the name of one of these flags' options, and returns the flag; or NULL. */
static const Option *
skip_key(const char **text, const Option *flags)
{
	size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyz_");

	for (; flags->name != NULL; flags++)
		if (strlen(flags->name) == length && skip(text, key_of(flags)))
			return flags;
	return NULL;
}

/* Moves past the value that a message gives an option, and returns it; or NULL. */
static const char *
skip_value(const char **text)
{
	const char *start = *text;
	const char *end;

	if (!skip(&start, " to ") && !skip(&start, " "))
		return NULL;
	if (*start == '"' && (end = strchr(start + 1, '"')) != NULL)
	{
		end += strspn(end, "\"");
		*text = end;
		return format("%.*s", (int) (end - start - 2), start + 1);
	}
	end = start + strspn(start, "0123456789");
	if (end == start && !skip(&end, "true") && !skip(&end, "false"))
		return NULL;
	*text = end;
	return format("%.*s", (int) (end - start), start);
}

/* The last text that a message has in quotes before some place, or NULL. */
static const char *
last_quoted(const char *message, const char *end)
{
	const char *last = NULL;

	for (const char *at = message; (at = strstr(at, " \"")) != NULL && at < end; at++)
	{
		const char *rest = at;
		const char *quoted = skip_value(&rest);

		last = quoted ? quoted : last;
		at = quoted ? rest - 1 : at;
	}
	return last;
}

/* Adds the flag for the option that the rest starts with, and moves past that and its value. */
static bool
add_advice(Advice *advice, const char *message)
{
	const Option *flag = skip_key(&advice->rest, value_options);
	const char *value;
	const char *typed;

	if (flag == NULL && (flag = skip_key(&advice->rest, file_options)) == NULL)
		return false;
	value = skip_value(&advice->rest);
	if (value == NULL && flag->add == add_null_word)
		value = last_quoted(message, advice->rest);
	if (flag->argument == NULL)
		typed = format("--%s", flag->name);
	else if (value != NULL)
		typed = format("--%s %s", flag->name, shell_word(printable(value)));
	else
		typed = format("--%s %s", flag->name,
		               strcmp(flag->name, "date-order") == 0 ? "dmy (or mdy)" : flag->argument);
	advice->flags = advice->flags ? format("%s %s", advice->flags, typed) : typed;
	return true;
}

/* The server writes "set NAME" or "option NAME", then a value if it knows one, and "and NAME". */
Advice
advice_in(const char *message)
{
	Advice advice = {0};

	for (const char *at = message; at != NULL && *at != '\0' && advice.flags == NULL; at++)
	{
		advice.start = (int) (at - message);
		advice.rest = at;
		if (at > message && isalpha((unsigned char) at[-1]))
			continue;
		if (skip(&advice.rest, "set the option ") || skip(&advice.rest, "set ") ||
		    skip(&advice.rest, "option "))
			while (add_advice(&advice, message) && skip(&advice.rest, " and "))
				skip(&advice.rest, "the option ");
	}
	return advice;
}

const char *
advice_with(const char *message, const char *hint)
{
	Advice advice = advice_in(advice_in(hint).flags ? hint : message);
	const char *flags = advice.flags;

	if (flags == NULL)
		return hint;
	while ((advice = advice_in(advice.rest)).flags != NULL)
		flags = format("%s, or %s", flags, advice.flags);
	return format("%s%sAs a flag of the command: %s", hint ? hint : "", hint ? " " : "", flags);
}

const char *
advice_as_flags(const char *message)
{
	Advice advice = advice_in(message);

	return advice.flags ? format("%.*suse %s", advice.start, message, advice.flags) : message;
}
