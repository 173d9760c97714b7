/* Registering checks. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "catalog/define.h"
#include "catalog/stage.h"
#include "check/validator_state.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pg/text.h"

/* Where add_check and alter_check have the arguments that they order differently. */
typedef struct Positions
{
	int path;
	int kind;
	int value;
	int severity;
	int filter;
	int name;
} Positions;

/* A check, and the source to try it on. */
typedef struct Trial
{
	const Source *source;
	CheckDef *check;
} Trial;

/* A binding for a target that has no source yet: as if one had just the target's columns. */
static Binding *
bind_to_itself(const Source *source)
{
	Binding *binding = palloc0(sizeof(Binding));
	Relation table;

	binding->source = source;
	binding->relid = target_relation(source->target, AccessShareLock);
	table = table_open(binding->relid, NoLock);
	binding->columns = CreateTupleDescCopyConstr(RelationGetDescr(table));
	table_close(table, NoLock);
	binding->fields = desc_append(relation_columns(binding->relid), ROW_NUMBER, INT8OID);
	binding->field_of = palloc(sizeof(int) * binding->columns->natts);
	for (int column = 0; column < binding->columns->natts; column++)
		binding->field_of[column] = desc_find(binding->fields, desc_name(binding->columns, column));
	binding->insert_decides = true;
	return binding;
}

/* Compiles a check for a source, as the owner. */
static bool
try_on_source(void *arg)
{
	const Trial *trial = arg;
	const Source *source = trial->source;
	SavedUserContext saved_user =
		user_context_enter(source->target->scope->owner, &source->settings);
	Validator *validator;

	stage_take_new_columns(source);
	validator = validator_create_bare(source->stage ? binding_create(source, AccessShareLock)
	                                                : bind_to_itself(source));
	registered_add(validator, trial->check);
	trial->check->columns = validator->columns_named;
	user_context_leave(saved_user);
	return true;
}

/* Tries a check on each source that runs. Returns whether there is any. */
static bool
try_on_sources(const Target *target, CheckDef *check)
{
	bool tried = false;
	ListCell *cell;

	foreach (cell, target_sources(target))
	{
		if (!source_runs(lfirst(cell)))
			continue;
		try_on_source(&(Trial){lfirst(cell), check});
		tried = true;
	}
	return tried;
}

/* Refuses a check that cannot work. With no source yet, one may still bring a missing column. */
static void
verify_check(const Target *target, CheckDef *check)
{
	Source none = {.target = target, .scope = target->name, .settings = target->settings};
	ErrorData *error;

	if (try_on_sources(target, check))
		return;
	error = subtransaction_try(try_on_source, &(Trial){&none, check});
	if (error == NULL)
		return;
	if (error->sqlerrcode != ERRCODE_UNDEFINED_COLUMN || check_is_on_set(check))
		ReThrowError(error);
	ereport(
		WARNING, errcode(error->sqlerrcode), errmsg_internal("%s", error->message),
		errdetail("Runs will fail unless each source of target \"%s\" has a field of that name.",
	              target->name));
}

/* The check that a call describes. */
static CheckDef *
check_from_call(FunctionCallInfo fcinfo, const Positions *at, const Target *target)
{
	CheckDef *check = palloc(sizeof(CheckDef));
	const char *name = call_text(fcinfo, at->name);

	*check = (CheckDef){
		.title =
			name ? check_title(target, name) : psprintf("the check on target \"%s\"", target->name),
		.name = name,
		.path = call_text(fcinfo, at->path),
		.value = call_text(fcinfo, at->value),
		.severity = (Severity) call_choice(fcinfo, at->severity, severity_names, SEVERITY_ERROR),
		.filter = call_text(fcinfo, at->filter),
		.code = call_text(fcinfo, 7),
		.label = call_text(fcinfo, 8),
		.full_path = call_bool(fcinfo, 9, false),
		.time_limit = call_seconds(fcinfo, 10),
		.message = call_text(fcinfo, 11),
		.search_path = settings_current().search_path};
	check_complete(check, call_text(fcinfo, at->kind));
	if (name == NULL ? check->kind == CHECK_EXPRESSION : name[0] == '\0')
		check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE, "no name",
		             "An expression check needs one, as in name => 'ends_after_start'.");
	check->title = check_title(target, check->name);
	return check;
}

/* Verifies and stores the check of a call. */
static Datum
register_check(FunctionCallInfo fcinfo, const Positions *at)
{
	Target *target = target_of_scope(call_required_text(fcinfo, 0), true, NULL);
	CheckDef *check = check_from_call(fcinfo, at, target);

	verify_check(target, check);
	define("winnow._check", check->title, 2,
	       FIELDS({"target", arg_text(target->name)}, {"name", arg_text(check->name)},
	              {"path", arg_text(check->path)},
	              {"kind", arg_text(check_kind_names[check->kind])},
	              {"value", arg_text(check->value)},
	              {"severity", arg_text(severity_names[check->severity])},
	              {"filter", arg_text(check->filter)}, {"code", arg_text(check->code)},
	              {"label", arg_text(check->label)}, {"full_path", arg_bool(check->full_path)},
	              {"time_limit", arg_passed(fcinfo, 10, INTERVALOID)},
	              {"message", arg_text(check->message)}, {"columns", arg_list(check->columns)},
	              {"search_path", arg_text(check->search_path)}));
	PG_RETURN_VOID();
}

/* winnow.add_check */
SQL_FUNCTION(winnow_add_check)
{
	return register_check(fcinfo, &(Positions){1, 2, 3, 4, 5, 6});
}

/* Registers the check of a call to alter_check, whose arguments have been filled in. */
static Datum
register_altered(PG_FUNCTION_ARGS)
{
	return register_check(fcinfo, &(Positions){2, 3, 4, 5, 6, 1});
}

/* winnow.alter_check */
SQL_FUNCTION(winnow_alter_check)
{
	Target *target = target_of_scope(call_required_text(fcinfo, 0), true, NULL);
	char *name = call_required_text(fcinfo, 1);

	return redefine(fcinfo,
	                store_run("SELECT * FROM winnow._check WHERE target = $1 AND name = $2",
	                          ARGS(arg_text(target->name), arg_text(name))),
	                check_title(target, name), register_altered);
}

/* winnow.drop_check */
SQL_FUNCTION(winnow_drop_check)
{
	Target *target = target_of_scope(call_required_text(fcinfo, 0), true, NULL);
	char *name = call_required_text(fcinfo, 1);
	SqlResult *dropped = store_run("DELETE FROM winnow._check WHERE target = $1 AND name = $2",
	                               ARGS(arg_text(target->name), arg_text(name)));

	if (dropped->processed == 0)
		report_missing(check_title(target, name), call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
