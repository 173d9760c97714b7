/* winnow load --create: a table with the names and types that the server finds for some files. */
#include "cli/create.h"
#include "cli/reading.h"
#include "cli/table.h"

/* A new table's name, quoted: as SQL reads it or, failing that, just as it is spelled. */
static const char *
quoted_name(const char *name)
{
	return query_value(
		"SELECT CASE WHEN $1::text ~ '^(\"([^\"]|\"\")+\"|[^[:punct:][:digit:][:space:]]\\w*|_\\w*)"
		"([.](\"([^\"]|\"\")+\"|[^[:punct:][:digit:][:space:]]\\w*|_\\w*))?$' "
		"THEN (SELECT string_agg(quote_ident(part), '.') FROM unnest(parse_ident($1)) AS part) "
		"ELSE quote_ident($1) END",
		PARAMS(name));
}

static void
add_options(const Destination *to, const char *options)
{
	execute(
		"SELECT winnow.alter_source(target, name, options => coalesce(options, '{}') || $3::jsonb) "
		"FROM winnow.sources WHERE (target, name) = ($1, $2) AND $3::jsonb <> '{}'",
		PARAMS(to->target, to->source, options));
}

Destination
create_empty(const char *name, const char *source, const char *options)
{
	const char *table = quoted_name(name);
	PGresult *made = query_or_error(format("CREATE TABLE %s ()", table), NO_PARAMS, NULL);
	Destination to;

	if (result_has_state(made, "42P07"))
		fail(EXIT_FAILED, format("table %s exists already", table),
		     "Leave out --create to load into it, or choose another name.");
	result_require(made);
	to = destination_of(table, source);
	add_options(&to, options);
	return to;
}

