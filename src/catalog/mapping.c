/* Reading mapped fields from the catalog. */
#include "postgres.h"

#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/mapping.h"
#include "catalog/stage.h"
#include "pg/relation.h"
#include "pg/text.h"

/* The qualified name of a source's push view. */
char *
source_push_view(const Source *source)
{
	return generated_name(source->target,
	                      psprintf("sr_%s_%s_push_sel", source->target->name, source->name));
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

		*mapping = (Mapping){sql_text(rows, i, "field"),
		                     sql_text(rows, i, "expression"),
		                     sql_text(rows, i, "value_map"),
		                     sql_text(rows, i, "comment"),
		                     settings_of(rows, i),
		                     sql_text(rows, i, "key_of"),
		                     choice_of("on_error", sql_text(rows, i, "on_error"), on_error_names)};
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
