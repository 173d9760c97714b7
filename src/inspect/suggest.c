/* Suggesting checks for a column, each with the rows that it would reject. */
#include "postgres.h"

#include "utils/json.h"
#include "utils/varlena.h"

#include "inspect/suggest.h"
#include "pg/text.h"

/* Gaps and repeats are often meant, so they must be rarer than other faults to be taken for any. */
#define RARE_PERCENT 2

#define MAX_KEY_LENGTH 64
#define MAX_ENUM_MEMBERS 12
#define ROWS_PER_ENUM_MEMBER 3

/* A value is taken for a typing error of a similar one that is so many times as common. */
#define TYPO_RATIO 5
#define MIN_TYPO_LENGTH 4

/* It is taken for an error of any kind if it comes once, or in one of so many rows. */
#define ROWS_PER_ODDITY 1000

static List *
suggest(List *suggestions, CheckKind kind, const char *value, Strays rejects)
{
	Suggestion *suggestion = palloc(sizeof(Suggestion));

	*suggestion = (Suggestion){kind, value, rejects};
	return lappend(suggestions, suggestion);
}

static int64
rows_not_null(const Survey *survey)
{
	return survey->rows - survey->nulls.rows;
}

/* Amounts, times and long texts differ from each other by chance. */
static bool
is_like_a_key(const Survey *survey, const Typing *typing)
{
	const Candidate *best = typing->best;

	if (survey->distinct < 2 || survey->max_length > MAX_KEY_LENGTH)
		return false;
	if (best == NULL)
		return survey->reader.family == FAMILY_STRING || survey->reader.type == UUIDOID;
	return best->kind == AS_UUID || (candidate_is_number(best) && !best->has_decimals) ||
	       (best->kind >= AS_DATE && !best->has_time);
}

bool
suggest_as_key(const Survey *survey, const Typing *typing)
{
	return is_like_a_key(survey, typing) && survey->distinct == survey->rows &&
	       survey->blanks.rows == 0;
}

static List *
suggest_unique(List *suggestions, const Survey *survey, const Typing *typing)
{
	Strays repeats = {0};
	ListCell *cell;

	if (!is_like_a_key(survey, typing) ||
	    !is_few(survey->rows - survey->distinct, survey->rows, RARE_PERCENT))
		return suggestions;
	foreach (cell, survey->common)
		if (((Tally *) lfirst(cell))->rows > 1)
			strays_add(&repeats, *(Tally *) lfirst(cell));
	repeats.rows = rows_not_null(survey) - survey->distinct;
	return suggest(suggestions, CHECK_UNIQUE, NULL, repeats);
}

/*
 * The checks of a column that has a type. Null words fail them, and so would blanks, which are no
 * fault.
 */
static List *
suggest_typed(List *suggestions, const Survey *survey, const Typing *typing)
{
	Strays rejects = typing->best->misfits;

	strays_add_all(&rejects, &survey->null_words);
	if (survey->blanks.rows > 0 || !is_few(rejects.rows, rows_not_null(survey), MINORITY_PERCENT))
		return suggestions;
	if (typing->checked != NULL)
		suggestions = suggest(suggestions, CHECK_TYPE, typing->checked, rejects);
	if (typing->best->kind != AS_NUMBER ||
	    !is_few(survey->negatives.rows, survey->values, RARE_PERCENT))
		return suggestions;
	strays_add_all(&rejects, &survey->negatives);
	return suggest(suggestions, CHECK_MINIMUM, "0", rejects);
}

/* Do two values differ only in case, spaces and punctuation, or in a letter or two of a word? */
static bool
is_misspelling(const char *value, const char *right)
{
	const char *a = name_fold(value);
	const char *b = name_fold(right);
	int length = (int) strlen(b);
	int edits = length < MIN_TYPO_LENGTH || strpbrk(b, "0123456789") ? 0
	            : length == MIN_TYPO_LENGTH                          ? 1
	                                                                 : 2;

	return varstr_levenshtein_less_equal(a, (int) strlen(a), b, length, 1, 1, 1, edits, true) <=
	       edits;
}