static void
keep_warning(void *warning, const PGresult *notice)
{
	if (strcmp(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "WARNING") == 0)
		*(char **) warning = format("%s", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

/* Gives the server's warning too, if it has one, as the files may be read twice. */
static PGresult *
read_profile(const char *batches, const char *target, char **warning)
{
	PQnoticeReceiver usual = PQsetNoticeReceiver(server_connection(), keep_warning, warning);
	PGresult *columns = query_or_error(
		"SELECT p.*, quote_ident(column_name) AS quoted_column, quote_ident(plain_name) AS quoted_name, "
		"rows = 1 AND common_values -> 0 ->> 'value' ~ '^\\[\\s*\\{' AS has_records, "
		"to_json(p) AS json FROM winnow.profile_batches($1, $2) AS p",
		PARAMS(batches, target), NULL);
	const char *hint = PQresultErrorField(columns, PG_DIAG_MESSAGE_HINT);

	PQsetNoticeReceiver(server_connection(), usual, NULL);
	if (result_failed(columns))
		fail(EXIT_FAILED, result_message(columns), advice_with(result_message(columns), hint));
	return columns;
}

/* The order of day and month that the file's dates show; NULL if none or both. */
static const char *
date_order_shown(const PGresult *columns)
{
	static const char *const orders[] = {"dmy", "mdy"};
	const char *shown = NULL;

	for (int i = 0; i < PQntuples(columns); i++)
		for (size_t j = 0; j < lengthof(orders); j++)
		{
			if (strstr(result_text(columns, i, "suggested_options"),
			           format("\"date_order\": \"%s\"", orders[j])) == NULL)
				continue;
			if (shown != NULL && shown != orders[j])
				return NULL;
			shown = orders[j];
		}
	return shown;
}

/* Types that were chosen without those records could change their values once they are read. */
static void
require_encoding(const char *warning)
{
	const char *flags = advice_in(warning).flags;

	if (flags != NULL && strstr(flags, "--encoding") != NULL &&
	    query_value("SELECT 1 WHERE $1::jsonb ? 'encoding'", PARAMS(reading_json())) == NULL)
		fail(
			EXIT_FAILED, advice_as_flags(warning),
			"No table was made. If the file is UTF-8 and those records are damaged, use --encoding UTF8.");
}

PGresult *
create_profile(const Destination *to, const char *batches, const char *target, bool makes_table)
{
	char *warning = NULL;
	PGresult *columns = read_profile(batches, target, &warning);
	const char *order = date_order_shown(columns);

	if (order != NULL)
	{
		add_options(to, format("{\"date_order\": \"%s\"}", order));
		if (common.quiet == NULL)
			tell("notice",
			     format("the file's dates show their order, and are read with --date-order %s",
			            order));
		columns = read_profile(batches, target, &warning);
	}
	if (warning != NULL && makes_table)
		require_encoding(warning);
	if (warning != NULL)
		tell("warning", advice_as_flags(warning));
	for (int i = 0; i < PQntuples(columns); i++)
		if (result_is_true(columns, i, "has_records"))
			tell("warning",
			     format("the file is read as one row; if its rows are in \"%s\", use --records %s",
			            result_text(columns, i, "column_name"),
			            shell_word(result_text(columns, i, "column_name"))));
	return columns;
}

/* Says why columns are text that look like something else. */
static void
tell_doubts(const PGresult *columns, bool is_kept)
{
	bool has_flags = false;

	for (int i = 0; i < PQntuples(columns) && common.quiet == NULL; i++)
	{
		const char *advice = result_text(columns, i, "advice");

		if (advice == NULL)
			continue;
		tell("notice", format("%s is text, not %s: %s", result_text(columns, i, "plain_name"),
		                      result_text(columns, i, "likely_type"), advice_as_flags(advice)));
		has_flags = has_flags || advice_in(advice).flags != NULL;
	}
	if (has_flags && is_kept)
		tell("hint", "To use a flag, drop the table and load with --create again. "
		             "--dry-run shows the table and keeps nothing.");
}

/* Maps the columns that their fields do not fill by name. */
static void
map_renamed(const Destination *to, const PGresult *columns)
{
	const PGresult *mappings =
		query("SELECT field, expression FROM winnow.mappings WHERE scope = $1 "
	          "AND column_number IS NOT NULL ORDER BY column_number",
	          PARAMS(to->scope));

	for (int i = 0; i < PQntuples(mappings) && i < PQntuples(columns); i++)
	{
		const char *field = result_text(columns, i, "quoted_column");

		if (strcmp(PQgetvalue(mappings, i, 1), field) != 0)
			execute("SELECT winnow.map($1, $2, $3)",
			        PARAMS(to->scope, result_text(columns, i, "plain_name"), field));
	}
}

static char *
definition_of(const char *table, const PGresult *columns)
{
	Text definition = {0};
	int width = 0;

	for (int i = 0; i < PQntuples(columns); i++)
		width = larger(width, text_width(result_text(columns, i, "quoted_name")));
	text_add(&definition, format("CREATE TABLE %s (", table));
	for (int i = 0; i < PQntuples(columns); i++)
	{
		const char *name = result_text(columns, i, "quoted_name");

		text_add(&definition,
		         format("%s\n    %s%*s %s", i > 0 ? "," : "", name, width - text_width(name), "",
		                result_text(columns, i, "safe_type")));
	}
	text_add(&definition, "\n);");
	return definition.data;
}

const char *
create_columns(const Destination *to, const char *batches, bool is_kept)
{
	const char *table = query_value("SELECT relation::text FROM winnow.targets WHERE name = $1",
	                                PARAMS(to->target));
	const PGresult *columns = create_profile(to, batches, NULL, true);
	Text additions = {0};

	if (PQntuples(columns) == 0)
		fail(EXIT_FAILED, "the file has no columns to make a table of", NULL);
	for (int i = 0; i < PQntuples(columns); i++)
		text_add(&additions,
		         format("%s ADD %s %s", i > 0 ? "," : "", result_text(columns, i, "quoted_name"),
		                result_text(columns, i, "safe_type")));
	execute(format("ALTER TABLE %s%s", table, additions.data), NO_PARAMS);
	map_renamed(to, columns);
	tell_doubts(columns, is_kept);
	return as_utf8(definition_of(table, columns));
}
