/* Registering rules. */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/generated.h"
#include "catalog/naming.h"
#include "catalog/stage.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/routine.h"
#include "pg/text.h"

#define MAX_PRIORITY 999999999
#define MAX_RULES 1000

/* The arguments of winnow.add_rule. */
enum
{
	ARG_SCOPE,
	ARG_PRIORITY,
	ARG_NAME,
	ARG_TYPE,
	ARG_ASSIGN,
	ARG_FILTER,
	ARG_MOVE_TO,
	ARG_VIEW,
	ARG_PROCEDURE,
	ARG_RECON,
	ARG_STATUS,
	ARG_TIME_LIMIT,
	ARG_DESCRIPTION,
	ARG_COMMENT,
	ARG_ON_ERROR
};

/* Refuses a rule's definition. */
static void
refuse(const Rule *rule, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("%s %s", rule_label(rule), problem));
}

/* Refuses arguments that do not go with each other, or with the rule's source. */
static void
require_coherent(const Rule *rule)
{
	bool writes = rule->type == RULE_UPDATE || rule->type == RULE_INSERT;

	name_validate("rule", rule->name);
	if (rule->source != NULL &&
	    (rule->source->stage == NULL || rule->source->status == STATUS_INACTIVE))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("source \"%s\" is %s, and takes no rules", rule->source->scope,
		               rule->source->stage ? "inactive" : "a placeholder"));
	if (strcmp(rule->name, "push") == 0)
		refuse(rule, "has the name of the final rule; set its fields with winnow.map");
	if (rule->priority < 0 || rule->priority > MAX_PRIORITY)
		refuse(rule, "needs a priority from 0 to " CppAsString2(MAX_PRIORITY));
	if (rule->on_error == ON_ERROR_REJECT && (rule->source == NULL || rule->type == RULE_MANUAL))
		refuse(rule, "cannot reject a row on an error; only a source's rule with a view can");
	if (rule->assign != NULL && !writes)
		refuse(rule, "has an assign, which only update and insert rules take");
	if (rule->autogen && rule->assign == NULL && writes)
		refuse(rule, "has a filter but no assign");
	if (rule->autogen && rule->view != NULL)
		refuse(rule, "takes either a view, or an assign and a filter");
	if ((rule->type == RULE_MOVE) != (rule->move_to != NULL))
		refuse(rule,
		       rule->move_to ? "has a move_to, but its type is not 'move'" : "needs a move_to");
}

/* Is a table the one with this name, if there is any, or a child of it? */
static bool
is_part_of(Oid relid, const char *name)
{
	Oid whole = name ? relation_peek(name) : InvalidOid;

	return OidIsValid(whole) && list_member_oid(find_all_inheritors(whole, NoLock, NULL), relid);
}

/*
 * The columns that move_to takes. Refuses a table that the run itself reads or writes, or that
 * would keep nothing.
 */
static List *
columns_moved(const Rule *rule, TupleDesc rows)
{
	Oid relid = relation_require(rule->move_to, AccessShareLock, "the table to move rows to");
	List *moved = NIL;
	ListCell *cell;

	if (!relation_is_table(relid))
		refuse(rule, psprintf("cannot move rows to %s, which is not a table", rule->move_to));
	if (is_part_of(relid, rule_table(rule)) || is_part_of(relid, rule->target->relation) ||
	    (rule->source != NULL && is_part_of(relid, rule->source->origin)))
		refuse(rule, "cannot move rows to its own origin, stage table or target");
	foreach (cell, rule_move_columns(relid, rows))
		if (lfirst_int(cell) >= 0)
			moved = lappend(moved, pstrdup(desc_name(rows, lfirst_int(cell))));
	if (moved == NIL)
		refuse(rule, psprintf("would lose its rows: %s has no column named like one of %s",
		                      rule->move_to, rule_table(rule)));
	return moved;
}

/* Refuses a view or a procedure whose name does not say what the rule is. */
static void
require_conforming(const Rule *rule, const char *object, bool is_view)
{
	Rule named = *rule;
	const char *why = naming_parse_rule(object, is_view, &named);

	if (why == NULL && (named.priority != rule->priority || named.type != rule->type ||
	                    strcmp(named.name, rule->name) != 0))
		why = "it gives another priority, name or type than the rule has";
	if (why != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
		        errmsg("the name \"%s\" does not follow the naming convention: %s", object, why),
		        errhint("Name it %s%s.", naming_procedure(rule), is_view ? "_sel" : ""));
}

/*
 * Settles the names of the view and the procedure, which lives beside its view unless it is given.
 */
