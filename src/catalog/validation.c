/* Registering validations, and reading them back. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "catalog/interface.h"
#include "catalog/naming.h"
#include "catalog/plugin.h"
#include "catalog/validation.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/routine.h"
#include "pg/text.h"

#define DEFAULT_RETRY_SECONDS 60
#define DEFAULT_MAX_RETRIES 10

const char *const validation_type_names[] = {"view", "procedure", "external", NULL};
const char *const purpose_names[] = {"requirement", "validation", NULL};
const char *const timing_names[] = {"pre", "post", NULL};
const char *const disposition_names[] = {"abort", "consider_complete", "retry", NULL};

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
	ARG_RETRY_INTERVAL,
	ARG_MAX_RETRIES,
	ARG_COMMENT
};

/* The stored form of an event's name, or of none. */
static SqlArg
arg_event(const char *event)
{
	return arg_text(event ? event : "");
}

/* An event's validations of one timing, in running order. */
List *
validations_of_event(const Scope *scope, const char *event, Timing timing)
{
	SqlResult *rows = store_run(
		"SELECT * FROM winnow._validation WHERE scope = $1 AND event = $2 AND timing = $3 "
		"ORDER BY priority, object COLLATE \"C\"",
		ARGS(arg_text(scope->name), arg_event(event), arg_text(timing_names[timing])));
	List *validations = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		Validation *validation = palloc0(sizeof(Validation));

		validation->scope = scope;
		validation->event = event;
		validation->object = sql_text(rows, i, "object");
		validation->priority = (int) sql_int(rows, i, "priority");
		validation->type = choice_of("type", sql_text(rows, i, "type"), validation_type_names);
		validation->purpose = choice_of("purpose", sql_text(rows, i, "purpose"), purpose_names);
		validation->timing = timing;
		validation->disposition =
			choice_of("disposition", sql_text(rows, i, "disposition"), disposition_names);
		validation->retry_interval = sql_seconds(rows, i, "retry_interval");
		validation->max_retries = (int) sql_int(rows, i, "max_retries");
		validation->comment = sql_text(rows, i, "comment");
		validation->search_path = sql_text(rows, i, "search_path");
		validations = lappend(validations, validation);
	}
	return validations;
}

/* A scope's own validations. */
List *
validations_get(const Scope *scope, Timing timing)
{
	return validations_of_event(scope, NULL, timing);
}

/* What a validation gates. */
char *
validation_gated(const Validation *validation)
{
	const Scope *scope = validation->scope;

	return validation->event ? event_label(scope, validation->event)
	                         : psprintf("%s \"%s\"", scope_kind_names[scope->kind], scope->name);
}

/* The arguments to call a routine with, in a list; false if it needs a value or returns nothing. */
static bool
find_arguments(Oid routine, List **arguments)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(routine));
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	bool fits = form->prorettype != VOIDOID && form->prorettype != TRIGGEROID;
	Oid *types;
	char **names;
	char *modes;
	int count = get_func_arg_info(tuple, &types, &names, &modes);

	*arguments = NIL;
	if (form->prokind != PROKIND_PROCEDURE)
		fits = fits && form->prokind == PROKIND_FUNCTION && form->pronargs == form->pronargdefaults;
	else
		for (int i = 0; fits && i < count - form->pronargdefaults; i++)
		{
			fits = modes[i] != PROARGMODE_IN && types[i] != REFCURSOROID;
			*arguments =
				lappend(*arguments, psprintf("NULL::%s", format_type_be_qualified(types[i])));
		}
	ReleaseSysCache(tuple);
	return fits;
}

/* The statement that calls a procedure. */
char *
validation_call(Oid routine)
{
	List *arguments;

	if (get_func_prokind(routine) != PROKIND_PROCEDURE)
		return NULL;
	find_arguments(routine, &arguments);
	return psprintf("CALL %s(%s)", routine_qualified(routine), strings_join(arguments, ", "));
}

/* A routine's name, without the parentheses that may follow it. */
static char *
bare_name(const char *object)
{
	int length = (int) strlen(object);

	return pnstrdup(object,
	                length - (length > 2 && strcmp(object + length - 2, "()") == 0 ? 2 : 0));
}

/* The routines that have a validation's name. */
static FuncCandidateList
routines_named(const Validation *validation)
{
	return FuncnameGetCandidates(
		textToQualifiedNameList(cstring_to_text(bare_name(validation->object))), -1, NIL, false,
		false, false, true);
}

/* The routine of this name that needs no value and has output. */
static Oid
require_routine(const Validation *validation)
{
	FuncCandidateList candidates = routines_named(validation);
	List *arguments;

	if (candidates == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
		        errmsg("function or procedure %s, a validation of %s, does not exist",
		               validation->object, validation_gated(validation)));
	for (; candidates != NULL; candidates = candidates->next)
		if (OidIsValid(candidates->oid) && find_arguments(candidates->oid, &arguments))
			return candidates->oid;
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
	        errmsg("%s cannot be a validation", validation->object),
	        errhint("It must need no argument, and return rows or a value, or have OUT parameters "
	                "that are not cursors."));
}

