/* winnow.profile */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "check/survey.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/text.h"

#define SHAPES_SHOWN 5
#define NUMERIC_MAX_DIGITS 1000

/* The bytes that a remembered value may take, with the slack of its table. */
#define BYTES_PER_DIGEST 32

typedef struct Profile
{
	const char *relation;
	const char *target;
	TupleDesc desc;
	Survey *surveys;
	Size room;
	int64 rows;
	MemoryContext scratch;
} Profile;

/* Takes in a row. */
static void
survey_row(TupleTableSlot *row, void *arg)
{
	Profile *profile = arg;
	MemoryContext caller = MemoryContextSwitchTo(profile->scratch);

	for (int i = 0; i < profile->desc->natts; i++)
	{
		if (row->tts_isnull[i])
			profile->surveys[i].nulls++;
		else
			survey_add(&profile->surveys[i], row->tts_values[i]);
	}
	profile->rows++;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(profile->scratch);
}

/*
 * The number of a column's distinct values. Where there were too many to remember, the server
 * counts.
 */
static int64
count_distinct(const Profile *profile, int column)
{
	int64 known = survey_distinct(&profile->surveys[column]);

	if (known >= 0)
		return known;
	return sql_int(
		sql_run(
			psprintf(
				"SELECT pg_catalog.count(DISTINCT %s::pg_catalog.text COLLATE pg_catalog.\"C\") "
				"AS n FROM %s",
				quote_identifier(desc_name(profile->desc, column)), profile->relation),
			NULL),
		0, "n");
}

/* The narrowest type that holds a column's numbers. */
static const char *
number_type(const Survey *survey)
{
	if (survey->places > 0 || survey->past_bigint)
		return survey->whole_digits + survey->places > NUMERIC_MAX_DIGITS
		           ? "numeric"
		           : psprintf("numeric(%d,%d)", survey->whole_digits + survey->places,
		                      survey->places);
	if (survey->lowest >= PG_INT16_MIN && survey->highest <= PG_INT16_MAX)
		return "smallint";
	return survey->lowest >= PG_INT32_MIN && survey->highest <= PG_INT32_MAX ? "integer" : "bigint";
}

/* The narrowest type to which all of a column's values convert, and the type check that says so. */
static const char *
narrowest_type(const Survey *survey, const char **checked)
{
	static const struct
	{
		Fit fit;
		const char *type;
		const char *checked;
	} types[] = {{FITS_BOOLEAN, "boolean", "boolean"},
	             {FITS_UUID, "uuid", NULL},
	             {FITS_JSON, "jsonb", NULL},
	             {FITS_DATE, "date", "date"},
	             {FITS_TIME, "time", "time"},
	             {FITS_TIMESTAMP, "timestamp", "local-date-time"},
	             {FITS_TIMESTAMPTZ, "timestamptz", "date-time"}};
	Family family = survey->reader.family;
	bool is_ordered = survey->fits & (FITS_NO_ORDER | FITS_DMY | FITS_MDY);

	*checked = NULL;
	if (survey->values == 0 || family >= FAMILY_ENUM)
		return format_type_be(survey->reader.type);
	if (survey->fits & FITS_NUMBER)
	{
		*checked = survey->places > 0 ? "number" : "integer";
		return number_type(survey);
	}
	for (size_t i = 0; i < lengthof(types); i++)
	{
		bool is_moment = types[i].fit >= FITS_DATE && types[i].fit <= FITS_TIMESTAMPTZ;

		if (!(survey->fits & types[i].fit) || (is_moment && !is_ordered))
			continue;
		if (!is_moment || (survey->fits & FITS_NO_ORDER))
			*checked = types[i].checked;
		return types[i].type;
	}
	return family == FAMILY_STRING ? "text" : format_type_be(survey->reader.type);
}

/* The commonest shapes, as JSON. */
static SqlArg
shapes_json(const List *shapes)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < Min(list_length(shapes), SHAPES_SHOWN); i++)
	{
		const Shape *shape = list_nth(shapes, i);

		appendStringInfo(out, "%s{\"shape\": ", i > 0 ? ", " : "");
		escape_json(out, shape->text);
		appendStringInfo(out, ", \"rows\": " INT64_FORMAT "}", shape->count);
	}
	return arg_datum(JSONBOID, JsonbPGetDatum(json_parse(span_of(psprintf("[%s]", out->data)))));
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
		appendStringInfoString(
			out, *shape == '9' ? "[0-9]"
				 : *shape == 'A'
					 ? "[A-Z]"
					 : psprintf(strchr("\\^$.|?*()[]{}", *shape) ? "\\%c" : "%c", *shape));
		if (run > 1)
			appendStringInfo(out, "{%d}", run);
	}
	return psprintf("^%s$", out->data);
}