static void
name_objects(Rule *rule)
{
	char *conventional = generated_name(rule->target, psprintf("%s_sel", naming_procedure(rule)));
	Oid view = relation_find(rule->view ? rule->view : conventional, AccessShareLock);

	if (rule->view == NULL && !rule->autogen && !OidIsValid(view) && rule->type != RULE_MANUAL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s needs %s, or a view", rule_label(rule),
		               rule->type == RULE_UPDATE || rule->type == RULE_INSERT ? "an assign"
		                                                                      : "a filter"),
		        errhint("A view for it is named %s.", conventional));
	if (rule->view == NULL && (rule->autogen || OidIsValid(view)))
		rule->view = conventional;
	if (rule->procedure != NULL)
		return;
	if (OidIsValid(view))
	{
		char *name = get_rel_name(view);

		rule->procedure =
			quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(view)),
		                               pnstrdup(name, strlen(name) - strlen("_sel")));
	}
	else
		rule->procedure = generated_name(rule->target, naming_procedure(rule));
}

/* Gives a rule's view and procedure the names that a new priority or type calls for. */
static void
rename_objects(const Rule *before, const Rule *rule, bool view_too)
{
	Oid procedure = routine_find(before->procedure);
	char *name = naming_procedure(rule);

	if (before->priority == rule->priority && before->type == rule->type)
		return;
	generated_name(rule->target, psprintf("%s_sel", name));
	if (view_too && before->view != NULL)
		sql_run(psprintf("ALTER VIEW IF EXISTS %s RENAME TO %s_sel", before->view, name), NULL);
	if (OidIsValid(procedure))
		sql_run(psprintf("ALTER PROCEDURE %s() RENAME TO %s", before->procedure, name), NULL);
}

/* Drops a rule's procedure, if it is the generated one. */
static void
drop_generated_procedure(const Rule *rule)
{
	Oid procedure = routine_find(rule->procedure);

	if (OidIsValid(procedure) && autogen_wrote(rule, procedure))
		generated_drop("PROCEDURE", psprintf("%s()", rule->procedure));
}

/* Carries over, or clears away, what an earlier definition of the rule left. */
static void
retire(const Rule *before, const Rule *rule)
{
	if (before->autogen && rule->autogen && before->type == rule->type &&
	    !OidIsValid(routine_find(rule->procedure)))
	{
		/* Renaming keeps an edited procedure, and the views that read the rule's. */
		rename_objects(before, rule, true);
		return;
	}
	if (strcmp(before->procedure, rule->procedure) != 0)
		drop_generated_procedure(before);
	if (before->autogen && (rule->view == NULL || strcmp(before->view, rule->view) != 0))
		generated_drop("VIEW", before->view);
}

/* Refuses to write over a view that someone else wrote. */
static void
require_view_is_ours(const Rule *before, const Rule *rule)
{
	SqlResult *other = store_run(
		"SELECT FROM winnow._rule WHERE view = $1 AND (target, source, name) <> ($2, $3, $4)",
		ARGS(arg_text(rule->view), arg_text(rule->target->name), arg_rule_source(rule->source),
	         arg_text(rule->name)));
	bool ours = before != NULL && before->autogen && strcmp(before->view, rule->view) == 0;

	if (other->nrows > 0)
		refuse(rule, psprintf("cannot use %s, which is another rule's view", rule->view));
	if (rule->autogen && !ours && OidIsValid(relation_find(rule->view, NoLock)) &&
	    !autogen_marked(relation_find(rule->view, NoLock)))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("%s already exists, and was not generated for %s", rule->view, rule_label(rule)),
			errhint("Drop the view, or leave out assign and filter to use it."));
}

/* Generates what the rule lacks, and checks what it has. */
static void
build_objects(const Rule *before, Rule *rule)
{
	rule->moved = NIL;
	if (rule->source != NULL)
		stage_take_new_columns(rule->source);
	if (before != NULL)
		retire(before, rule);
	if (rule->autogen)
		autogen_view(rule);
	if (rule->source != NULL && rule->view != NULL)
		stage_require_aliases(rule->source, rule->view);
	if (rule->type != RULE_MANUAL && !OidIsValid(routine_find(rule->procedure)))
		autogen_procedure(rule);
	if (rule_has_generated_procedure(rule))
	{
		const RuleShape *shape = rule_shape(rule);

		if (rule->type == RULE_MOVE)
			rule->moved = columns_moved(rule, shape->table_columns);
	}
	else if (rule->view != NULL)
		rule_view(rule);
}

