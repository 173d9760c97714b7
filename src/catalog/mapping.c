/* Mapped fields, and the push view that carries them. */
#include "postgres.h"

#include "access/relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/binding.h"
#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/mapping.h"
#include "catalog/stage.h"
#include "catalog/value_map.h"
#include "pg/args.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/text.h"

#define LEGACY_SUFFIX "_before_map"
#define FIELD_ALIAS " AS \"Field\""

/* The columns of a push view in the making. */
typedef struct SelectList
{
	List *fields;
	List *items;
} SelectList;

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

/* A source's mapped fields, in the order in which they were added. */
List *
mappings_get(const Source *source)
{
	SqlResult *rows = store_run(
		"SELECT * FROM winnow._mapping WHERE target = $1 AND source = $2 ORDER BY position",
		ARGS(arg_text(source->target->name), arg_text(source->name)));
	List *mappings = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		Mapping *mapping = palloc(sizeof(Mapping));

		*mapping = (Mapping){sql_text(rows, i, "field"), sql_text(rows, i, "expression"),
		                     sql_text(rows, i, "value_map"), sql_text(rows, i, "comment"),
		                     settings_of(rows, i)};
		mappings = lappend(mappings, mapping);
	}
	return mappings;
}

/* The mapping of a field, or NULL. */
const Mapping *
mappings_find(const List *mappings, const char *field)
{
	ListCell *cell;

	foreach (cell, mappings)
		if (strcmp(((Mapping *) lfirst(cell))->field, field) == 0)
			return lfirst(cell);
	return NULL;
}

/* The name of the column that shows a field's value before its value map. */
char *
mapping_legacy_field(const Mapping *mapping)
{
	return psprintf("%s" LEGACY_SUFFIX, mapping->field);
}

/* The stage columns that would fill a field which is not used. */
List *
mappings_unused_columns(const List *mappings, TupleDesc stage)
{
	List *unused = NIL;
	ListCell *cell;

	foreach (cell, mappings)
	{
		const Mapping *mapping = lfirst(cell);
		int column = mapping_is_used(mapping) ? -1 : desc_find_loosely(stage, mapping->field);

		if (column >= 0)
			unused = lappend(unused, unconstify(char *, desc_name(stage, column)));
	}
	return unused;
}

/* Gives the push view a column, in the place of any that has its name. */
static void
put_item(SelectList *select, const char *field, const char *value)
{
	char *item = psprintf("%s AS %s", value, quote_identifier(field));
	int position = strings_find(select->fields, field);

	if (position >= 0)
	{
		lfirst(list_nth_cell(select->items, position)) = item;
		return;
	}
	select->fields = lappend(select->fields, unconstify(char *, field));
	select->items = lappend(select->items, item);
}

/* Are these the settings in force? */
static bool
settings_hold(const Settings *settings)
{
	Settings now = settings_current();

	return strcmp(settings->search_path, now.search_path) == 0 &&
	       strcmp(settings->date_style, now.date_style) == 0 &&
	       strcmp(settings->time_zone, now.time_zone) == 0;
}

/* The one value that a query selects, as SQL. A window cannot be written apart from its query. */
static char *
deparse_field(Query *query, Oid stage)
{
	char *sql;
	char *end = NULL;

	if (!query->hasWindowFuncs)
		return deparse_expression((Node *) linitial_node(TargetEntry, query->targetList)->expr,
		                          deparse_context_for(get_rel_name(stage), stage), false, false);
	sql = strstr(pg_get_querydef(query, false), "SELECT") + strlen("SELECT");
	for (char *at = sql; (at = strstr(at, FIELD_ALIAS)) != NULL; at++)
		end = at;
	return pnstrdup(sql, end - sql);
}

/* A field's expression, as SQL that means under the current settings what it did under its own. */
static const char *
mapped_expression(const Source *source, const Mapping *mapping)
{
	const char *value = expression_enclose("mapped field", mapping->expression);
	Oid stage = stage_relation(source, AccessShareLock);
	Persona persona;
	Query *query;

	if (settings_hold(&mapping->settings))
		return value;
	persona = persona_enter(InvalidOid, &mapping->settings);
	query =
		generated_query_analyze(psprintf("SELECT %s" FIELD_ALIAS " FROM %s", value, source->stage));
	persona_leave(persona);
	persona = persona_enter(InvalidOid, &(Settings){.date_style = "ISO"});
	value = deparse_field(query, stage);
	persona_leave(persona);
	return psprintf("(%s)", value);
}

/* Puts a mapped field in the push view. With no expression, a value map takes the stage column. */
static void
put_mapping(SelectList *select, const Source *source, TupleDesc stage, const Mapping *mapping)
{
	int column = desc_find_loosely(stage, mapping->field);
	const char *value =
		mapping->expression
			? mapped_expression(source, mapping)
			: quote_identifier(column >= 0 ? desc_name(stage, column) : mapping->field);
	const char *table;

	if (mapping->value_map == NULL)
	{
		put_item(select, mapping->field, value);
		return;
	}
	table = relation_qualified(value_map_relation(mapping->value_map, source->target));
	value = psprintf("%s::pg_catalog.text", value);
	put_item(select, mapping->field,
	         psprintf("winnow.look_up(%s, %s)", quote_literal_cstr(table), value));
	put_item(select, mapping_legacy_field(mapping), value);
}

/* Writes the push view. _row comes first, so that a new field is a new last column. */
void
push_view_build(const Source *source)
{
	List *mappings = mappings_get(source);
	TupleDesc stage = source_stage_columns(source);
	List *unused = mappings_unused_columns(mappings, stage);
	SelectList select = {NIL, NIL};
	Persona persona = persona_enter(
		InvalidOid, mappings ? &((Mapping *) linitial(mappings))->settings : &source->settings);
	ListCell *cell;

	foreach (cell, lcons(ROW_NUMBER, list_delete_last(desc_names(stage))))
		if (strings_find(unused, lfirst(cell)) < 0)
			put_item(&select, lfirst(cell), quote_identifier(lfirst(cell)));
	foreach (cell, mappings)
		if (mapping_is_used(lfirst(cell)))
			put_mapping(&select, source, stage, lfirst(cell));
	generated_view_create(generated_view_parse(
		source_push_view(source),
		psprintf("SELECT %s FROM %s", strings_join(select.items, ", "), source->stage)));
	persona_leave(persona);
	require_row_for_row(source_push_view(source));
	stage_require_aliases(source, source_push_view(source));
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
