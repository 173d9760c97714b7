/* Which columns of a row as read can decide a field of the push view. */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "correction/feeding.h"
#include "pg/relation.h"

/* Every column but _row. */
Bitmapset *
columns_all(const Input *input)
{
	return bms_add_range(NULL, 0, input->stage->columns->natts - 2);
}

/* Given the columns that matter after a rule, those that matter before it. */
static Bitmapset *
columns_before(const Input *input, const PlannedRule *planned, Bitmapset *after)
{
	const RuleShape *shape;
	List *outputs = NIL;

	if (!planned->generated)
		return columns_all(input);
	if (planned->rule->type != RULE_UPDATE)
		return after;
	shape = rule_shape(planned->rule);
	for (int i = 0; i < list_length(shape->written); i++)
		if (bms_is_member(list_nth_int(shape->written, i), after))
			outputs = lappend_int(outputs, list_nth_int(shape->written_from, i));
	if (outputs == NIL)
		return after;
	return bms_add_members(after, view_columns_read(input->stage, shape->view, outputs));
}

/* Follows a field back through the push and the rules. */
Bitmapset *
columns_feeding(const Input *input, int field)
{
	Oid push = relation_find(source_push_view(input->source), AccessShareLock);
	int output = get_attnum(push, desc_name(input->binding->fields, field)) - 1;
	Bitmapset *columns = view_columns_read(input->stage, push, list_make1_int(output));

	for (int i = list_length(input->plan->rules) - 1; i >= 0; i--)
		columns = columns_before(input, list_nth(input->plan->rules, i), columns);
	return bms_del_member(columns, input->stage->columns->natts - 1);
}

/* A path is a name, several with commas between them, or a name and a path into its JSON. */
bool
fields_of_path(const Binding *binding, const char *path, Bitmapset **fields)
{
	int field = binding_find_field(binding, path);
	const char *end = path + strcspn(path, ",$");

	if (field < 0)
		field = binding_find_field(binding, pnstrdup(path, end - path));
	else
		end = "";
	if (field < 0)
		return false;
	*fields = bms_add_member(*fields, field);
	return *end != ',' || fields_of_path(binding, end + strspn(end, ", "), fields);
}

/* The fields of the key. */
List *
fields_of_key(const Binding *binding)
{
	List *fields = NIL;
	ListCell *cell;

	if (binding->source_key != NIL)
		return binding->source_key;
	foreach (cell, binding->key)
		fields = lappend_int(fields, binding->field_of[lfirst_int(cell)]);
	return fields;
}
