/* Finding rules, validations and audits by their names. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "common/string.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "catalog/audit.h"
#include "catalog/naming.h"
#include "catalog/validation.h"
#include "pg/args.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/routine.h"
#include "pg/subtransaction.h"

/* A relation or routine whose name looks like one of ours. */
typedef struct Candidate
{
	const char *name;
	const char *qualified;
	const char *shown; /* qualified only if the search path would miss it */
	const char *form;  /* view, table, procedure or function */
	bool registered;
	Rule *rule;             /* what the name says, if it is a rule's */
	Validation *validation; /* or a validation's */
	Audit *audit;           /* or an audit's */
	const char *reason;     /* why it cannot be registered by its name */
} Candidate;

/* Every target of the user's, and each of its sources, as the frame of a rule. */
static List *
user_frames(void)
{
	SqlResult *rows = store_run("SELECT name FROM winnow._scope "
	                            "WHERE kind = 'target' AND pg_has_role($1::oid, owner, 'USAGE')",
	                            ARGS(arg_role(GetUserId())));
	List *frames = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		Target *target = target_get(sql_text(rows, i, "name"));
		ListCell *cell;

		foreach (cell, lcons(NULL, target_sources(target)))
		{
			Rule *frame = palloc0(sizeof(Rule));

			*frame = (Rule){.target = target, .source = lfirst(cell)};
			frames = lappend(frames, frame);
		}
	}
	return frames;
}

