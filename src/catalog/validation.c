/* Registering validations, and reading them back. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "catalog/naming.h"
#include "catalog/validation.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/text.h"

const char *const validation_type_names[] = {"view", NULL};
const char *const purpose_names[] = {"requirement", "validation", NULL};
const char *const timing_names[] = {"pre", "post", NULL};
const char *const disposition_names[] = {"abort", NULL};

/* The arguments of winnow.add_validation. */
enum
{
	ARG_SCOPE,
	ARG_PRIORITY,
	ARG_OBJECT,
	ARG_TYPE,
	ARG_PURPOSE,
	ARG_TIMING,
	ARG_DISPOSITION,
	ARG_COMMENT
};

/* A scope's validations of one timing, in running order. */
List *
validations_get(const Scope *scope, Timing timing)
{
	SqlResult *rows = store_run(
		"SELECT * FROM winnow._validation WHERE scope = $1 AND event = '' AND timing = $2 "
		"ORDER BY priority, object COLLATE \"C\"",
		ARGS(arg_text(scope->name), arg_text(timing_names[timing])));
	List *validations = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		Validation *validation = palloc0(sizeof(Validation));

		validation->scope = scope;
		validation->object = sql_text(rows, i, "object");
		validation->priority = (int) sql_int(rows, i, "priority");
		validation->type = choice_of("type", sql_text(rows, i, "type"), validation_type_names);
		validation->purpose = choice_of("purpose", sql_text(rows, i, "purpose"), purpose_names);
		validation->timing = timing;
		validation->disposition =
			choice_of("disposition", sql_text(rows, i, "disposition"), disposition_names);
		validation->comment = sql_text(rows, i, "comment");
		validation->search_path = sql_text(rows, i, "search_path");
		validations = lappend(validations, validation);
	}
	return validations;
}

/* A validation's view, locked. */
Oid
validation_object(const Validation *validation)
{
	Oid view = relation_require(validation->object, AccessShareLock,
	                            psprintf("a validation of \"%s\"", validation->scope->name));

	if (get_rel_relkind(view) != RELKIND_VIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("%s is not a view", validation->object));
	owner_require(relation_owner(view), validation->scope->owner, validation->object);
	return view;
}

/* Registers a validation. */
Definition
validation_register(Validation *validation)
{
	Oid view = validation_object(validation);

	if (!naming_is_validation(get_rel_name(view)))
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
		        errmsg("the name \"%s\" does not follow the naming convention for validations",
		               get_rel_name(view)),
		        errhint("It must match winnow.validation_filter, which is %s", validation_filter));
	validation->object = relation_qualified(view);
	return define("winnow._validation",
	              psprintf("validation %s of \"%s\"", validation->object, validation->scope->name),
	              4,
	              FIELDS({"scope", arg_text(validation->scope->name)}, {"event", arg_text("")},
	                     {"object", arg_text(validation->object)},
	                     {"timing", arg_text(timing_names[validation->timing])},
	                     {"priority", arg_int(validation->priority)},
	                     {"type", arg_text(validation_type_names[validation->type])},
	                     {"purpose", arg_text(purpose_names[validation->purpose])},
	                     {"disposition", arg_text(disposition_names[validation->disposition])},
	                     {"comment", arg_text(validation->comment)},
	                     {"search_path", arg_text(settings_current().search_path)}));
}

/* The scope that a function's first argument names, locked. */
static const Scope *
validated_scope(FunctionCallInfo fcinfo)
{
	return target_of_scope(call_required_text(fcinfo, ARG_SCOPE), true, NULL)->scope;
}

/* winnow.add_validation */
SQL_FUNCTION(winnow_add_validation)
{
	Validation validation = {
		.scope = validated_scope(fcinfo),
		.object = call_required_text(fcinfo, ARG_OBJECT),
		.type = call_choice(fcinfo, ARG_TYPE, validation_type_names, VALIDATION_VIEW),
		.purpose = call_choice(fcinfo, ARG_PURPOSE, purpose_names, PURPOSE_REQUIREMENT),
		.timing = call_choice(fcinfo, ARG_TIMING, timing_names, TIMING_POST),
		.disposition = call_choice(fcinfo, ARG_DISPOSITION, disposition_names, DISPOSITION_ABORT),
		.comment = call_text(fcinfo, ARG_COMMENT)};

	call_require(fcinfo, ARG_PRIORITY);
	validation.priority = PG_GETARG_INT32(ARG_PRIORITY);
	validation_register(&validation);
	PG_RETURN_VOID();
}

/* Removes the validations of a scope that use an object, and returns them. It may be gone itself.
 */
static SqlResult *
take_validations(const Scope *scope, const char *object)
{
	Oid view = relation_find(object, NoLock);

	return store_run("DELETE FROM winnow._validation WHERE scope = $1 AND event = '' "
	                 "AND (object = $2 OR (parse_ident(object))[2:] = parse_ident($2)) RETURNING *",
	                 ARGS(arg_text(scope->name),
	                      arg_text(OidIsValid(view) ? relation_qualified(view) : object)));
}

/* Calls add_validation with the arguments of alter_validation, which has the object first. */
static Datum
add_validation_by_object(FunctionCallInfo fcinfo)
{
	NullableDatum object = fcinfo->args[ARG_PRIORITY];

	fcinfo->args[ARG_PRIORITY] = fcinfo->args[ARG_OBJECT];
	fcinfo->args[ARG_OBJECT] = object;
	return winnow_add_validation(fcinfo);
}

/* winnow.alter_validation */
SQL_FUNCTION(winnow_alter_validation)
{
	const Scope *scope = validated_scope(fcinfo);
	char *object = call_required_text(fcinfo, 1);
	char *label = psprintf("validation %s of \"%s\"", object, scope->name);
	SqlResult *stored = take_validations(scope, object);

	if (stored->nrows > 1)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
		        errmsg("%s runs both before and after", label),
		        errhint("Change one of the two by calling winnow.add_validation again."));
	return redefine(fcinfo, stored, label, add_validation_by_object);
}

/* winnow.drop_validation */
SQL_FUNCTION(winnow_drop_validation)
{
	const Scope *scope = validated_scope(fcinfo);
	char *object = call_required_text(fcinfo, 1);

	if (take_validations(scope, object)->nrows == 0)
		report_missing(psprintf("validation %s of \"%s\"", object, scope->name),
		               call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
