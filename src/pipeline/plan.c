/* Compiling rules to a plan, and accounting for what each one did. */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/audit.h"
#include "ledger/place.h"
#include "ledger/progress.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/plan.h"
#include "rule/cross_row.h"
#include "rule/spelling.h"

#define LOOKS_UP_MOVED "it reads a table that an earlier rule moves rows to"

bool fuse_rules = true;

/* Adds a step that has yet to run. */
static Step *
add_step(RulePlan *plan, MemoryContext memory, const Rule *rule)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Step *step = palloc0(sizeof(Step));

	step->priority = rule ? rule->priority : -1;
	step->name = rule ? pstrdup(rule->name) : "push";
	step->type = rule ? rule_type_names[rule->type] : "push";
	step->recon = recon_names[rule ? rule->recon : RECON_INFORMATIONAL];
	step->status = "not_run";
	plan->steps = lappend(plan->steps, step);
	MemoryContextSwitchTo(caller);
	return step;
}

/* Has a rule an audit with a view, which must find the stage table as the rule does? */
static bool
has_audit_view(const RulePlan *plan, const Rule *rule)
{
	ListCell *cell;

	foreach (cell, plan->audits)
	{
		const Audit *audit = lfirst(cell);

		if (audit->view != NULL && audit->rule != NULL && strcmp(audit->rule, rule->name) == 0)
			return true;
	}
	return false;
}

/*
 * Can a generated barrier's view be merged into the next pass? Not if it adds rows, or if something
 * must look at the stage table just after it. With winnow.fuse off, SQL does all, as the reference.
 */
static bool
can_merge(const RulePlan *plan, const Stage *stage, const Rule *rule, const RuleShape *shape)
{
	return fuse_rules && rule->type != RULE_INSERT && !has_audit_view(plan, rule) &&
	       TupleDescAttr(shape->view_columns, linitial_int(shape->naming_from))->atttypid ==
	           INT8OID &&
	       spelling_barrier(stage, rule) == NULL;
}

/* Notes how a source's barrier is to run. */
static void
plan_barrier(const RulePlan *plan, const Stage *stage, PlannedRule *planned)
{
	const RuleShape *shape;

	planned->is_cross_row = true;
	if (!planned->generated)
		return;
	shape = rule_shape(planned->rule);
	planned->is_merged = can_merge(plan, stage, planned->rule, shape);
	planned->unread = planned->is_merged ? view_columns_unread(shape->view, stage) : NULL;
	planned->is_cross_row = planned->rule->type != RULE_INSERT &&
	                        !view_treats_rows_apart(view_query(shape->view), shape, stage->relid);
}

/* A pass reads its look-up tables as they were at its start, so it would miss the moved rows. */
static bool
looks_up_moved(const RulePlan *plan, const RowView *view)
{
	ListCell *cell;

	foreach (cell, view->tables != NIL ? plan->rules : NIL)
	{
		const Rule *rule = ((const PlannedRule *) lfirst(cell))->rule;

		if (rule->type == RULE_MOVE &&
		    list_member_oid(view->tables, relation_find(rule->move_to, NoLock)))
			return true;
	}
	return false;
}

static void
refuse_on_error(const char *what, const char *why)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("%s cannot reject a row on an error, because %s", what, why),
	        errhint("Use winnow.try_cast or a filter in it, and on_error => 'fail'."));
}

/* SQL does not say which row an error is for, so such a barrier must be able to run row by row. */
static void
plan_alone(const Stage *stage, PlannedRule *planned)
{
	const char *why = planned->barrier;

	if (planned->generated)
		planned->alone = row_rule_compile_unproven(stage, planned->rule, &why);
	if (planned->alone == NULL || planned->is_cross_row)
		refuse_on_error(rule_label(planned->rule),
		                why ? why : "its view reads other rows of the stage table");
	planned->unread = NULL;
}

static void
allow_errors(RulePlan *plan)
{
	if (plan->errors != NULL)
		return;
	plan->errors = palloc0(sizeof(RowErrors));
	plan->errors->rows = rowset_create();
}