/* Refuses one more rule where there are as many as a run can hold locks and plans for. */
static void
require_room(const Rule *rule)
{
	SqlResult *rules =
		store_run("SELECT count(*) FROM winnow._rule WHERE target = $1 AND source = $2",
	              ARGS(arg_text(rule->target->name), arg_rule_source(rule->source)));

	if (sql_int(rules, 0, "count") >= MAX_RULES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("\"%s\" can have at most %d rules", rule_scope(rule), MAX_RULES),
			errhint("One rule can set many columns, and a value map can stand for many rules."));
}

/* Registers a rule. Its view and procedure, where it has them already, must have been checked. */
Definition
rule_register(Rule *rule)
{
	Rule *before = rule_find(rule->target, rule->source, rule->name);
	Settings settings = settings_current();
	SavedUserContext saved_user;

	rule->autogen = rule->assign != NULL || rule->filter != NULL;
	rule->search_path = settings.search_path;
	rule->date_style = settings.date_style;
	rule->time_zone = settings.time_zone;
	if (before == NULL)
		require_room(rule);
	require_coherent(rule);
	name_objects(rule);
	if (rule->view != NULL)
		require_view_is_ours(before, rule);
	saved_user = generated_enter(rule->target);
	build_objects(before, rule);
	user_context_leave(saved_user);

	return define(
		"winnow._rule", rule_label(rule), 3,
		FIELDS({"target", arg_text(rule->target->name)}, {"source", arg_rule_source(rule->source)},
	           {"name", arg_text(rule->name)}, {"priority", arg_int(rule->priority)},
	           {"type", arg_text(rule_type_names[rule->type])}, {"assign", arg_text(rule->assign)},
	           {"filter", arg_text(rule->filter)}, {"move_to", arg_text(rule->move_to)},
	           {"moved", arg_list(rule->moved)}, {"view", arg_text(rule->view)},
	           {"autogen", arg_bool(rule->autogen)}, {"procedure", arg_text(rule->procedure)},
	           {"recon", arg_text(recon_names[rule->recon])},
	           {"status", arg_text(status_names[rule->status])},
	           {"time_limit", rule->time_limit > 0 ? arg_seconds(rule->time_limit)
	                                               : (SqlArg){INTERVALOID, 0, true}},
	           {"description", arg_text(rule->description)}, {"comment", arg_text(rule->comment)},
	           {"on_error", arg_text(on_error_names[rule->on_error])},
	           {"search_path", arg_text(rule->search_path)},
	           {"date_style", arg_text(rule->date_style)},
	           {"time_zone", arg_text(rule->time_zone)}));
}

/* The type that a rule was given, else the one in its object's name, else update. */
static RuleType
given_type(FunctionCallInfo fcinfo, const Rule *rule, Oid view, Oid procedure)
{
	Rule named = *rule;

	named.type = RULE_UPDATE;
	if (OidIsValid(view))
		naming_parse_rule(get_rel_name(view), true, &named);
	else if (OidIsValid(procedure))
		naming_parse_rule(get_func_name(procedure), false, &named);
	return call_choice(fcinfo, ARG_TYPE, rule_type_names, named.type);
}

/* Takes the view and the procedure that a rule was given, and with them its type. */
static void
take_objects(FunctionCallInfo fcinfo, Rule *rule)
{
	Oid view = call_oid(fcinfo, ARG_VIEW);
	char *name = call_text(fcinfo, ARG_PROCEDURE);
	Oid procedure = name ? routine_find(name) : InvalidOid;

	if (name != NULL && !OidIsValid(procedure))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
		        errmsg("there is no procedure %s without arguments", name));
	rule->view = OidIsValid(view) ? relation_qualified(view) : NULL;
	rule->procedure = OidIsValid(procedure) ? routine_qualified(procedure) : NULL;
	rule->type = given_type(fcinfo, rule, view, procedure);
	if (OidIsValid(view))
		require_conforming(rule, get_rel_name(view), true);
	if (OidIsValid(procedure))
		require_conforming(rule, get_func_name(procedure), false);
}

/* The rule that a function's first arguments name, as yet without a definition. */
static Rule *
named_rule(FunctionCallInfo fcinfo, int name_argument)
{
	Rule *rule = palloc0(sizeof(Rule));
	Source *source;

	rule->target = target_of_scope(call_required_text(fcinfo, ARG_SCOPE), true, &source);
	rule->source = source;
	rule->name = call_required_text(fcinfo, name_argument);
	return rule;
}

