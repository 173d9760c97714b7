/* Choosing a column's type. A value is never changed to fit: where one is in doubt, it is text. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/json.h"

#include "inspect/typing.h"
#include "pg/text.h"

#define NUMERIC_MAX_DIGITS 1000
#define VALUES_ASKED 20
#define INITIAL(letter) (1U << ((letter) - 'a'))

/* Dates show their order if one in so many has no other reading. Fewer could be typing errors. */
#define DATES_PER_WITNESS 5

/* A column of "NO" may be Norway, and one of "T" and "N" anything. Short words must be a pair. */
static bool
is_surely_boolean(const Survey *survey, const Candidate *candidate)
{
	return survey->max_length > 2 || candidate->initials == (INITIAL('t') | INITIAL('f')) ||
	       candidate->initials == (INITIAL('y') | INITIAL('n'));
}

/* Whoever writes 15 without decimals, and 25.000 with, means thousands by the point. */
static bool
has_doubtful_points(const Candidate *candidate)
{
	return candidate->has_padded && candidate->has_plain && !candidate->has_clear_point;
}

/* The candidate with the fewest misfits, or NULL. */
static const Candidate *
nearest_candidate(const Survey *survey)
{
	const Candidate *best = NULL;

	for (CandidateKind kind = 0; kind < CANDIDATE_KINDS; kind++)
	{
		const Candidate *candidate = &survey->candidates[kind];

		if (candidate->is_ruled_out ||
		    (kind == AS_BOOLEAN && !is_surely_boolean(survey, candidate)) ||
		    ((kind == AS_NUMBER || kind == AS_GROUPED_NUMBER) &&
		     has_doubtful_points(&survey->candidates[AS_NUMBER])))
			continue;
		if (best == NULL || candidate->misfits.rows < best->misfits.rows)
			best = candidate;
	}
	return survey->values > 0 ? best : NULL;
}

static const char *
narrowest_number(const Candidate *number)
{
	int digits = number->whole_digits + number->places;

	if (number->places > 0 || number->past_bigint)
		return digits > NUMERIC_MAX_DIGITS ? "numeric"
		                                   : psprintf("numeric(%d,%d)", digits, number->places);
	if (number->lowest >= PG_INT16_MIN && number->highest <= PG_INT16_MAX)
		return "smallint";
	return number->lowest >= PG_INT32_MIN && number->highest <= PG_INT32_MAX ? "integer" : "bigint";
}

static const char *
type_name(const Candidate *candidate, bool is_narrow)
{
	static const char *const names[CANDIDATE_KINDS] = {
		[AS_BOOLEAN] = "boolean", [AS_UUID] = "uuid", [AS_JSON] = "jsonb", [AS_TIME] = "time"};

	if (names[candidate->kind] != NULL)
		return names[candidate->kind];
	if (candidate_is_number(candidate) && is_narrow)
		return narrowest_number(candidate);
	if (candidate_is_number(candidate))
		return candidate->has_decimals || candidate->past_bigint ? "numeric" : "bigint";
	if (candidate->has_offset)
		return "timestamptz";
	return (is_narrow ? candidate->has_time_past_midnight : candidate->has_time) ? "timestamp"
	                                                                             : "date";
}

/* A candidate's name for a type check. */
static const char *
checked_type(const Candidate *candidate)
{
	switch (candidate->kind)
	{
		case AS_BOOLEAN:
			return "boolean";
		case AS_NUMBER:
			return candidate->places > 0 ? "number" : "integer";
		case AS_TIME:
			return "time";
		case AS_DATE:
			if (candidate->has_offset)
				return "date-time";
			return candidate->has_time_past_midnight ? "local-date-time" : "date";
		default:
			return NULL;
	}
}

/* The order that a column's dates show, or NULL. */
static const char *
date_order_shown(const Survey *survey)
{
	const Candidate *dmy = &survey->candidates[AS_DMY_DATE];
	const Candidate *mdy = &survey->candidates[AS_MDY_DATE];
	const Candidate *better = dmy->misfits.rows < mdy->misfits.rows ? dmy : mdy;
	const Candidate *worse = better == dmy ? mdy : dmy;

	if (dmy->is_ruled_out != mdy->is_ruled_out)
		return dmy->is_ruled_out ? "mdy" : "dmy";
	if (dmy->is_ruled_out ||
	    (worse->misfits.rows - better->misfits.rows) * DATES_PER_WITNESS < survey->values)
		return NULL;
	return better == dmy ? "dmy" : "mdy";
}