/* Compiles a rule for a pass if it can be, and otherwise notes why not. */
static void
compile_rule(const RulePlan *plan, const Stage *stage, PlannedRule *planned)
{
	const Rule *rule = planned->rule;

	planned->generated = rule_has_generated_procedure(rule);
	if (rule->view != NULL)
		rule_view(rule);
	if (rule->source == NULL)
		planned->barrier = "it works on the target";
	else if (!planned->generated)
		planned->barrier =
			rule->type == RULE_MANUAL ? "it is manual" : "its procedure is not the generated one";
	else if (has_audit_view(plan, rule))
		planned->barrier = "an audit's view reads the stage table there";
	else if (!fuse_rules)
		planned->barrier = "winnow.fuse is off";
	else
		planned->local = row_rule_compile(stage, rule, &planned->barrier);
	if (planned->local != NULL && looks_up_moved(plan, planned->local->view))
	{
		planned->local = NULL;
		planned->barrier = LOOKS_UP_MOVED;
	}
	if (rule->source != NULL && planned->local == NULL)
		plan_barrier(plan, stage, planned);
	if (rule->on_error == ON_ERROR_REJECT && planned->local == NULL)
		plan_alone(stage, planned);
}

/* The same under the rule's own search path, which is usually its source's. */
static void
compile_in_path(const RulePlan *plan, const Stage *stage, PlannedRule *planned)
{
	const Rule *rule = planned->rule;
	SavedUserContext saved_user;

	if (rule->source == NULL || strcmp(rule->search_path, rule->source->settings.search_path) == 0)
	{
		compile_rule(plan, stage, planned);
		return;
	}
	saved_user = user_context_enter_path(rule->search_path);
	compile_rule(plan, stage, planned);
	user_context_leave(saved_user);
}

/* The pass for the next row-local step: that of the one before it, unless that was a barrier. */
static int
next_pass(const RulePlan *plan)
{
	int last = 0;
	ListCell *cell;

	foreach (cell, plan->rules)
		last = Max(last, ((PlannedRule *) lfirst(cell))->step->pass);
	return plan->rules != NIL && ((PlannedRule *) llast(plan->rules))->local != NULL ? last
	                                                                                 : last + 1;
}

/* A user's procedure may replace a user's function, which workers would not see. */
static void
keep_in_leader(const RulePlan *plan, RowView *view)
{
	view->is_portable = view->is_portable && !(view->calls_user_code && plan->has_own_procedures);
}

/* Plans the rules that run. */
RulePlan *
plan_rules(const Stage *stage, const List *rules, const List *skip, MemoryContext steps)
{
	RulePlan *plan = palloc0(sizeof(RulePlan));
	ListCell *cell;

	if (stage != NULL && stage->source != NULL)
		plan->audits = audits_get(stage->source->target, stage->source);
	else if (rules != NIL)
		plan->audits = audits_get(((Rule *) linitial(rules))->target, NULL);
	foreach (cell, rules)
	{
		const Rule *rule = lfirst(cell);
		PlannedRule *planned;

		if (!status_runs(rule->status))
			continue;
		planned = palloc0(sizeof(PlannedRule));
		planned->rule = rule;
		planned->deadline.limit = rule->time_limit;
		planned->step = add_step(plan, steps, rule);
		if (strings_find(skip, rule->name) >= 0)
		{
			planned->step->status = "skipped";
			continue;
		}
		place_enter("rule", planned->step->name);
		compile_in_path(plan, stage, planned);
		place_leave();
		if (planned->local != NULL)
			keep_in_leader(plan, planned->local->view);
		if (rule->on_error == ON_ERROR_REJECT)
			allow_errors(plan);
		planned->step->pass = planned->local ? next_pass(plan) : 0;
		plan->rules = lappend(plan->rules, planned);
		plan->has_own_procedures = plan->has_own_procedures || !planned->generated;
	}
	return plan;
}

