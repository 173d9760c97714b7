/* What a caller may ask of a run. */
#include "postgres.h"

#include "pg/args.h"
#include "pg/row_counts.h"
#include "pg/subtransaction.h"
#include "pg/table.h"
#include "pg/text.h"
#include "run/request.h"
#include "run/unit.h"

/* The arguments of winnow.run. */
enum
{
	ARG_SCOPE,
	ARG_DRY_RUN,
	ARG_RULE,
	ARG_SKIP_RULES,
	ARG_CONTINUE_ON_ERROR,
	ARG_SKIP_IF_NO_RULES
};

typedef struct RuleSearch
{
	const Source *source;
	const List *skip;
	bool found;
} RuleSearch;

/* Reads the options, and refuses a caller who may not ask for such a run. */
RunOptions
request_options(FunctionCallInfo fcinfo)
{
	const Scope *scope = scope_get(call_required_text(fcinfo, ARG_SCOPE));

	scope_require(scope, DUTY_OPERATOR, "run");
	if (!PG_ARGISNULL(ARG_RULE) || call_list(fcinfo, ARG_SKIP_RULES) != NIL)
		scope_require(scope, DUTY_OWNER, "choose the rules of");
	return (RunOptions){.dry_run = call_bool(fcinfo, ARG_DRY_RUN, false),
	                    .rule = call_text(fcinfo, ARG_RULE),
	                    .skip_rules = call_list(fcinfo, ARG_SKIP_RULES),
	                    .continue_on_error = call_bool(fcinfo, ARG_CONTINUE_ON_ERROR, true),
	                    .skip_if_no_rules = call_bool(fcinfo, ARG_SKIP_IF_NO_RULES, true)};
}

/* The sources of a target that a scope covers. */
List *
request_sources(const Scope *scope, const Target *target)
{
	return scope->part ? list_make1(target_source(target, scope->part)) : target_sources(target);
}

/* The rules that a scope covers: its targets' own, and their sources'. */
static List *
rules_in_scope(const Scope *scope)
{
	List *rules = NIL;
	ListCell *target;
	ListCell *source;

	foreach (target, scope_targets(scope))
		foreach (source, lappend(request_sources(scope, lfirst(target)), NULL))
			rules = list_concat(rules, rules_get(lfirst(target), lfirst(source)));
	return rules;
}

/* The one rule of this name in a scope. The scope's own wins over those of its parts. */
Rule *
request_rule(const Scope *scope, const char *name)
{
	Rule *found = NULL;
	int count = 0;
	ListCell *cell;

	foreach (cell, rules_in_scope(scope))
	{
		Rule *rule = lfirst(cell);

		if (strcmp(rule->name, name) != 0)
			continue;
		if (strcmp(rule_scope(rule), scope->text) == 0)
			return rule;
		found = rule;
		count++;
	}
	if (count == 0)
		report_missing(psprintf("rule \"%s\" of \"%s\"", name, scope->text), false);
	if (count > 1)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
		        errmsg("\"%s\" has several rules named \"%s\"", scope->text, name),
		        errhint("Give the scope of the one that you mean, like '%s'.", rule_scope(found)));
	return found;
}

/* Refuses a name to skip that is neither a rule's nor a check's. */
static void
verify_skipped(const Scope *scope, const List *skip)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, rules_in_scope(scope))
		names = lappend(names, unconstify(char *, ((Rule *) lfirst(cell))->name));
	foreach (cell, scope_targets(scope))
		names = list_concat(names, checks_names(lfirst(cell)));
	foreach (cell, skip)
		if (strings_find(names, lfirst(cell)) < 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" has no rule or check \"%s\" to skip", scope->text,
			           (char *) lfirst(cell)),
				errhint(
					"winnow.rules and winnow.checks list them. The table's own constraints cannot be skipped."));
}

/* Refuses a request that names something which is not there. */
void
request_verify(const Scope *scope, const RunOptions *options)
{
	if (scope->part != NULL)
		scope_targets(scope);
	if (options->skip_rules != NIL)
		verify_skipped(scope, options->skip_rules);
	if (options->rule != NULL)
		request_rule(scope, options->rule);
}

/* Looks for anything that would check a source's rows. */
static bool
search_checks(void *arg)
{
	RuleSearch *search = arg;
	const Target *target = search->source->target;
	SavedUserContext saved_user = unit_enter_source(target, search->source);
	Validator *validator =
		validator_create(binding_create(search->source, AccessShareLock), search->skip);

	search->found = validator_check_count(validator) > 0 || target->key != NIL ||
	                table_has_constraints(target_relation(target, AccessShareLock)) ||
	                validations_get(target->scope, TIMING_PRE) != NIL ||
	                validations_get(target->scope, TIMING_POST) != NIL;
	validator_finish(validator);
	user_context_leave(saved_user);
	return false;
}

/* Is there nothing to validate with? Whatever cannot be looked at is left for the run to report. */
bool
request_has_no_rules(const Scope *scope, const RunOptions *options)
{
	RuleSearch search = {.skip = options->skip_rules};
	ListCell *cell;

	foreach (cell, rules_in_scope(scope))
		if (status_runs(((Rule *) lfirst(cell))->status))
			return false;
	foreach (cell, request_sources(scope, linitial(scope_targets(scope))))
	{
		ErrorData *error;

		search.source = lfirst(cell);
		if (!source_runs(search.source))
			continue;
		error = subtransaction_try(search_checks, &search);
		if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(error);
		if (error != NULL || search.found)
			return false;
	}
	return true;
}
