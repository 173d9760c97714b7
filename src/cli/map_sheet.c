/* Writing the values that the value maps lack, and taking back what they are to mean. */
#include "cli/map_sheet.h"

void
map_sheet_write(Book *book, const char *scope)
{
	const PGresult *values = query(
		"SELECT value_map AS _value_map, string_agg(DISTINCT target || '.' || field, ', ') AS _fields, "
		"sum(count) AS _rejects, value AS _value FROM winnow.unmapped_values WHERE " IN_SCOPE
		" GROUP BY 1, 4 ORDER BY 1, 3 DESC, 4 LIMIT $2",
		PARAMS(scope, format("%d", BOOK_MAX_ROWS)));
	int last = PQnfields(values) - 1;
	int answer;

	if (PQntuples(values) == 0)
		return;
	book_add_sheet(book, "Values to map");
	for (int column = 0; column <= last; column++)
		book_add_column(book, PQfname(values, column), STYLE_VALUE, false);
	answer = book_add_column(book, MAPS_TO, STYLE_INPUT, false);
	for (int i = 0; i < PQntuples(values); i++)
	{
		for (int column = 0; column <= last; column++)
			book_write(book, i + 1, column, PQgetvalue(values, i, column),
			           column == last ? STYLE_FAILED : STYLE_NOTE);
		book_write(book, i + 1, answer, NULL, STYLE_INPUT);
	}
}

/* Adds a line's entry, and returns NULL; or says why not. An entry is never overwritten. */
static const char *
add_entry(const PGresult *lines, int i, MapOutcome *outcome)
{
	const char *map = result_text(lines, i, "map");
	const char *value = result_text(lines, i, "value");
	const char *meaning = result_text(lines, i, "meaning");
	PGresult *result;

	if (result_text(lines, i, "relation") == NULL)
		return format("you have no value map \"%s\"", map ? map : "");
	result = query_or_error(
		format("SELECT target FROM %s WHERE legacy = $1", result_text(lines, i, "relation")),
		PARAMS(value), NULL);
	if (PQntuples(result) > 0)
		return strcmp(PQgetvalue(result, 0, 0), meaning) == 0
		           ? NULL
		           : format("value map \"%s\" has \"%s\" for \"%s\" by now", map,
		                    PQgetvalue(result, 0, 0), value);
	if (!result_failed(result) && !result_is_true(lines, i, "is_awaited"))
		return format("no reject waits for \"%s\" in value map \"%s\"", value, map);
	if (!result_failed(result))
		result = query_or_error(
			"SELECT winnow.alter_value_map($1, jsonb_build_object($2::text, $3::text))",
			PARAMS(map, value, meaning), NULL);
	if (result_has_state(result, "42501"))
	{
		execute("ROLLBACK TO mapping", NO_PARAMS);
		return format("only its owner may add to value map \"%s\"", map);
	}
	PQclear(result_require(result));
	outcome->added++;
	return NULL;
}

MapOutcome
map_sheet_apply(const Sheet *sheet, const char *scope)
{
	const PGresult *lines = sheet_query(
		sheet,
		"SELECT l.*, relation::text, (map, value) IN (SELECT value_map, value FROM winnow.unmapped_values) AS is_awaited "
		"FROM (SELECT line, problem, record ->> '_value_map' AS map, coalesce(record ->> '_value', '') AS value, "
		"  record ->> '" MAPS_TO "' AS meaning FROM winnow.read_file($2, $1, '{_value," MAPS_TO
		"}')) AS l "
		"LEFT JOIN winnow.value_maps ON name = map WHERE btrim(meaning) <> '' OR problem IS NOT NULL ORDER BY line",
		PARAMS(sheet->options));
	MapOutcome outcome = {0};
	Text entries = {0};

	text_add(&entries, "[[]");
	for (int i = 0; i < PQntuples(lines); i++)
	{
		const char *problem = result_text(lines, i, "problem");

		execute("SAVEPOINT mapping", NO_PARAMS);
		problem = problem ? problem : add_entry(lines, i, &outcome);
		execute("RELEASE mapping", NO_PARAMS);
		if (problem == NULL)
			text_add(&entries, format(", [%s, %s]", json_string(result_text(lines, i, "map")),
			                          json_string(result_text(lines, i, "value"))));
		else
			tell("warning", format("%s is left out: %s",
			                       sheet_place(sheet, result_text(lines, i, "line")), problem));
		outcome.left_out += problem != NULL;
	}
	text_add(&entries, "]");
	outcome.targets =
		query("SELECT target FROM winnow.unmapped_values WHERE " IN_SCOPE
	          " AND jsonb_build_array(value_map, value) "
	          "IN (SELECT jsonb_array_elements($2)) GROUP BY 1 ORDER BY min(example_reject_id)",
	          PARAMS(scope, entries.data));
	return outcome;
}