/* The push view's column for each field. */
static List *
push_outputs(Oid view, TupleDesc fields)
{
	List *outputs = NIL;

	for (int i = 0; i < fields->natts; i++)
		outputs = lappend_int(outputs, get_attnum(view, desc_name(fields, i)) - 1);
	return outputs;
}

void
plan_guarded_push(RulePlan *plan, const Stage *stage, TupleDesc fields, bool fields_reject)
{
	Oid view = relation_find(source_push_view(stage->source), AccessShareLock);
	RowView *compiled = push_compile_unproven(stage, view, push_outputs(view, fields));

	allow_errors(plan);
	if (compiled->barrier == NULL)
		plan->guarded_view = compiled;
	else if (fields_reject)
		refuse_on_error(psprintf("the push of source \"%s\"", stage->source->scope),
		                compiled->barrier);
}

void
plan_push(RulePlan *plan, const Stage *stage, TupleDesc fields, const char *why_checks_see_tables,
          MemoryContext steps)
{
	Oid view = relation_find(source_push_view(stage->source), AccessShareLock);
	RowView *compiled = push_compile(stage, view, push_outputs(view, fields));

	plan->push.step = add_step(plan, steps, NULL);
	if (!fuse_rules)
		plan->push.barrier = "winnow.fuse is off";
	else if (compiled->barrier != NULL)
		plan->push.barrier = compiled->barrier;
	else if (looks_up_moved(plan, compiled))
		plan->push.barrier = LOOKS_UP_MOVED;
	else
		plan->push.barrier = why_checks_see_tables;
	if (plan->push.barrier != NULL)
		return;
	keep_in_leader(plan, compiled);
	plan->push_view = compiled;
	plan->push.step->pass = next_pass(plan);
}

/* Accounts for a rule. Rows that come or go against its recon type fail the run. */
void
plan_account(PlannedRule *planned, Effect effect, Counts *counts)
{
	const Rule *rule = planned->rule;
	Step *step = planned->step;
	int64 added = rule->recon == RECON_ADDS ? effect.appeared : 0;
	int64 removed = rule->recon == RECON_DELETES ? effect.vanished : 0;
	int64 appeared = effect.appeared - added;
	int64 vanished = rule->recon == RECON_DELETES ? 0 : effect.vanished + effect.vanished_older;

	planned->effect = effect;
	step->rows = effect.changed + effect.appeared + effect.vanished + effect.vanished_older;
	step->change = added - removed;
	step->seconds = planned->deadline.spent;
	step->status = "succeeded";
	counts->added += added;
	*(rule->type == RULE_MOVE ? &counts->moved : &counts->deleted) += removed;
	counts->unexplained += vanished - appeared - effect.in_triggers;
	if (effect.in_triggers != 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("rows are unexplained: " INT64_FORMAT " %s %s in a trigger or a cascade",
		               Max(effect.in_triggers, -effect.in_triggers),
		               effect.in_triggers < 0 ? "vanished from" : "appeared in",
		               rule->target->relation),
		        errhint("Let the rule's view name those rows too."));
	if (appeared > 0 || vanished > 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("rows are unexplained: " INT64_FORMAT " vanished and " INT64_FORMAT
		               " appeared, but its recon type is %s",
		               vanished, appeared, recon_names[rule->recon]),
		        errhint("If the rule is meant to do that, declare it with recon => '%s'.",
		                recon_names[vanished > 0 ? RECON_DELETES : RECON_ADDS]));
}

/* Runs a rule as SQL. */
void
plan_run_barrier(PlannedRule *planned, Stage *stage, Counts *counts)
{
	Effect effect;

	place_enter("rule", planned->step->name);
	progress_step(0, "rule %s", planned->step->name);
	deadline_start(&planned->deadline);
	effect = rule_run(stage, planned->rule, planned->generated);
	deadline_stop(&planned->deadline);
	place_enter("rule", planned->step->name);
	plan_account(planned, effect, counts);
	place_leave();
}