/* The options that a column seems to need. */
static const char *
options_for(const Survey *survey, const Candidate *best)
{
	StringInfo members = makeStringInfo();
	ListCell *cell;

	if (best->kind == AS_GROUPED_NUMBER)
		appendStringInfoString(members, "\"group_mark\": \",\"");
	else if (best->kind == AS_COMMA_NUMBER)
		appendStringInfoString(members, "\"decimal_mark\": \",\", \"group_mark\": \".\"");
	else if (best->kind >= AS_DATE && date_order_shown(survey) != NULL)
		appendStringInfo(members, "\"date_order\": \"%s\"", date_order_shown(survey));
	if (survey->words == NIL)
		return psprintf("{%s}", members->data);
	append_separator(members, ", ");
	appendStringInfoString(members, "\"nulls\": {");
	escape_json(members, survey->name);
	foreach (cell, survey->words)
	{
		appendStringInfoString(members, foreach_current_index(cell) == 0 ? ": [" : ", ");
		escape_json(members, lfirst(cell));
	}
	return psprintf("{%s]}}", members->data);
}

/* What keeps a column from its likely type as the format stands, or NULL. */
static const char *
obstacle(const Survey *survey, const Candidate *best)
{
	const Tally *example = &best->misfits.examples[0];
	const char *order = date_order_shown(survey);

	if (best->kind == AS_GROUPED_NUMBER)
		return "if its commas group thousands, set group_mark \",\"";
	if (best->kind == AS_COMMA_NUMBER)
		return "if its numbers are written like 1.234,5, set decimal_mark \",\" and group_mark \".\"";
	if (best->kind > AS_DATE)
		return order ? psprintf("its dates need an order; set date_order \"%s\"", order)
		             : "its dates could have the day or the month first; set date_order";
	if (best->misfits.rows > 0)
		return psprintf(INT64_FORMAT " of its values %s not fit, like %s in row " INT64_FORMAT,
		                best->misfits.rows, best->misfits.rows == 1 ? "does" : "do",
		                span_quote(span_of(example->text)), example->first_row);
	if (survey->words != NIL)
		return psprintf("if %1$s means no value, set nulls %1$s",
		                span_quote(span_of(linitial(survey->words))));
	if (best->has_offset && best->lacks_offset)
		return "only some of its times have an offset";
	return NULL;
}

/* Why a run could not read this text as a number, or as a date; or NULL. */
static const char *
problem_of(const char *text, Reader reader, bool is_number)
{
	Datum value = CStringGetTextDatum(text);
	Decimal number;
	Datetime datetime;

	if (!is_number)
		return reader_datetime(&reader, value, &datetime);
	return reader_number(&reader, value, &number) ? NULL : reader_number_problem(&reader, value);
}

/* Gives the advice for a column of text whose commonest values, like $5, only want an option. */
static void
advise_option(const Survey *survey, Typing *typing, bool is_number)
{
	const char *advice = NULL;

	for (int i = 0; i < Min(list_length(survey->common), VALUES_ASKED); i++)
	{
		const char *text = ((Tally *) list_nth(survey->common, i))->text;
		const char *problem = problem_of(text, survey->reader, is_number);

		if (problem == NULL || span_trim(span_of(text)).length == 0 ||
		    strings_find(survey->words, text) >= 0)
			continue;
		if (strstr(problem, "set ") == NULL)
			return;
		advice = advice ? advice : psprintf("%s %s", span_quote(span_of(text)), problem);
	}
	if (advice == NULL)
		return;
	typing->advice = advice;
	typing->likely = is_number ? "numeric" : "date";
}

/* Says why a column is text, if an option or a minority of its values keeps it from a type. */
static void
advise_on_text(const Survey *survey, Typing *typing, const Candidate *nearest)
{
	if (nearest != NULL && nearest->misfits.rows * 2 < survey->values)
	{
		typing->advice = obstacle(survey, nearest);
		typing->likely = type_name(nearest, false);
	}
	advise_option(survey, typing, true);
	advise_option(survey, typing, false);
}

Typing
typing_of(const Survey *survey)
{
	const Candidate *nearest = nearest_candidate(survey);
	const Candidate *best =
		nearest && is_few(nearest->misfits.rows, survey->values, MINORITY_PERCENT) ? nearest : NULL;
	bool is_string = survey->reader.family == FAMILY_STRING;
	const char *own = is_string && survey->rows > survey->nulls.rows
	                      ? "text"
	                      : format_type_be(survey->reader.type);
	Typing typing = {own, own, own, "{}", .best = best};

	if (best == NULL && is_string && survey->reader.is_text)
		advise_on_text(survey, &typing, nearest);
	if (best == NULL)
		return typing;
	if (best->misfits.rows == 0 && survey->words == NIL && best->kind != AS_GROUPED_NUMBER &&
	    best->kind != AS_COMMA_NUMBER)
		typing.narrowest = type_name(best, true);
	if (!is_string)
		return typing;
	typing.likely = type_name(best, false);
	typing.checked = checked_type(best);
	typing.options = options_for(survey, best);
	typing.advice = obstacle(survey, best);
	if (typing.advice == NULL)
		typing.safe = typing.likely;
	return typing;
}