/* Orders strings. */
static int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* Some strings as a JSON array. */
static const char *
values_json(List *values)
{
	StringInfo out = makeStringInfo();
	ListCell *cell;

	list_sort(values, compare_strings);
	foreach (cell, values)
	{
		append_separator(out, ", ");
		escape_json(out, lfirst(cell));
	}
	return psprintf("[%s]", out->data);
}

/* Adds a call of add_check to a list. */
static List *
suggest(List *calls, const Profile *profile, int column, CheckKind kind, const char *value)
{
	return lappend(calls, psprintf("SELECT winnow.add_check(%s, %s, '%s'%s);",
	                               quote_literal_cstr(profile->target),
	                               quote_literal_cstr(desc_name(profile->desc, column)),
	                               check_kind_names[kind],
	                               value ? psprintf(", %s", quote_literal_cstr(value)) : ""));
}

/* The checks that all of a column's values pass, and that seem more than chance. */
static List *
suggest_checks(const Profile *profile, int column, int64 distinct, const char *type,
               const List *shapes)
{
	const Survey *survey = &profile->surveys[column];
	bool is_string = survey->reader.family == FAMILY_STRING;
	const char *pattern =
		list_length(shapes) == 1 ? shape_pattern(((Shape *) linitial(shapes))->text) : NULL;
	List *calls = NIL;

	if (survey->values == 0)
		return NIL;
	if (survey->nulls + survey->blanks == 0)
		calls = suggest(calls, profile, column, CHECK_REQUIRED, NULL);
	if (distinct == profile->rows && distinct > 1 &&
	    (is_string || survey->reader.family == FAMILY_INTEGER))
		calls = suggest(calls, profile, column, CHECK_UNIQUE, NULL);
	if (type != NULL && is_string && survey->blanks == 0)
		calls = suggest(calls, profile, column, CHECK_TYPE, type);
	if ((survey->fits & FITS_NUMBER) && !survey->has_negative && survey->blanks == 0 &&
	    (is_string || family_is_number(survey->reader.family)))
		calls = suggest(calls, profile, column, CHECK_MINIMUM, "0");
	if (type != NULL || !is_string)
		return calls;
	if (distinct == list_length(survey->few) && survey->values >= 3 * distinct)
		return suggest(calls, profile, column, CHECK_ENUM, values_json(survey->few));
	if (pattern != NULL)
		return suggest(calls, profile, column, CHECK_PATTERN, pattern);
	return suggest(calls, profile, column, CHECK_MAX_LENGTH, psprintf("%d", survey->max_length));
}

/* Returns a column's row of the result. */
static void
describe_column(FunctionCallInfo fcinfo, const Profile *profile, int column)
{
	const Survey *survey = &profile->surveys[column];
	Form_pg_attribute attr = TupleDescAttr(profile->desc, column);
	int64 distinct = count_distinct(profile, column);
	List *shapes = survey_shapes(survey);
	const char *checked;
	const char *type = narrowest_type(survey, &checked);

	call_return_row(
		fcinfo, ARGS(arg_text(NameStr(attr->attname)),
	                 arg_text(format_type_with_typemod(attr->atttypid, attr->atttypmod)),
	                 arg_int(profile->rows), arg_int(survey->nulls), arg_int(survey->blanks),
	                 arg_int(distinct), {INT4OID, Int32GetDatum(survey->min_length), distinct == 0},
	                 {INT4OID, Int32GetDatum(survey->max_length), distinct == 0},
	                 shapes_json(shapes), arg_text(type),
	                 arg_datum(TEXTARRAYOID, strings_to_array(suggest_checks(
												 profile, column, distinct, checked, shapes)))));
}

/* winnow.profile(relation, target) */
SQL_FUNCTION(winnow_profile)
{
	Profile profile = {0};

	call_require(fcinfo, 0);
	profile.desc = relation_columns(PG_GETARG_OID(0));
	profile.relation = relation_qualified(PG_GETARG_OID(0));
	profile.target = PG_ARGISNULL(1) ? get_rel_name(PG_GETARG_OID(0)) : call_text(fcinfo, 1);
	profile.room = (Size) maintenance_work_mem * 1024 / BYTES_PER_DIGEST;
	profile.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow profile", ALLOCSET_DEFAULT_SIZES);
	profile.surveys = palloc(sizeof(Survey) * profile.desc->natts);
	for (int i = 0; i < profile.desc->natts; i++)
		survey_init(&profile.surveys[i], TupleDescAttr(profile.desc, i)->atttypid, &profile.room);
	sql_each(psprintf("SELECT * FROM %s", profile.relation), NIL, survey_row, &profile);

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < profile.desc->natts; i++)
		describe_column(fcinfo, &profile, i);
	return 0;
}
