/*
 * The fields that a source has loaded. The target takes them by name, so one that is renamed, or
 * whose column is, would be left behind from then on.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/mapping.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/loaded_fields.h"
#include "pipeline/unused.h"

/* Does a field that is new to the load read a stage column? */
static bool
has_heir(const Input *input, const List *fields, const char *name)
{
	const Source *source = input->source;
	Oid view = relation_find(source_push_view(source), AccessShareLock);
	int column = desc_find(input->stage->columns, name);
	List *outputs = NIL;
	ListCell *cell;

	foreach (cell, fields)
		if (strings_find(source->loaded_fields, lfirst(cell)) < 0)
			outputs = lappend_int(outputs, get_attnum(view, lfirst(cell)) - 1);
	return column >= 0 && outputs != NIL &&
	       bms_is_member(column, view_columns_read(input->stage, view, outputs));
}

/* Fails for a field that has lost its column. */
static void
refuse_lost(const Input *input, const char *field, const char *column)
{
	const char *scope = quote_literal_cstr(input->source->scope);
	const Mapping *mapping = mappings_find(input->push->mappings, field);

	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
	        errmsg("field \"%s\" of source \"%s\" no longer loads into the column \"%s\" of %s",
	               field, input->source->scope, column, input->source->target->relation),
	        mapping != NULL
	            ? errhint("If the column has a new name, map that instead. Then call "
	                      "winnow.drop_map(%s, %s).",
	                      scope, quote_literal_cstr(field))
	            : errhint("Name its column with winnow.map(%s, '<column>', %s), or give its values "
	                      "up with winnow.map(%s, %s).",
	                      scope, quote_literal_cstr(quote_identifier(field)), scope,
	                      quote_literal_cstr(field)));
}

/* Has the target a column that could take a field, and that none fills? */
static bool
has_unfilled_column(const Binding *binding)
{
	ListCell *cell;

	foreach (cell, list_difference_int(desc_all(binding->columns), binding->supplied))
		if (TupleDescAttr(binding->columns, lfirst_int(cell))->attgenerated == '\0' &&
		    TupleDescAttr(binding->columns, lfirst_int(cell))->attidentity == '\0')
			return true;
	return false;
}

/* Is a field without its column left behind? Before any load, only if that may be a rename. */
static bool
is_left_behind(const Input *input, const List *fields, const char *field)
{
	if (input->source->has_loaded_fields)
		return !has_heir(input, fields, field);
	return has_unfilled_column(input->binding) && strings_find(input_unused(input), field) >= 0;
}

/* Fails for a column that has lost its field, if another that nothing uses may be that one. */
static void
require_no_new_name(const Input *input, const char *field, const char *column)
{
	const char *scope = quote_literal_cstr(input->source->scope);
	List *unused;

	if (desc_find(input->binding->columns, column) < 0 ||
	    desc_find(input->stage->columns, field) >= 0 ||
	    mappings_find(input->push->mappings, field) != NULL ||
	    mappings_find(input->push->mappings, column) != NULL)
		return;
	unused = input_unused(input);
	if (unused != NIL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("source \"%s\" no longer fills the column \"%s\" of %s", input->source->scope,
		           column, input->source->target->relation),
			errdetail("It has lost \"%s\", and has columns that nothing uses: %s.", field,
		              identifiers_join(unused)),
			errhint("If one is its new name, call winnow.map(%1$s, %2$s, '<that name>'). To leave "
		            "the column unfilled, call winnow.map(%1$s, %2$s).",
		            scope, quote_literal_cstr(column)));
}

/*
 * Has a field lost its column to another, only because the other's name is closer to the column's?
 */
static bool
is_ousted(const Input *input, const char *field, const char *successor)
{
	return input->source->has_loaded_fields && desc_find(input->binding->fields, field) >= 0 &&
	       mappings_find(input->push->mappings, successor) == NULL;
}

/* Fails if a field and its column have come apart, and remembers where they all go. */
void
loaded_fields_keep(const Input *input)
{
	const Source *source = input->source;
	List *columns = binding_column_names(input->binding);
	List *fields = binding_field_names(input->binding);
	ListCell *field;
	ListCell *column;

	if (source_is_shard(source) ||
	    (source->has_loaded_fields &&
	     strcmp(identifiers_join(list_concat_copy(fields, columns)),
	            identifiers_join(
					list_concat_copy(source->loaded_fields, source->loaded_columns))) == 0))
		return;
	forboth (field, source->loaded_fields, column, source->loaded_columns)
	{
		int place = strings_find(columns, lfirst(column));

		if (strings_find(fields, lfirst(field)) >= 0 ||
		    (place >= 0 && !is_ousted(input, lfirst(field), list_nth(fields, place))))
			continue;
		if (place < 0 && desc_find(input->binding->fields, lfirst(field)) < 0)
			require_no_new_name(input, lfirst(field), lfirst(column));
		else if (place >= 0 || is_left_behind(input, fields, lfirst(field)))
			refuse_lost(input, lfirst(field), lfirst(column));
	}
	store_run("UPDATE winnow._source SET (fed_fields, fed_columns, has_fed) = ($3, $4, true) "
	          "WHERE target = $1 AND name = $2 "
	          "AND (fed_fields, fed_columns, has_fed) IS DISTINCT FROM ($3, $4, true)",
	          ARGS(arg_text(source->target->name), arg_text(source->name), arg_list(fields),
	               arg_list(columns)));
}
