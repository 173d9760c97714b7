/* winnow.explain: the plan of a run, without running it. */
#include "postgres.h"

#include "funcapi.h"
#include "optimizer/cost.h"

#include "catalog/interface.h"
#include "cluster/cluster.h"
#include "pg/args.h"
#include "pg/text.h"
#include "pipeline/load_strategy.h"
#include "pipeline/strategy.h"
#include "run/request.h"
#include "run/unit.h"

/* Returns a step of the plan. */
static void
explain_step(FunctionCallInfo fcinfo, const Target *target, const Source *source,
             const PlannedRule *planned, const char *strategy)
{
	const Step *step = planned->step;

	call_return_row(fcinfo, ARGS(arg_text(target->name), arg_text(source ? source->name : NULL),
	                             {INT4OID, Int32GetDatum(step->priority), step->priority < 0},
	                             arg_text(step->name), arg_text(step->type),
	                             {INT4OID, Int32GetDatum(step->pass), step->pass == 0},
	                             arg_text(planned->barrier ? "barrier" : "pass"),
	                             arg_text(planned->barrier), arg_text(strategy)));
}

/* On Citus, returns a row that says where the steps after it run. */
static void
explain_placement(FunctionCallInfo fcinfo, const Target *target, const Source *source)
{
	Placement placement = cluster_placement(target, source);

	if (placement.runs_on != NULL)
		call_return_row(fcinfo, ARGS(arg_text(target->name), arg_text(source ? source->name : NULL),
		                             {INT4OID, 0, true}, arg_text(NULL), arg_text("placement"),
		                             {INT4OID, 0, true}, arg_text(placement.runs_on),
		                             arg_text(placement.reason), arg_text(NULL)));
}

/* Explains a source's rules and its push or, with no source, the target's rules. */
static void
explain_rules(FunctionCallInfo fcinfo, const Target *target, const Source *source)
{
	SavedUserContext saved_user = unit_enter_source(target, source);
	Stage *stage = source ? stage_for_source(source, AccessShareLock) : NULL;
	RulePlan *plan = plan_rules(stage, rules_get(target, source), NIL, CurrentMemoryContext);
	Push *push =
		source ? push_create(plan, stage, NIL, AccessShareLock, CurrentMemoryContext) : NULL;
	const List *strategies = plan_strategies(plan, push, max_parallel_workers_per_gather > 0);
	ListCell *cell;

	if (source != NULL || plan->rules != NIL)
		explain_placement(fcinfo, target, source);
	foreach (cell, plan->rules)
		explain_step(fcinfo, target, source, lfirst(cell),
		             strategy_names[list_nth_int(strategies, foreach_current_index(cell))]);
	if (push != NULL)
	{
		explain_step(fcinfo, target, source, &plan->push,
		             psprintf("%s; %s", strategy_names[llast_int(strategies)],
		                      load_strategy_describe(load_strategy_expected(plan, push))));
		validator_finish(push->validator);
	}
	user_context_leave(saved_user);
}

/* Explains an area, a target or a source. */
static void
explain_scope(FunctionCallInfo fcinfo, const Scope *scope)
{
	ListCell *target;
	ListCell *source;

	foreach (target, scope_targets(scope))
	{
		if (!status_runs(((Target *) lfirst(target))->scope->status))
			continue;
		foreach (source, request_sources(scope, lfirst(target)))
			if (source_runs(lfirst(source)))
				explain_rules(fcinfo, lfirst(target), lfirst(source));
		explain_rules(fcinfo, lfirst(target), NULL);
	}
}

/* Explains, once each, the scopes that an interface or one of its events runs or validates. */
static void
explain_interface(FunctionCallInfo fcinfo, const Scope *scope)
{
	List *explained = NIL;
	ListCell *cell;

	foreach (cell,
	         scope->part ? list_make1(event_get(scope, scope->part)) : interface_events(scope))
	{
		const Event *event = lfirst(cell);

		if (!event_runs_scope(event) || !status_runs(event->status) ||
		    strings_find(explained, event->argument) >= 0)
			continue;
		explained = lappend(explained, unconstify(char *, event->argument));
		explain_scope(fcinfo, scope_get(event->argument));
	}
}

/* winnow.explain */
SQL_FUNCTION(winnow_explain)
{
	const Scope *scope = scope_get(call_required_text(fcinfo, 0));

	InitMaterializedSRF(fcinfo, 0);
	(scope->kind == SCOPE_INTERFACE ? explain_interface : explain_scope)(fcinfo, scope);
	PG_RETURN_VOID();
}