/* A validation's view, locked, or its routine. */
Oid
validation_object(const Validation *validation)
{
	Oid object;

	if (validation->type == VALIDATION_PROCEDURE)
	{
		object = require_routine(validation);
		owner_require(routine_owner(object), validation->scope->owner, validation->object);
		return object;
	}
	if (!OidIsValid(relation_find(validation->object, AccessShareLock)) &&
	    routines_named(validation) != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("%s is a function or procedure, not a view", validation->object),
		        errhint("Register it with type => 'procedure'."));
	object = relation_require(validation->object, AccessShareLock,
	                          psprintf("a validation of \"%s\"", validation->scope->name));
	if (get_rel_relkind(object) != RELKIND_VIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("%s is not a view", validation->object));
	owner_require(relation_owner(object), validation->scope->owner, validation->object);
	return object;
}

/* The name to store for a validation's object, which must be fit to be one. */
static const char *
valid_object(const Validation *validation)
{
	bool is_view = validation->type == VALIDATION_VIEW;
	Oid object;
	const char *name;

	if (validation->type == VALIDATION_EXTERNAL)
		return plugin_get(validation->object, validation->scope->owner)->name;
	object = validation_object(validation);
	name = is_view ? get_rel_name(object) : get_func_name(object);
	if (!naming_is_validation(name))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME),
			errmsg("the name \"%s\" does not follow the naming convention for validations", name),
			errhint("It must match winnow.validation_filter, which is %s", validation_filter));
	return is_view ? relation_qualified(object) : routine_qualified(object);
}

/* Registers a validation. */
Definition
validation_register(Validation *validation)
{
	bool retries = validation->disposition == DISPOSITION_RETRY;

	validation->object = valid_object(validation);
	return define(
		"winnow._validation",
		psprintf("validation %s of %s", validation->object, validation_gated(validation)), 4,
		FIELDS({"scope", arg_text(validation->scope->name)},
	           {"event", arg_event(validation->event)}, {"object", arg_text(validation->object)},
	           {"timing", arg_text(timing_names[validation->timing])},
	           {"priority", arg_int(validation->priority)},
	           {"type", arg_text(validation_type_names[validation->type])},
	           {"purpose", arg_text(purpose_names[validation->purpose])},
	           {"disposition", arg_text(disposition_names[validation->disposition])},
	           {"retry_interval",
	            {INTERVALOID, arg_seconds(validation->retry_interval).value, !retries}},
	           {"max_retries", {INT4OID, Int32GetDatum(validation->max_retries), !retries}},
	           {"comment", arg_text(validation->comment)},
	           {"search_path", arg_text(settings_current().search_path)}));
}

/* The target, interface or event that a function's first argument names, locked. */
static const Scope *
validated_scope(FunctionCallInfo fcinfo)
{
	const Scope *scope = scope_get(call_required_text(fcinfo, ARG_SCOPE));

	if (scope->kind == SCOPE_AREA)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is an area, which takes no validations", scope->name),
		        errhint("Put it on a target, or on an interface's event that runs the area."));
	if (scope->kind == SCOPE_TARGET)
		return target_of_scope(scope->text, true, NULL)->scope;
	scope_lock_for_edit(scope);
	if (scope->part != NULL)
		event_get(scope, scope->part);
	return scope;
}

/* The number of retries that add_validation is given. */
static int
valid_max_retries(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(ARG_MAX_RETRIES))
		return DEFAULT_MAX_RETRIES;
	if (PG_GETARG_INT32(ARG_MAX_RETRIES) < UNLIMITED_RETRIES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("max_retries must be 0 or more, or -1 for no limit"));
	return PG_GETARG_INT32(ARG_MAX_RETRIES);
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
		.retry_interval = PG_ARGISNULL(ARG_RETRY_INTERVAL)
	                          ? DEFAULT_RETRY_SECONDS
	                          : call_seconds(fcinfo, ARG_RETRY_INTERVAL),
		.max_retries = valid_max_retries(fcinfo),
		.comment = call_text(fcinfo, ARG_COMMENT)};

	call_require(fcinfo, ARG_PRIORITY);
	validation.event = validation.scope->part;
	validation.priority = PG_GETARG_INT32(ARG_PRIORITY);
	validation_register(&validation);
	PG_RETURN_VOID();
}

/*
 * Removes the validations of a scope that use an object, and returns them. It may be gone itself.
 */
static SqlResult *
take_validations(const Scope *scope, const char *object)
{
	const char *name = bare_name(object);
	Oid view = relation_find(name, NoLock);

	return store_run("DELETE FROM winnow._validation WHERE scope = $1 AND event = $2 AND "
	                 "CASE type WHEN 'external' THEN object = $4 ELSE object = $3 "
	                 "     OR (parse_ident(object))[2:] = parse_ident($3) END RETURNING *",
	                 ARGS(arg_text(scope->name), arg_event(scope->part),
	                      arg_text(OidIsValid(view) ? relation_qualified(view) : name),
	                      arg_text(object)));
}

/* Calls add_validation with the arguments of alter_validation, which has the object first. */
static Datum
add_validation_by_object(FunctionCallInfo fcinfo)
{
	call_swap(fcinfo, ARG_PRIORITY, ARG_OBJECT);
	return winnow_add_validation(fcinfo);
}

/* winnow.alter_validation */
SQL_FUNCTION(winnow_alter_validation)
{
	const Scope *scope = validated_scope(fcinfo);
	char *object = call_required_text(fcinfo, 1);
	char *label = psprintf("validation %s of \"%s\"", object, scope->text);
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
		report_missing(psprintf("validation %s of \"%s\"", object, scope->text),
		               call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
