/* Choosing how an input's rows reach the table. */
#include "postgres.h"

#include "catalog/match.h"
#include "catalog/validation.h"
#include "ledger/batch.h"
#include "pg/table.h"
#include "pipeline/load_strategy.h"
#include "pipeline/router.h"

#define FOLLOWED "a target rule or a total must find the rows again"

/* A refusal by the table means doing the unit over, so it must have done nothing that lasts. */
#define OWN_PROCEDURE "a rule is a procedure of your own"

static bool
has_running_rules(const Target *target)
{
	ListCell *cell;

	foreach (cell, rules_get(target, NULL))
		if (status_runs(((const Rule *) lfirst(cell))->status))
			return true;
	return false;
}

static const char *
why_unit_defers(const InputContext *context)
{
	ListCell *cell;

	if (context->must_spool)
		return "the first try was taken back";
	if (context->run.reprocess)
		return "rejects are being reprocessed";
	foreach (cell, context->inputs)
		if (((const Input *) lfirst(cell))->plan->has_own_procedures)
			return OWN_PROCEDURE;
	return context->state.target_stage->loaded != NULL ? FOLLOWED : NULL;
}

/* Is it the last input of a dry run, after which nothing looks at the table? */
static bool
rows_are_unseen(const Input *input)
{
	const InputContext *context = input->context;
	const Target *target = context->target;

	return context->run.dry_run && !context->run.has_parent && !source_is_shard(input->source) &&
	       input->push->checks->checks_all_uniques && input->reader == llast(context->readers) &&
	       target->totals == NIL && context->state.target_audits == NIL &&
	       !has_running_rules(target) && validations_get(target->scope, TIMING_POST) == NIL &&
	       !batch_other_waits(input->context->target->name, input->record.batch_id);
}

/* No trigger fires for an unchanged row, so the router can settle it as it goes by. */
static LoadStrategy
choose_by_table(const Push *push, bool is_empty, bool is_unseen)
{
	const Binding *binding = push->binding;
	const char *why = load_why_not_direct(binding);

	if (why == NULL)
		why = router_why_not_direct(push->checks, is_empty);
	if (table_has_insert_triggers_or_rules(binding->relid))
		return (LoadStrategy){.why_deferred = "the table has a trigger or a rule on INSERT",
		                      .settles_unchanged = why == NULL && !is_empty &&
		                                           !binding->insert_decides &&
		                                           binding->key != NIL &&
		                                           binding->source->target->mode != MODE_APPEND};
	if (why != NULL)
		return (LoadStrategy){.why_deferred = why};
	return (LoadStrategy){.mode = load_direct_mode(binding, is_empty, is_unseen)};
}

static LoadStrategy
choose(const Push *push, const char *why, bool is_unseen, bool is_emptied)
{
	const Source *source = push->binding->source;
	bool is_empty = is_emptied || (why == NULL && table_has_versions(push->binding->relid) &&
	                               table_is_empty(push->binding->relid));

	if (why == NULL && source->target->history != NIL && is_empty)
		why = "the target's history begins";
	if (why == NULL && (source->latest_by != NULL || source->delete_when != NULL))
		why = "the source has a latest_by or a delete_when";
	if (why == NULL && !source_is_shard(source) && target_merges_rows(source->target))
		why = "the target has matches";
	if (why == NULL && validator_why_not_local(push->validator) != NULL)
		why = "a check may read the table";
	return why ? (LoadStrategy){.why_deferred = why} : choose_by_table(push, is_empty, is_unseen);
}

LoadStrategy
load_strategy_choose(const Input *input)
{
	return choose(input->push, why_unit_defers(input->context), rows_are_unseen(input), false);
}

LoadStrategy
load_strategy_expected(const RulePlan *plan, const Push *push)
{
	const Target *target = push->binding->source->target;
	bool is_followed = has_running_rules(target) && rule_target_has_key(target);
	const char *why = is_followed ? FOLLOWED : NULL;

	return choose(push, plan->has_own_procedures ? OWN_PROCEDURE : why, false,
	              target->mode == MODE_REPLACE);
}

const char *
load_strategy_describe(LoadStrategy strategy)
{
	static const char *const modes[] = {[DIRECT_WRITE] = "direct",
	                                    [DIRECT_BUILD_INDEXES] = "direct, then build indexes",
	                                    [DIRECT_DISCARD] = "direct, not stored"};

	if (strategy.why_deferred == NULL)
		return modes[strategy.mode];
	return psprintf("deferred%s: %s", strategy.settles_unchanged ? " unless unchanged" : "",
	                strategy.why_deferred);
}