/* Does a name start with a prefix? */
static bool
starts_with(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* Reads a name as a rule of one target or source; returns why it is not one. */
static const char *
read_as_rule(Candidate *candidate, const Rule *frame)
{
	Rule *rule = palloc(sizeof(Rule));
	bool is_view = strcmp(candidate->form, "view") == 0;
	const char *why;

	*rule = *frame;
	why = naming_parse_rule(candidate->name, is_view, rule);
	if (why != NULL)
		return why;
	*(is_view ? &rule->view : &rule->procedure) = candidate->qualified;
	rule->recon = rule_default_recon(rule->type);
	candidate->rule = rule;
	return NULL;
}

/* Reads a name as tv_<target>_<priority>_<name>_val; returns why it is not one. */
static const char *
read_as_validation(Candidate *candidate, const Rule *frame, const char *rest)
{
	NameParts parts;
	const char *why = naming_split(rest, &parts);

	if (why != NULL)
		return why;
	if (strcmp(parts.suffix, "val") != 0 && !naming_is_validation(candidate->name))
		return "it does not end in _val";
	candidate->validation = palloc0(sizeof(Validation));
	*candidate->validation = (Validation){.scope = frame->target->scope,
	                                      .object = candidate->qualified,
	                                      .priority = parts.priority,
	                                      .timing = TIMING_POST};
	return NULL;
}

/* Reads a name as sv_<target>_<source>_<name>_sel or tv_<target>_<name>_sel. */
static const char *
read_as_audit(Candidate *candidate, const Rule *frame)
{
	char *name = audit_name_in(candidate->name, frame->target, frame->source);

	if (name == NULL)
		return "it does not end in a name and _sel";
	candidate->audit = palloc(sizeof(Audit));
	*candidate->audit =
		(Audit){frame->target, frame->source, name, candidate->qualified, .sample = "sqrt"};
	return NULL;
}

/* Reads a name that starts with a frame's prefix; returns why it is nothing of that frame's. */
static const char *
read_name(Candidate *candidate, const Rule *frame, const char *prefix)
{
	if (candidate->name[1] == 'r')
		return read_as_rule(candidate, frame);
	if (frame->source != NULL || pg_str_endswith(candidate->name, "_sel"))
		return read_as_audit(candidate, frame);
	return read_as_validation(candidate, frame, candidate->name + strlen(prefix));
}

/* Why an object is no rule, validation or audit, whatever its target; or NULL. */
static const char *
why_wrong_form(const Candidate *candidate)
{
	bool is_rule = starts_with(candidate->name, "sr_") || starts_with(candidate->name, "tr_");

	if (strcmp(candidate->form, "table") == 0)
		return "it is a table or a materialized view, not a view";
	if (!is_rule && !starts_with(candidate->name, "tv_") && !starts_with(candidate->name, "sv_"))
		return naming_is_validation(candidate->name)
		           ? "its name gives no target and priority; register it with winnow.add_validation"
		           : "its name is not in lower case";
	if (strcmp(candidate->form, "view") != 0 &&
	    (!is_rule || strcmp(candidate->form, "procedure") != 0))
		return is_rule ? "a rule needs a view, or a procedure without arguments"
		               : "only views are found by name; register it with winnow.add_validation";
	return NULL;
}

/* Works out what a name says. It must fit one target or source, and no more. */
static void
classify(Candidate *candidate, const List *frames)
{
	int fits = 0;
	ListCell *cell;

	candidate->reason = why_wrong_form(candidate);
	if (candidate->reason != NULL)
		return;
	candidate->reason = psprintf("no %s of yours fits its name",
	                             candidate->name[0] == 's' ? "target and source" : "target");
	foreach (cell, frames)
	{
		const Rule *frame = lfirst(cell);
		const char *prefix = candidate->name[1] == 'v'
		                         ? audit_prefix(frame->target, frame->source)
		                         : naming_rule_prefix(frame->target, frame->source);
		const char *why;

		if (!starts_with(candidate->name, prefix))
			continue;
		why = read_name(candidate, frame, prefix);
		fits += why == NULL;
		candidate->reason = why;
	}
	if (fits > 0)
		candidate->reason = fits > 1 ? "its name fits more than one target or source" : NULL;
}

/*
 * The objects in some schemas whose names look like ours, but for those that need no registering.
 */
static List *
find_candidates(const List *schemas)
{
	SqlResult *rows = store_run(
		"SELECT o.*, q.*, EXISTS (SELECT FROM winnow._rule WHERE qualified IN (view, procedure)) OR "
		"       EXISTS (SELECT FROM winnow._audit WHERE view = qualified) OR "
		"       EXISTS (SELECT FROM winnow._validation WHERE object = qualified) AS registered "
		"FROM (SELECT oid, relname AS name, relnamespace AS schema, true AS is_relation, "
		"             CASE relkind WHEN 'v' THEN 'view' ELSE 'table' END AS form "
		"      FROM pg_class WHERE relkind = 'v' OR relkind IN ('r', 'm') AND relname ~ '_sel$' "
		"      UNION ALL SELECT oid, proname, pronamespace, false, "
		"             CASE WHEN prokind = 'p' AND pronargs = 0 THEN 'procedure' ELSE 'function' END "
		"      FROM pg_proc p WHERE NOT EXISTS (SELECT FROM pg_class "
		"          WHERE relname = (proname || '_sel')::name AND relnamespace = pronamespace) "
		"      AND NOT EXISTS (SELECT FROM pg_depend "
		"          WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')) AS o "
		"JOIN pg_namespace n ON n.oid = schema, "
		"LATERAL (SELECT format('%I.%I', nspname, name) AS qualified) AS q "
		"WHERE (nspname = ANY ($1) OR $3 AND nspname IN (SELECT schema_name FROM winnow._target "
		"           JOIN winnow._scope USING (name) WHERE pg_has_role($4::oid, owner, 'USAGE'))) "
		"AND nspname NOT IN ('pg_catalog', 'winnow') AND name !~ '^sr_.*_push_sel$' "
		"AND (name ~* '^(sr|tr|sv|tv)_' OR name ~ $2) ORDER BY name, nspname",
		ARGS(arg_list(schemas ? schemas : schemas_in_path()), arg_text(validation_filter),
	         arg_bool(schemas == NIL), arg_role(GetUserId())));
	List *frames = user_frames();
	List *candidates = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		Candidate *candidate = palloc0(sizeof(Candidate));
		Oid oid = (Oid) sql_int(rows, i, "oid");
		bool visible =
			sql_bool(rows, i, "is_relation") ? RelationIsVisible(oid) : FunctionIsVisible(oid);

		candidate->name = sql_text(rows, i, "name");
		candidate->qualified = sql_text(rows, i, "qualified");
		candidate->shown = visible ? quote_identifier(candidate->name) : candidate->qualified;
		candidate->form = sql_text(rows, i, "form");
		candidate->registered = sql_bool(rows, i, "registered");
		classify(candidate, frames);
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

/* Registers a rule that was found. One whose view was renamed keeps the rest of its definition. */
static void
register_rule(Rule *found)
{
	Rule *rule = rule_find(found->target, found->source, found->name);

	if (rule != NULL && (rule->view ? OidIsValid(relation_find(rule->view, NoLock))
	                                : OidIsValid(routine_find(rule->procedure))))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg("%s is already registered with %s", rule_label(rule),
		               rule->view ? rule->view : rule->procedure));
	if (rule == NULL || rule->type != found->type)
		rule = found;
	rule->priority = found->priority;
	rule->view = found->view;
	rule->procedure = found->procedure;
	rule->assign = rule->filter = NULL;
	if (rule->type == RULE_MOVE && rule->move_to == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("a move needs its move_to; register it with winnow.add_rule"));
	rule_register(rule);
}

/* Registers an audit that was found, unless that would replace another. */
static void
register_audit(Audit *found)
{
	ListCell *cell;

	foreach (cell, audits_get(found->target, found->source))
		if (strcmp(((Audit *) lfirst(cell))->name, found->name) == 0)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			        errmsg("another audit is already registered as \"%s\"", found->name));
	audit_register(found);
}

