/* winnow.profile and winnow.profile_batches */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "inspect/plain_name.h"
#include "inspect/suggest.h"
#include "ledger/duty.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "source/batch_reader.h"
#include "source/file.h"

#define TALLIES_SHOWN 5

typedef struct Profile
{
	const char *target;
	bool is_of_files; /* so its checks are for the columns of a table that is made from them */
	List *surveys;
	List *types; /* the name of each column's */
	int64 rows;
	MemoryContext scratch;
	int64 malformed;     /* records of files */
	const char *problem; /* of one of those */
} Profile;

static Profile
profile_start(const char *target)
{
	return (Profile){.target = target,
	                 .scratch = AllocSetContextCreate(CurrentMemoryContext, "winnow profile",
	                                                  ALLOCSET_DEFAULT_SIZES)};
}

static void
append_json(StringInfo out, const char *before, const char *text)
{
	appendStringInfoString(out, before);
	if (text == NULL)
		appendStringInfoString(out, "null");
	else
		escape_json(out, text);
}

static SqlArg
arg_json(const char *json)
{
	return arg_datum(JSONBOID, JsonbPGetDatum(json_parse(span_of(json))));
}

/* The first of a list of Tally, with their texts under this key. */
static SqlArg
tallies_json(const List *tallies, const char *key)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < Min(list_length(tallies), TALLIES_SHOWN); i++)
	{
		const Tally *tally = list_nth(tallies, i);

		append_separator(out, ", ");
		append_json(out, psprintf("{\"%s\": ", key), tally->text);
		appendStringInfo(out, ", \"rows\": " INT64_FORMAT "}", tally->rows);
	}
	return arg_json(psprintf("[%s]", out->data));
}

static SqlArg
suggestions_json(const List *suggestions)
{
	StringInfo out = makeStringInfo();
	ListCell *cell;

	foreach (cell, suggestions)
	{
		const Suggestion *suggestion = lfirst(cell);
		const Strays *rejects = &suggestion->rejects;

		append_separator(out, ", ");
		append_json(out, "{\"kind\": ", check_kind_names[suggestion->kind]);
		append_json(out, ", \"value\": ", suggestion->value);
		appendStringInfo(out, ", \"rejects\": " INT64_FORMAT ", \"examples\": [", rejects->rows);
		for (int i = 0; i < rejects->nexamples; i++)
		{
			append_json(out, i > 0 ? ", {\"value\": " : "{\"value\": ", rejects->examples[i].text);
			appendStringInfo(out, ", \"row\": " INT64_FORMAT "}", rejects->examples[i].first_row);
		}
		appendStringInfoString(out, "]}");
	}
	return arg_json(psprintf("[%s]", out->data));
}

static SqlArg
suggested_calls(const List *suggestions, const char *target, const char *column)
{
	List *calls = NIL;
	ListCell *cell;

	foreach (cell, suggestions)
	{
		const Suggestion *suggestion = lfirst(cell);
		const char *value = suggestion->value;

		calls = lappend(calls, psprintf("SELECT winnow.add_check(%s, %s, '%s'%s);",
		                                quote_literal_cstr(target), quote_literal_cstr(column),
		                                check_kind_names[suggestion->kind],
		                                value ? psprintf(", %s", quote_literal_cstr(value)) : ""));
	}
	return arg_datum(TEXTARRAYOID, strings_to_array(calls));
}

static void
return_column(FunctionCallInfo fcinfo, const Profile *profile, int column, const char *plain_name)
{
	const Survey *survey = list_nth(profile->surveys, column);
	Typing typing = typing_of(survey);
	List *suggestions = suggest_checks(survey, &typing);
	bool is_empty = survey->distinct == 0;

	call_return_row(
		fcinfo,
		ARGS(arg_text(survey->name), arg_text(list_nth(profile->types, column)),
	         arg_int(survey->rows), arg_int(survey->nulls.rows), arg_int(survey->blanks.rows),
	         arg_int(survey->distinct), {INT4OID, Int32GetDatum(survey->min_length), is_empty},
	         {INT4OID, Int32GetDatum(survey->max_length), is_empty},
	         tallies_json(survey->shapes, "shape"), arg_text(typing.narrowest),
	         suggested_calls(suggestions, profile->target,
	                         profile->is_of_files ? plain_name : survey->name),
	         suggestions_json(suggestions), tallies_json(survey->common, "value"),
	         arg_datum(TEXTARRAYOID, strings_to_array(survey->words)),
	         arg_bool(suggest_as_key(survey, &typing)), arg_text(plain_name), arg_text(typing.safe),
	         arg_text(typing.likely), arg_json(typing.options), arg_text(typing.advice)));
}

static Datum
return_profile(FunctionCallInfo fcinfo, const Profile *profile)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, profile->surveys)
	{
		survey_finish(lfirst(cell));
		names = lappend(names, pstrdup(((Survey *) lfirst(cell))->name));
	}
	names = plain_names(names);
	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, names)
		return_column(fcinfo, profile, foreach_current_index(cell), lfirst(cell));
	return 0;
}

