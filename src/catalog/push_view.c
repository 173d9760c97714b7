/* Writing the push view, which carries a source's columns and mapped fields. */
#include "postgres.h"

#include "access/relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/generated.h"
#include "catalog/mapping.h"
#include "catalog/source_key.h"
#include "catalog/stage.h"
#include "catalog/value_map.h"
#include "pg/chunk.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/text.h"

#define FIELD_ALIAS " AS \"Field\""

/* The columns of a push view in the making. */
typedef struct SelectList
{
	List *fields;
	List *items;
} SelectList;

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
	SavedUserContext saved_user;
	Query *query;

	if (settings_hold(&mapping->settings))
		return value;
	saved_user = user_context_enter(InvalidOid, &mapping->settings);
	query =
		generated_query_analyze(psprintf("SELECT %s" FIELD_ALIAS " FROM %s", value, source->stage));
	user_context_leave(saved_user);
	saved_user = user_context_enter(InvalidOid, &(Settings){.date_style = "ISO"});
	value = deparse_field(query, stage);
	user_context_leave(saved_user);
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
		put_item(select, mapping->field,
		         mapping->key_of ? psprintf("%s::pg_catalog.text", value) : value);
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
	SavedUserContext saved_user = user_context_enter(
		InvalidOid, mappings ? &((Mapping *) linitial(mappings))->settings : &source->settings);
	ListCell *cell;

	foreach (cell, lcons(ROW_NUMBER, list_delete_last(desc_names(stage))))
		if (strings_find(unused, lfirst(cell)) < 0)
			put_item(&select, lfirst(cell), quote_identifier(lfirst(cell)));
	foreach (cell, source->key)
	{
		int column = desc_find_loosely(stage, lfirst(cell));

		if (column >= 0 && strings_find(unused, desc_name(stage, column)) >= 0)
			put_item(&select, source_key_alias(desc_name(stage, column)),
			         quote_identifier(desc_name(stage, column)));
	}
	foreach (cell, mappings)
		if (mapping_is_used(lfirst(cell)))
			put_mapping(&select, source, stage, lfirst(cell));
	generated_view_create(generated_view_parse(
		source_push_view(source),
		psprintf("SELECT %s FROM %s", strings_join(select.items, ", "), source->stage)));
	user_context_leave(saved_user);
	require_row_for_row(source_push_view(source));
	stage_require_aliases(source, source_push_view(source));
}
