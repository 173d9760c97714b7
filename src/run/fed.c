/*
 * The fields that a source has loaded. The target takes them by name, so one whose column is
 * renamed would be left behind from then on.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/mapping.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "run/fed.h"

/* Does a field that is new to the load read a stage column? */
static bool
has_heir(const Input *input, const List *fields, const char *name)
{
	const Source *source = input->source;
	Oid view = relation_find(source_push_view(source), AccessShareLock);
	int column = desc_find(input->bench->columns, name);
	List *outputs = NIL;
	ListCell *cell;

	foreach (cell, fields)
		if (strings_find(source->fed_fields, lfirst(cell)) < 0)
			outputs = lappend_int(outputs, get_attnum(view, lfirst(cell)) - 1);
	return column >= 0 && outputs != NIL &&
	       bms_is_member(column, view_columns_read(input->bench, view, outputs));
}

/* Fails for a field that has lost its column. */
static void
refuse_lost(const Input *input, const char *field, const char *column)
{
	const char *scope = quote_literal_cstr(input->source->scope);
	const Mapping *mapping = mappings_find(input->mappings, field);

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

/* Fails if a field that has been loaded goes nowhere now, and remembers where they all go. */
void
fed_keep(const Input *input)
{
	const Source *source = input->source;
	const Binding *binding = input->binding;
	List *columns = desc_names(desc_select(binding->columns, binding->supplied));
	List *fields = NIL;
	ListCell *field;
	ListCell *column;

	foreach (column, binding->supplied)
		fields = lappend(
			fields, pstrdup(desc_name(binding->fields, binding->field_of[lfirst_int(column)])));
	if (source_is_shard(source) ||
	    strcmp(identifiers_join(list_concat_copy(fields, columns)),
	           identifiers_join(list_concat_copy(source->fed_fields, source->fed_columns))) == 0)
		return;
	forboth (field, source->fed_fields, column, source->fed_columns)
		if (desc_find(binding->fields, lfirst(field)) >= 0 &&
		    strings_find(fields, lfirst(field)) < 0 && strings_find(columns, lfirst(column)) < 0 &&
		    !has_heir(input, fields, lfirst(field)))
			refuse_lost(input, lfirst(field), lfirst(column));
	store_run("UPDATE winnow._source SET fed_fields = $3, fed_columns = $4 WHERE target = $1 "
	          "AND name = $2 AND (fed_fields, fed_columns) IS DISTINCT FROM ($3, $4)",
	          ARGS(arg_text(source->target->name), arg_text(source->name), arg_list(fields),
	               arg_list(columns)));
}