static void
survey_row(TupleTableSlot *row, void *arg)
{
	Profile *profile = arg;
	MemoryContext caller = MemoryContextSwitchTo(profile->scratch);

	profile->rows++;
	for (int i = 0; i < list_length(profile->surveys); i++)
		survey_add(list_nth(profile->surveys, i),
		           (NullableDatum){row->tts_values[i], row->tts_isnull[i]}, profile->rows);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(profile->scratch);
}

/* winnow.profile(relation, target) */
SQL_FUNCTION(winnow_profile)
{
	Profile profile;
	TupleDesc desc;

	call_require(fcinfo, 0);
	desc = relation_columns(PG_GETARG_OID(0));
	profile =
		profile_start(PG_ARGISNULL(1) ? get_rel_name(PG_GETARG_OID(0)) : call_text(fcinfo, 1));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);

		profile.surveys = lappend(profile.surveys, survey_create(desc_name(desc, i), attr->atttypid,
		                                                         value_format(NULL), desc->natts));
		profile.types =
			lappend(profile.types, format_type_with_typemod(attr->atttypid, attr->atttypmod));
	}
	sql_each(psprintf("SELECT * FROM %s", relation_qualified(PG_GETARG_OID(0))), NIL, survey_row,
	         &profile);
	return return_profile(fcinfo, &profile);
}

/* The survey of each of a file's columns. One that no earlier file had is started. */
static Survey **
surveys_of(Profile *profile, const List *columns, Jsonb *options)
{
	Survey **surveys = palloc0(sizeof(Survey *) * list_length(columns));
	ListCell *cell;

	for (int i = 0; i < list_length(columns); i++)
	{
		const char *name = list_nth(columns, i);

		foreach (cell, profile->surveys)
			if (strcmp(((Survey *) lfirst(cell))->name, name) == 0)
				surveys[i] = lfirst(cell);
		if (surveys[i] != NULL)
			continue;
		surveys[i] = survey_create(name, TEXTOID, value_format_of_column(options, name),
		                           list_length(columns));
		profile->surveys = lappend(profile->surveys, surveys[i]);
		profile->types = lappend(profile->types, "text");
	}
	return surveys;
}

/* The first is kept as the example, unless a later one shows that the encoding may be wrong. */
static void
note_malformed(Profile *profile, const Batch *batch, const char *problem, MemoryContext memory)
{
	const char *cure = "option encoding";

	if (profile->malformed++ == 0 ||
	    (strstr(problem, cure) != NULL && strstr(profile->problem, cure) == NULL))
		profile->problem =
			MemoryContextStrdup(memory, psprintf("in \"%s\", at %s", batch->name, problem));
}

/* Malformed records have no values, but keep their row numbers, as in a run. */
static void
survey_batch(Profile *profile, const Batch *batch)
{
	Jsonb *options;
	FileReader *reader = batch_reader_open(batch, &options);
	Survey **surveys = surveys_of(profile, reader->columns, options);
	MemoryContext caller = MemoryContextSwitchTo(profile->scratch);

	for (; file_next(reader); MemoryContextReset(profile->scratch))
	{
		CHECK_FOR_INTERRUPTS();
		profile->rows++;
		if (reader->record.problem != NULL)
			note_malformed(profile, batch, reader->record.problem, caller);
		for (int i = 0; i < list_length(reader->columns) && reader->record.problem == NULL; i++)
		{
			Span field = reader->record.values[i];
			NullableDatum value = {.isnull = field.data == NULL};

			if (!value.isnull)
				value.value = PointerGetDatum(cstring_to_text_with_len(field.data, field.length));
			survey_add(surveys[i], value, profile->rows);
		}
	}
	MemoryContextSwitchTo(caller);
	file_close(reader);
}

/* winnow.profile_batches(batch_ids, target) */
SQL_FUNCTION(winnow_profile_batches)
{
	Profile profile = profile_start(call_text(fcinfo, 1));
	ArrayIterator ids;
	Datum id;
	bool isnull;

	call_require(fcinfo, 0);
	profile.is_of_files = true;
	ids = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	while (array_iterate(ids, &id, &isnull))
	{
		const Batch *batch;

		if (isnull)
			continue;
		batch = batch_get(DatumGetInt64(id));
		duty_require(batch->owner, DUTY_OPERATOR, "read a batch's bytes");
		if (batch->purged)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			        errmsg("batch " INT64_FORMAT " has no bytes to profile", batch->id),
			        errdetail("It has been purged, or is still being sent."));
		profile.target = profile.target ? profile.target : batch->target;
		survey_batch(&profile, batch);
	}
	if (profile.malformed > 0)
		ereport(WARNING, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
		        errmsg(INT64_FORMAT " %s %s", profile.malformed,
		               profile.malformed == 1 ? "record could not be read,"
		                                      : "records could not be read, such as one",
		               profile.problem));
	return return_profile(fcinfo, &profile);
}