/* winnow.add_rule */
SQL_FUNCTION(winnow_add_rule)
{
	Rule *rule = named_rule(fcinfo, ARG_NAME);
	Oid move_to = call_oid(fcinfo, ARG_MOVE_TO);

	call_require(fcinfo, ARG_PRIORITY);
	rule->priority = PG_GETARG_INT32(ARG_PRIORITY);
	take_objects(fcinfo, rule);
	rule->assign = call_text(fcinfo, ARG_ASSIGN);
	rule->filter = call_text(fcinfo, ARG_FILTER);
	rule->move_to = OidIsValid(move_to) ? relation_qualified(move_to) : NULL;
	rule->recon = call_choice(fcinfo, ARG_RECON, recon_names, rule_default_recon(rule->type));
	rule->status = call_choice(fcinfo, ARG_STATUS, status_names, STATUS_ACTIVE);
	rule->on_error = call_choice(fcinfo, ARG_ON_ERROR, on_error_names, ON_ERROR_FAIL);
	rule->time_limit = call_seconds(fcinfo, ARG_TIME_LIMIT);
	rule->description = call_text(fcinfo, ARG_DESCRIPTION);
	rule->comment = call_text(fcinfo, ARG_COMMENT);
	rule_register(rule);
	PG_RETURN_VOID();
}

/* Renames a hand-written view and its procedure for a new priority. */
static void
reprioritize(const Rule *before, int priority)
{
	Rule rule = *before;
	Oid view = before->view ? rule_view(before) : InvalidOid;
	Oid procedure = routine_find(before->procedure);

	rule.priority = priority;
	require_coherent(&rule);
	rename_objects(before, &rule, true);
	store_run(
		"UPDATE winnow._rule SET priority = $4, view = $5, procedure = $6 "
		"WHERE target = $1 AND source = $2 AND name = $3",
		ARGS(arg_text(rule.target->name), arg_rule_source(rule.source), arg_text(rule.name),
	         arg_int(priority), arg_text(OidIsValid(view) ? relation_qualified(view) : NULL),
	         arg_text(OidIsValid(procedure) ? routine_qualified(procedure) : rule.procedure)));
}

/* Calls add_rule with the arguments of alter_rule, which has the name before the priority. */
static Datum
add_rule_by_name(FunctionCallInfo fcinfo)
{
	call_swap(fcinfo, ARG_PRIORITY, ARG_NAME);
	return winnow_add_rule(fcinfo);
}

/* winnow.alter_rule */
SQL_FUNCTION(winnow_alter_rule)
{
	const Rule *named = named_rule(fcinfo, ARG_PRIORITY);
	Rule *before = rule_get(named->target, named->source, named->name);
	const Rule *after;

	if (!before->autogen && !PG_ARGISNULL(ARG_NAME) && PG_ARGISNULL(ARG_VIEW))
		reprioritize(before, PG_GETARG_INT32(ARG_NAME));
	redefine(
		fcinfo,
		store_run(
			"SELECT priority, type, assign, filter, move_to, status, time_limit, description, "
			"comment, on_error, search_path, date_style, time_zone, CASE WHEN NOT autogen THEN view END AS view, "
			"CASE WHEN NOT autogen AND to_regprocedure(procedure || '()') IS NOT NULL "
			"     THEN procedure END AS procedure, "
			"CASE WHEN type = coalesce($4, type) THEN recon END AS recon "
			"FROM winnow._rule WHERE target = $1 AND source = $2 AND name = $3",
			ARGS(arg_text(before->target->name), arg_rule_source(before->source),
	             arg_text(before->name), arg_passed(fcinfo, ARG_TYPE, TEXTOID))),
		rule_label(before), add_rule_by_name);
	/* Its view would live on as a hand-written one, and go on doing what was reset. */
	after = rule_get(named->target, named->source, named->name);
	if (before->autogen && !after->autogen && after->type != RULE_MANUAL && PG_ARGISNULL(ARG_VIEW))
		refuse(after, "needs an assign, a filter or a view");
	PG_RETURN_VOID();
}

/* Removes a rule and what we generated for it. What the user wrote stays. */
void
rule_drop(const Rule *rule)
{
	SavedUserContext saved_user = generated_enter(rule->target);

	drop_generated_procedure(rule);
	if (rule->autogen)
		generated_drop("VIEW", rule->view);
	user_context_leave(saved_user);
	store_run(
		"DELETE FROM winnow._rule WHERE target = $1 AND source = $2 AND name = $3",
		ARGS(arg_text(rule->target->name), arg_rule_source(rule->source), arg_text(rule->name)));
}

/* winnow.drop_rule */
SQL_FUNCTION(winnow_drop_rule)
{
	const Rule *named = named_rule(fcinfo, 1);
	Rule *rule = rule_find(named->target, named->source, named->name);

	if (rule != NULL)
		rule_drop(rule);
	else
		report_missing(rule_label(named), call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