static bool
is_enum_member(const Survey *survey, const Tally *value, const List *members)
{
	ListCell *cell;

	if (value->rows == 1 || value->rows * ROWS_PER_ODDITY < survey->values ||
	    span_trim(span_of(value->text)).length == 0 ||
	    strlen(value->text) >= SURVEY_VALUE_BYTES / 2)
		return false;
	foreach (cell, members)
	{
		const Tally *member = lfirst(cell);

		if (member->rows >= value->rows * TYPO_RATIO && is_misspelling(value->text, member->text))
			return false;
	}
	return true;
}

static int
compare_texts(const ListCell *a, const ListCell *b)
{
	return strcmp(((Tally *) lfirst(a))->text, ((Tally *) lfirst(b))->text);
}

/* The values that make up the column, as a JSON array; or NULL if no few do. */
static const char *
enum_of(const Survey *survey, Strays *rejects)
{
	StringInfo out = makeStringInfo();
	int64 accepted = 0;
	List *members = NIL;
	ListCell *cell;

	foreach (cell, survey->common)
	{
		Tally *value = lfirst(cell);

		if (!is_enum_member(survey, value, members))
			strays_add(rejects, *value);
		else if (list_length(members) == MAX_ENUM_MEMBERS)
			return NULL;
		else
		{
			members = lappend(members, value);
			accepted += value->rows;
		}
	}
	rejects->rows = rows_not_null(survey) - accepted;
	if (members == NIL || accepted < (int64) ROWS_PER_ENUM_MEMBER * list_length(members) ||
	    !is_few(rejects->rows, rows_not_null(survey), MINORITY_PERCENT))
		return NULL;
	list_sort(members, compare_texts);
	foreach (cell, members)
	{
		append_separator(out, ", ");
		escape_json(out, ((Tally *) lfirst(cell))->text);
	}
	return psprintf("[%s]", out->data);
}

/* The pattern of a shape of digits, capitals and signs; NULL for any other. */
static const char *
shape_pattern(const char *shape)
{
	StringInfo out = makeStringInfo();

	if (shape[0] == '\0' || strpbrk(shape, "a+") != NULL || strstr(shape, "...") != NULL)
		return NULL;
	for (int run; *shape != '\0'; shape += run)
	{
		run = (int) strspn(shape, (char[]){*shape, '\0'});
		if (*shape == '9' || *shape == 'A')
			appendStringInfoString(out, *shape == '9' ? "[0-9]" : "[A-Z]");
		else
			appendStringInfo(out, "%s%c", strchr("\\^$.|?*()[]{}", *shape) ? "\\" : "", *shape);
		if (run > 1)
			appendStringInfo(out, "{%d}", run);
	}
	return psprintf("^%s$", out->data);
}

/* The pattern of the commonest shape, if the great majority have that. */
static const char *
pattern_of(const Survey *survey, Strays *rejects)
{
	const Shape *commonest = linitial(survey->shapes);
	ListCell *cell;

	for_each_from (cell, survey->shapes, 1)
	{
		const Shape *shape = lfirst(cell);

		strays_add(rejects, (Tally){shape->example, shape->tally.rows, shape->tally.first_row});
	}
	rejects->rows = rows_not_null(survey) - commonest->tally.rows;
	return is_few(rejects->rows, rows_not_null(survey), MINORITY_PERCENT)
	           ? shape_pattern(commonest->tally.text)
	           : NULL;
}

static List *
suggest_for_text(List *suggestions, const Survey *survey)
{
	Strays rejects = {0};
	const char *value = enum_of(survey, &rejects);

	if (value != NULL)
		return suggest(suggestions, CHECK_ENUM, value, rejects);
	rejects = (Strays){0};
	value = pattern_of(survey, &rejects);
	if (value != NULL)
		return suggest(suggestions, CHECK_PATTERN, value, rejects);
	return suggest(suggestions, CHECK_MAX_LENGTH, psprintf("%d", survey->max_length), (Strays){0});
}

List *
suggest_checks(const Survey *survey, const Typing *typing)
{
	List *suggestions = NIL;

	if (survey->values == 0)
		return NIL;
	if (is_few(survey->rows - survey->values, survey->rows, RARE_PERCENT))
		suggestions = suggest(suggestions, CHECK_REQUIRED, NULL, survey->nulls);
	suggestions = suggest_unique(suggestions, survey, typing);
	if (typing->best != NULL)
		return suggest_typed(suggestions, survey, typing);
	return survey->reader.family == FAMILY_STRING ? suggest_for_text(suggestions, survey)
	                                              : suggestions;
}
