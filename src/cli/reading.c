/* The options that say how to read a file. */
#include "cli/reading.h"
#include "cli/server.h"

Reading reading;

static const char *null_words;

/* Adds a word that means NULL. */
void
reading_add_null(const char *word)
{
	null_words =
		format("%s%s%s", null_words ? null_words : "", null_words ? "," : "", json_string(word));
}

/* Refuses an option's value that is not JSON. */
void
require_json(const char *option, const char *value)
{
	PGresult *result = value ? query_or_error("SELECT $1::jsonb", PARAMS(value), NULL) : NULL;

	if (result_has_state(result, "22P02"))
		fail(EXIT_USAGE, format("--%s: %s", option, result_message(result)), NULL);
}

/* The options as JSON. */
char *
reading_json(void)
{
	require_json("options", reading.options);
	return query_value(
		"SELECT $1::jsonb || jsonb_strip_nulls(jsonb_build_object('format', $2::text, "
		"'delimiter', $3::text, 'encoding', $4::text, 'header', $5::boolean, 'records', $6::text, "
		"'document', $7::text, 'decimal_mark', $8::text, 'group_mark', $9::text, "
		"'date_order', $10::text, 'time_zone', $11::text, 'nulls', $12::jsonb))",
		PARAMS(reading.options ? reading.options : "{}", reading.format, reading.delimiter,
	           reading.encoding, reading.no_header ? "false" : NULL, reading.records,
	           reading.document, reading.decimal_mark, reading.group_mark, reading.date_order,
	           reading.time_zone, null_words ? format("[%s]", null_words) : NULL));
}
