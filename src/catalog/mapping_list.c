/* The action that fills each field of a target: the rows of winnow.mappings. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parser.h"

#include "catalog/binding.h"
#include "catalog/mapping.h"
#include "pg/args.h"
#include "pg/relation.h"

/* Is an expression a bare column, a constant or more than that? */
static const char *
expression_action(const char *expression)
{
	const RawStmt *parsed = linitial(raw_parser(expression, RAW_PARSE_PLPGSQL_EXPR));
	const Node *value =
		linitial_node(ResTarget, castNode(SelectStmt, parsed->stmt)->targetList)->val;

	if (IsA(value, ColumnRef))
		return "copy";
	while (IsA(value, TypeCast))
		value = ((const TypeCast *) value)->arg;
	return IsA(value, A_Const) ? "default" : "expression";
}

/* The action of a mapped field. */
static const char *
mapping_action(const Mapping *mapping)
{
	const char *action = mapping->expression ? expression_action(mapping->expression) : "copy";

	if (!mapping_is_used(mapping))
		return "not_used";
	if (mapping->key_of != NULL)
		return "key_of";
	if (mapping->value_map == NULL)
		return action;
	return strcmp(action, "copy") == 0 ? "value_map" : "expression_value_map";
}

/* Returns a field's row. */
static void
return_field(FunctionCallInfo fcinfo, const Source *source, const Mapping *mapping,
             const char *action, int column)
{
	call_return_row(
		fcinfo, ARGS(arg_text(source->target->name), arg_text(source->name),
	                 arg_text(mapping->field), arg_text(action), arg_text(mapping->expression),
	                 arg_text(mapping->value_map), arg_text(mapping->comment), arg_id(column + 1),
	                 arg_text(mapping->key_of), arg_text(on_error_names[mapping->on_error])));
}

/* Returns the row of a target's column, and gives the mapping that it told of, if any. */
static const Mapping *
return_column(FunctionCallInfo fcinfo, const Binding *binding, const List *mappings, int column)
{
	const char *name = desc_name(binding->columns, column);
	int field = binding->field_of[column];
	const char *from = field >= 0 ? desc_name(binding->fields, field) : NULL;
	const Mapping *mapping = mappings_find(mappings, from ? from : name);
	Mapping shown = mapping ? *mapping : (Mapping){.expression = from};
	const char *action = "copy";

	if (mapping != NULL)
		action = mapping_action(mapping);
	else if (from == NULL)
		action = TupleDescAttr(binding->columns, column)->atthasdef ||
		                 column_fills_itself(binding->relid, name)
		             ? "default"
		             : "none";
	shown.field = name;
	return_field(fcinfo, binding->source, &shown, action, column);
	return mapping;
}

/* Returns a row for each column of a source's target, and for each other mapped field. */
static void
return_source(FunctionCallInfo fcinfo, const Source *source)
{
	List *mappings = mappings_get(source);
	List *told = NIL;
	ListCell *cell;

	if (source->stage != NULL && OidIsValid(target_find_relation(source->target)) &&
	    OidIsValid(relation_find(source_push_view(source), AccessShareLock)))
	{
		const Binding *binding = binding_create(source, AccessShareLock);

		for (int column = 0; column < binding->columns->natts; column++)
			if (!TupleDescAttr(binding->columns, column)->attisdropped)
				told = lappend(
					told, unconstify(Mapping *, return_column(fcinfo, binding, mappings, column)));
	}
	foreach (cell, list_difference_ptr(mappings, told))
		return_field(fcinfo, source, lfirst(cell), mapping_action(lfirst(cell)), -1);
}

/* winnow._mappings(target) */
SQL_FUNCTION(winnow_mappings)
{
	const Target *target = target_get(call_required_text(fcinfo, 0));
	Oid owner = target->scope->owner;
	/* An operator or reviewer may have no right to the owner's schema. */
	SavedUserContext saved_user =
		user_context_enter(duty_held(owner, DUTY_OWNER) ? InvalidOid : owner, &target->settings);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, target_sources(target))
		return_source(fcinfo, lfirst(cell));
	user_context_leave(saved_user);
	PG_RETURN_VOID();
}
