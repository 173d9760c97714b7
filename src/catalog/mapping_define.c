/* Registering mapped fields. */
#include "postgres.h"

#include "catalog/binding.h"
#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/mapping.h"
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
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("source \"%s\" is a placeholder, and has no columns to map", source->scope),
		        errhint("Give it an origin or columns with winnow.add_source."));
	return source;
}

/* Writes the push view as its owner. */
static void
rebuild_as_owner(const Source *source, const char *dropped_field)
{
	Persona persona = generated_enter(source->target);

	push_view_build(source);
	binding_remember(source, dropped_field);
	persona_leave(persona);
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

/* winnow.map */
SQL_FUNCTION(winnow_map)
{
	Source *source = mapped_source(fcinfo);
	Mapping mapping = {call_required_text(fcinfo, 1), call_text(fcinfo, 2), call_text(fcinfo, 3),
	                   call_text(fcinfo, 4), settings_current()};
	Persona persona = generated_enter(source->target);

	stage_take_new_columns(source);
	persona_leave(persona);
	require_field_name(&mapping);
	if (!mapping_is_used(&mapping))
		confirm_not_used(source, mapping.field);
	define("winnow._mapping",
	       psprintf("field \"%s\" of source \"%s\"", mapping.field, source->scope), 3,
	       FIELDS({"target", arg_text(source->target->name)}, {"source", arg_text(source->name)},
	              {"field", arg_text(mapping.field)}, {"expression", arg_text(mapping.expression)},
	              {"value_map", arg_text(mapping.value_map)},
	              {"comment", arg_text(mapping.comment)},
	              {"search_path", arg_text(mapping.settings.search_path)},
	              {"date_style", arg_text(mapping.settings.date_style)},
	              {"time_zone", arg_text(mapping.settings.time_zone)}));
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
