/* Registering mapped fields. */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/builtins.h"

#include "catalog/binding.h"
#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/mapping.h"
#include "catalog/source_options.h"
#include "catalog/stage.h"
#include "pg/args.h"
#include "pg/chunk.h"
#include "pg/relation.h"

/* The source of a mapping, which must have columns to map from. */
static Source *
mapped_source(FunctionCallInfo fcinfo)
{
	Source *source = source_get_for_edit(call_required_text(fcinfo, 0));

	if (source->stage == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("source \"%s\" is a placeholder, and has no columns to map", source->scope),
			errhint(
				"Send it a file first, as with \"winnow load --queue\", or give it an origin or columns with winnow.add_source."));
	return source;
}

/* Writes the push view as its owner. */
static void
rebuild_as_owner(const Source *source, const char *dropped_field)
{
	SavedUserContext saved_user = generated_enter(source->target);

	push_view_build(source);
	binding_remember(source, dropped_field);
	user_context_leave(saved_user);
}

/* Refuses a field's name that the push view could not have. */
static void
require_field_name(const Mapping *mapping)
{
	int room = NAMEDATALEN - 1 - (mapping->value_map ? (int) strlen(LEGACY_SUFFIX) : 0);

	if (*mapping->field == '\0' || (int) strlen(mapping->field) > room ||
	    strcmp(mapping->field, ROW_NUMBER) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
		        errmsg("cannot map a field \"%s\"", mapping->field),
		        errdetail("A field's name has 1 to %d bytes, and is not _row.", room));
}

/* Says what leaving a field out means, and refuses a name that means nothing. */
static void
confirm_not_used(const Source *source, const char *field)
{
	if (desc_find_loosely(source_stage_columns(source), field) >= 0)
		ereport(NOTICE,
		        errmsg("field \"%s\" of source \"%s\" is not used, and its values will not load",
		               field, source->scope));
	else if (desc_find(relation_columns(target_relation(source->target, AccessShareLock)), field) <
	         0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("neither source \"%s\" nor %s has a column \"%s\"", source->scope,
		               source->target->relation, field));
}

/* The source of a call that maps fields, with the columns that its origin has now. */
static Source *
source_to_map(FunctionCallInfo fcinfo)
{
	Source *source = mapped_source(fcinfo);
	SavedUserContext saved_user = generated_enter(source->target);

	stage_take_new_columns(source);
	user_context_leave(saved_user);
	return source;
}

static void
store_mapping(const Source *source, const Mapping *mapping)
{
	require_field_name(mapping);
	if (!mapping_is_used(mapping))
		confirm_not_used(source, mapping->field);
	if (mapping->key_of != NULL)
		source_require_keyed(source, mapping->key_of);
	define("winnow._mapping",
	       psprintf("field \"%s\" of source \"%s\"", mapping->field, source->scope), 3,
	       FIELDS({"target", arg_text(source->target->name)}, {"source", arg_text(source->name)},
	              {"field", arg_text(mapping->field)},
	              {"expression", arg_text(mapping->expression)},
	              {"value_map", arg_text(mapping->value_map)},
	              {"comment", arg_text(mapping->comment)}, {"key_of", arg_text(mapping->key_of)},
	              {"on_error", arg_text(on_error_names[mapping->on_error])},
	              {"search_path", arg_text(mapping->settings.search_path)},
	              {"date_style", arg_text(mapping->settings.date_style)},
	              {"time_zone", arg_text(mapping->settings.time_zone)}));
}

/*
 * An expression that is just a column's name needs no quotes for its capitals, if it can mean
 * nothing else.
 */
static const char *
quote_column(const Source *source, const char *expression)
{
	TupleDesc stage = source_stage_columns(source);
	const char *folded;

	if (expression == NULL || desc_find(stage, expression) < 0)
		return expression;
	folded = downcase_identifier(expression, (int) strlen(expression), false, false);
	return desc_find(stage, folded) < 0 && strcmp(quote_identifier(folded), folded) == 0
	           ? quote_identifier(expression)
	           : expression;
}

/* winnow.map */
SQL_FUNCTION(winnow_map)
{
	const Source *source = source_to_map(fcinfo);

	store_mapping(source,
	              &(Mapping){call_required_text(fcinfo, 1),
	                         quote_column(source, call_text(fcinfo, 2)), call_text(fcinfo, 3),
	                         call_text(fcinfo, 4), settings_current(), call_text(fcinfo, 5),
	                         call_choice(fcinfo, 6, on_error_names, ON_ERROR_FAIL)});
	rebuild_as_owner(source, NULL);
	PG_RETURN_VOID();
}

/*
 * winnow.map_fields. A value that is exactly a column's name means that column, and needs no
 * quotes.
 */
SQL_FUNCTION(winnow_map_fields)
{
	const Source *source = source_to_map(fcinfo);
	TupleDesc stage = source_stage_columns(source);
	SqlResult *fields;

	call_require(fcinfo, 1);
	if (!JB_ROOT_IS_OBJECT(PG_GETARG_JSONB_P(1)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("fields must be a JSON object"),
		        errhint("Write it like {\"id\": \"CustomerId\", \"fax\": null}."));
	fields = store_run(
		"SELECT key, value #>> '{}' AS value, jsonb_typeof(value) IN ('object', 'array') AS is_nested FROM jsonb_each($1) ORDER BY key COLLATE \"C\"",
		ARGS(arg_passed(fcinfo, 1, JSONBOID)));
	for (int i = 0; i < fields->nrows; i++)
	{
		Mapping mapping = {.field = sql_text(fields, i, "key"),
		                   .expression = sql_text(fields, i, "value"),
		                   .settings = settings_current()};

		if (sql_bool(fields, i, "is_nested"))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("field \"%s\" needs a column, an expression or null", mapping.field),
			        errhint("For a value map or a key_of, use winnow.map."));
		if (mapping.expression != NULL && desc_find(stage, mapping.expression) >= 0)
			mapping.expression = quote_identifier(mapping.expression);
		store_mapping(source, &mapping);
	}
	rebuild_as_owner(source, NULL);
	PG_RETURN_VOID();
}

/* winnow.drop_map */
SQL_FUNCTION(winnow_drop_map)
{
	Source *source = mapped_source(fcinfo);
	char *field = call_required_text(fcinfo, 1);
	SqlResult *dropped =
		store_run("DELETE FROM winnow._mapping WHERE target = $1 AND source = $2 AND field = $3",
	              ARGS(arg_text(source->target->name), arg_text(source->name), arg_text(field)));

	if (dropped->processed > 0)
		rebuild_as_owner(source, field);
	else
		report_missing(psprintf("mapped field \"%s\" of source \"%s\"", field, source->scope),
		               call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