/* Registers what a name says. */
static bool
register_candidate(void *arg)
{
	Candidate *candidate = arg;

	if (candidate->rule != NULL)
	{
		scope_lock_for_edit(candidate->rule->target->scope);
		register_rule(candidate->rule);
	}
	else if (candidate->audit != NULL)
	{
		scope_lock_for_edit(candidate->audit->target->scope);
		register_audit(candidate->audit);
	}
	else
	{
		scope_lock_for_edit(candidate->validation->scope);
		validation_register(candidate->validation);
	}
	return true;
}

/* Registers a candidate if it can be; returns the action. */
static const char *
discover_one(Candidate *candidate)
{
	ErrorData *error;

	if (candidate->registered)
	{
		candidate->reason = NULL;
		return "unchanged";
	}
	if (candidate->reason != NULL)
		return "ignored";
	error = subtransaction_try(register_candidate, candidate);
	if (error == NULL)
		return "registered";
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	candidate->reason = error->message;
	return "ignored";
}

/* winnow.discover */
SQL_FUNCTION(winnow_discover)
{
	char *schema = call_text(fcinfo, 0);
	ListCell *cell;

	if (schema != NULL)
		get_namespace_oid(schema, false);
	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, find_candidates(schema ? list_make1(schema) : NIL))
	{
		Candidate *candidate = lfirst(cell);
		const char *action = discover_one(candidate);

		call_return_row(fcinfo, ARGS(arg_text(candidate->shown), arg_text(action),
		                             arg_text(candidate->reason)));
	}
	PG_RETURN_VOID();
}

/* The rows of winnow.candidates. */
SQL_FUNCTION(winnow_candidates)
{
	const SqlArg none = arg_text(NULL);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, find_candidates(NIL))
	{
		const Candidate *candidate = lfirst(cell);
		const Rule *rule = candidate->rule;
		const Validation *validation = candidate->validation;
		const Audit *audit = candidate->audit;
		SqlArg object = arg_text(candidate->shown);
		SqlArg registered = arg_bool(candidate->registered);

		if (rule != NULL)
			call_return_row(fcinfo, ARGS(object, arg_text("rule"), arg_text(rule_scope(rule)),
			                             arg_int(rule->priority), arg_text(rule->name),
			                             arg_text(rule_type_names[rule->type]), registered));
		else if (audit != NULL)
			call_return_row(
				fcinfo, ARGS(object, arg_text("audit"),
			                 arg_text(audit->source ? audit->source->scope : audit->target->name),
			                 none, arg_text(audit->name), arg_text("view"), registered));
		else if (naming_is_validation(candidate->name) && strcmp(candidate->form, "table") != 0)
			call_return_row(
				fcinfo,
				ARGS(object, arg_text("validation"),
			         validation ? arg_text(validation->scope->name) : none,
			         validation ? arg_int(validation->priority) : none, arg_text(candidate->name),
			         arg_text(strcmp(candidate->form, "view") == 0 ? "view" : "procedure"),
			         registered));
	}
	PG_RETURN_VOID();
}
