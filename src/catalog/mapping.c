/* Mapped fields, and the push view that carries them. */
#include "postgres.h"

#include "access/relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"

#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/stage.h"
#include "pg/args.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/text.h"

/* The qualified name of a source's push view. */
char *
source_push_view(const Source *source)
{
	return generated_name(source->target,
	                      psprintf("sr_%s_%s_push_sel", source->target->name, source->name));
}

/* Refuses a push view that would not give one row for each stage row. */
static void
require_row_for_row(const char *name)
{
	Relation view = relation_open(relation_find(name, AccessShareLock), NoLock);

	if (get_view_query(view)->hasTargetSRFs)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a mapped field must have one value for each row"),
		        errhint("To make several rows of one, use an insert rule."));
	relation_close(view, NoLock);
}

/* Writes the push view. _row comes first, so that a new field is a new last column. */
void
push_view_build(const Source *source)
{
	SqlResult *mapped = store_run(
		"SELECT * FROM winnow._mapping WHERE target = $1 AND source = $2 ORDER BY position",
		ARGS(arg_text(source->target->name), arg_text(source->name)));
	List *fields = list_delete_last(desc_names(source_stage_columns(source)));
	List *items = NIL;
	List *paths = NIL;
	Persona persona;

	for (int i = 0; i < list_length(fields); i++)
		items = lappend(items, unconstify(char *, quote_identifier(list_nth(fields, i))));
	for (int i = 0; i < mapped->nrows; i++)
	{
		char *field = sql_text(mapped, i, "field");
		char *path = sql_text(mapped, i, "search_path");
		char *item = psprintf("%s AS %s",
		                      expression_enclose("mapped field", sql_text(mapped, i, "expression")),
		                      quote_identifier(field));

		if (strings_find(fields, field) >= 0)
			lfirst(list_nth_cell(items, strings_find(fields, field))) = item;
		else
			items = lappend(items, item);
		if (strings_find(paths, path) < 0)
			paths = lappend(paths, path);
	}

	persona = persona_enter_path(paths ? strings_join(paths, ", ") : NULL);
	generated_view_create(generated_view_parse(
		source_push_view(source),
		psprintf("SELECT _row, %s FROM %s", strings_join(items, ", "), source->stage)));
	persona_leave(persona);
	require_row_for_row(source_push_view(source));
}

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
rebuild_as_owner(const Source *source)
{
	Persona persona = generated_enter(source->target);

	push_view_build(source);
	persona_leave(persona);
}

/* winnow.map */
SQL_FUNCTION(winnow_map)
{
	Source *source = mapped_source(fcinfo);
	char *field = call_required_text(fcinfo, 1);

	if (*field == '\0' || strlen(field) >= NAMEDATALEN || strcmp(field, ROW_NUMBER) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("cannot map a field \"%s\"", field),
		        errdetail("A field's name has 1 to %d bytes, and is not _row.", NAMEDATALEN - 1));
	define("winnow._mapping", psprintf("field \"%s\" of source \"%s\"", field, source->scope), 3,
	       FIELDS({"target", arg_text(source->target->name)}, {"source", arg_text(source->name)},
	              {"field", arg_text(field)},
	              {"expression", arg_text(call_required_text(fcinfo, 2))},
	              {"search_path", arg_text(settings_current().search_path)}));
	rebuild_as_owner(source);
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
		rebuild_as_owner(source);
	else
		report_missing(psprintf("mapped field \"%s\" of source \"%s\"", field, source->scope),
		               call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
