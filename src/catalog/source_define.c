/* Registering sources. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "catalog/binding.h"
#include "catalog/define.h"
#include "catalog/error_store.h"
#include "catalog/generated.h"
#include "catalog/read_options.h"
#include "catalog/renamed_schema.h"
#include "catalog/rule.h"
#include "catalog/source_options.h"
#include "catalog/stage.h"
#include "ledger/batch.h"
#include "pg/args.h"
#include "pg/relation.h"

/* The arguments of winnow.add_source. */
enum
{
	ARG_TARGET,
	ARG_NAME,
	ARG_ORIGIN,
	ARG_COLUMNS,
	ARG_OPTIONS,
	ARG_PRIORITY,
	ARG_STATUS,
	ARG_ON_CANCEL,
	ARG_MAX_CANCELS,
	ARG_ERROR_PROFILE,
	ARG_DESCRIPTION,
	ARG_KEY,
	ARG_FROM_SOURCE,
	ARG_LATEST_BY,
	ARG_DELETE_WHEN,
	ARG_WATERMARK,
	ARG_OVERLAP
};

/* The name of a relation that a source can read, or NULL. */
static char *
valid_origin(const Target *target, const char *stage, Oid relid)
{
	char *name;
	char kind;

	if (!OidIsValid(relid))
		return NULL;
	name = relation_qualified(relid);
	kind = get_rel_relkind(relid);
	if (!relation_is_table(relid) && kind != RELKIND_VIEW && kind != RELKIND_MATVIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("%s is not a table or a view, so it cannot be an origin", name));
	if (strcmp(name, target->relation) == 0 || strcmp(name, stage) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s cannot be the origin, because the run writes to it", name),
		        errdetail("A run never changes its origin."));
	return name;
}

/* Refuses a stage table's name that another source has: a_b.c and a.b_c would share one. */
static void
require_own_stage(const Target *target, const char *name, const char *stage)
{
	SqlResult *other = store_run("SELECT target || '.' || name AS scope FROM winnow._source "
	                             "WHERE stage = $1 AND (target, name) <> ($2, $3)",
	                             ARGS(arg_text(stage), arg_text(target->name), arg_text(name)));

	if (other->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg("%s is already the stage table of source \"%s\"", stage,
		               sql_text(other, 0, "scope")),
		        errhint("Give the source another name."));
}

/* Refuses an origin for a source that has files waiting, which no run would then read. */
static void
require_no_batches(const Target *target, const char *name)
{
	ListCell *cell;

	foreach (cell, batches_waiting(target->name))
		if (strcmp(((const Batch *) lfirst(cell))->source, name) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			        errmsg("source \"%s.%s\" has batches waiting, so it cannot be given an origin",
			               target->name, name),
			        errhint("Run it first, or discard them."));
}

/* The batch policy, which must have a limit if, and only if, it needs one. */
static const char *
valid_on_cancel(FunctionCallInfo fcinfo)
{
	OnCancel policy = call_choice(fcinfo, ARG_ON_CANCEL, on_cancel_names, ON_CANCEL_ABORT);
	bool has_limit = !PG_ARGISNULL(ARG_MAX_CANCELS);

	if (has_limit != (policy == ON_CANCEL_ABORT_AFTER) ||
	    (has_limit && PG_GETARG_INT32(ARG_MAX_CANCELS) < 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("on_cancel => 'abort_after' and a max_cancels of 0 or more go together"));
	return on_cancel_names[policy];
}

/* Makes the stage table and the push view, as the owner. */
static void
build_as_owner(const Source *source)
{
	SavedUserContext saved_user = generated_enter(source->target);

	stage_build(source);
	binding_remember(source, NULL);
	user_context_leave(saved_user);
}

/* Drops the stage table and the push view, as the owner. */
static void
drop_as_owner(const Source *source)
{
	SavedUserContext saved_user = generated_enter(source->target);

	stage_drop(source);
	user_context_leave(saved_user);
}

/* Turns a source that had an origin into a placeholder. */
static void
become_placeholder(const Source *before)
{
	if (rules_get(before->target, before) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("source \"%s\" has rules, so it needs an origin or columns", before->scope));
	drop_as_owner(before);
}

/* The columns of a source that reads another: those given, or else all of its parent's. */
static List *
child_columns(const Target *target, const char *from_source, List *given,
              const ReadOptions *options)
{
	const Source *parent = source_get(from_source);

	if (strcmp(parent->target->name, target->name) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("a source of target \"%s\" cannot read another of the same target",
		               target->name),
		        errhint("Add its rows with a rule of the type insert."));
	if (given != NIL)
		return given;
	if (options->records != NIL || parent->stage == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("a source that reads \"%s\" needs columns", from_source),
		        errdetail(options->records ? "The keys of its records are not known beforehand."
		                                   : "That source has none until its first file."));
	return list_delete_last(desc_names(source_stage_columns(parent)));
}

/* winnow.add_source */
SQL_FUNCTION(winnow_add_source)
{
	Target *target = target_get_for_edit(call_required_text(fcinfo, ARG_TARGET));
	char *name = call_required_text(fcinfo, ARG_NAME);
	List *columns = call_list(fcinfo, ARG_COLUMNS);
	Source *before = target_find_source(target, name);
	Settings settings = settings_current();
	const ReadOptions *options =
		read_options(PG_ARGISNULL(ARG_OPTIONS) ? NULL : PG_GETARG_JSONB_P(ARG_OPTIONS));
	char *stage;
	char *origin;
	Source *source;

	name_validate("source", name);
	if (!PG_ARGISNULL(ARG_ERROR_PROFILE))
		error_profile_require(target, call_text(fcinfo, ARG_ERROR_PROFILE));
	stage = stage_name(target, name);
	origin = valid_origin(target, stage, call_oid(fcinfo, ARG_ORIGIN));
	require_own_stage(target, name, stage);
	if (origin != NULL || !PG_ARGISNULL(ARG_FROM_SOURCE))
		require_no_batches(target, name);
	if (origin == NULL && !PG_ARGISNULL(ARG_FROM_SOURCE))
		columns = child_columns(target, call_text(fcinfo, ARG_FROM_SOURCE), columns, options);
	/* Running a set-up script again must not take away the columns that a first batch brought. */
	if (origin == NULL && columns == NIL && before != NULL && before->origin == NULL)
		columns = before->columns;

	define("winnow._source", psprintf("source \"%s.%s\"", target->name, name), 2,
	       FIELDS({"target", arg_text(target->name)}, {"name", arg_text(name)},
	              {"origin", arg_text(origin)},
	              {"columns", arg_list(origin ? columns : stage_column_names(columns))},
	              {"options", arg_passed(fcinfo, ARG_OPTIONS, JSONBOID)},
	              {"priority", arg_passed(fcinfo, ARG_PRIORITY, INT4OID)},
	              {"status",
	               arg_text(
					   status_names[call_choice(fcinfo, ARG_STATUS, status_names, STATUS_ACTIVE)])},
	              {"on_cancel", arg_text(valid_on_cancel(fcinfo))},
	              {"max_cancels", arg_passed(fcinfo, ARG_MAX_CANCELS, INT4OID)},
	              {"error_profile", arg_passed(fcinfo, ARG_ERROR_PROFILE, TEXTOID)},
	              {"description", arg_passed(fcinfo, ARG_DESCRIPTION, TEXTOID)},
	              {"key", arg_list(call_list(fcinfo, ARG_KEY))},
	              {"from_source", arg_passed(fcinfo, ARG_FROM_SOURCE, TEXTOID)},
	              {"latest_by", arg_passed(fcinfo, ARG_LATEST_BY, TEXTOID)},
	              {"delete_when", arg_passed(fcinfo, ARG_DELETE_WHEN, TEXTOID)},
	              {"watermark", arg_passed(fcinfo, ARG_WATERMARK, TEXTOID)},
	              {"overlap", arg_passed(fcinfo, ARG_OVERLAP, TEXTOID)},
	              {"stage", arg_text(origin || columns ? stage : NULL)},
	              {"search_path", arg_text(settings.search_path)},
	              {"date_style", arg_text(settings.date_style)},
	              {"time_zone", arg_text(settings.time_zone)}));

	source = target_source(target, name);
	if (source->stage != NULL)
	{
		build_as_owner(source);
		stage_tell_aliases(source, columns);
		read_options_nulls(options, list_delete_last(desc_names(source_stage_columns(source))));
	}
	else if (before != NULL && before->stage != NULL)
		become_placeholder(before);
	source_require_options(source);
	sources_require_mode(target);
	PG_RETURN_VOID();
}

/* Gives a placeholder its columns. */
void
source_set_columns(Source *source, const List *columns)
{
	source->columns = stage_column_names(columns);
	source->stage = stage_name(source->target, source->name);
	require_own_stage(source->target, source->name, source->stage);
	store_run("UPDATE winnow._source SET columns = $3, stage = $4 WHERE target = $1 AND name = $2",
	          ARGS(arg_text(source->target->name), arg_text(source->name),
	               arg_list(source->columns), arg_text(source->stage)));
	build_as_owner(source);
	stage_tell_aliases(source, columns);
}

/* winnow.alter_source */
SQL_FUNCTION(winnow_alter_source)
{
	Target *target = target_get_for_edit(call_required_text(fcinfo, ARG_TARGET));
	char *name = call_required_text(fcinfo, ARG_NAME);

	return redefine(fcinfo,
	                store_run("SELECT * FROM winnow._source WHERE target = $1 AND name = $2",
	                          ARGS(arg_text(target->name), arg_text(name))),
	                psprintf("source \"%s.%s\"", target->name, name), winnow_add_source);
}

/* Removes a source, its rules and what we generated for them. Its history stays. */
void
source_drop(const Source *source)
{
	ListCell *cell;

	foreach (cell, rules_get(source->target, source))
		rule_drop(lfirst(cell));
	if (source->stage != NULL)
		drop_as_owner(source);
	batches_abandon(source->target->name, source->name);
	store_run("DELETE FROM winnow._source WHERE target = $1 AND name = $2",
	          ARGS(arg_text(source->target->name), arg_text(source->name)));
}

/* winnow.drop_source */
SQL_FUNCTION(winnow_drop_source)
{
	Target *target = target_get_for_edit(call_required_text(fcinfo, ARG_TARGET));
	char *name = call_required_text(fcinfo, ARG_NAME);
	Source *source = target_find_source(target, name);

	if (source != NULL)
	{
		source_require_unread(source, false);
		source_drop(source);
	}
	else
		report_missing(psprintf("source \"%s.%s\"", target->name, name),
		               call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
