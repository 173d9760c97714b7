/* Proving that an input can run shard by shard, and laying out its stage table to suit. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "catalog/audit.h"
#include "catalog/mapping.h"
#include "catalog/match.h"
#include "catalog/stage.h"
#include "catalog/stage_spread.h"
#include "check/set_match.h"
#include "cluster/cluster.h"
#include "cluster/references.h"
#include "pg/citus.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/subtransaction.h"
#include "pg/table.h"

/* Every shard is sent all of them, and searches them for each row that one is for. */
#define MAX_CORRECTIONS 10000

/* A source, compiled only to be looked at. */
typedef struct Survey
{
	const Source *source;
	Form_pg_attribute origin_column; /* the one that the origin is spread by */
	Stage *stage;
	RulePlan *plan;
	Binding *binding;
	Validator *validator;
	int column; /* the one that the target is spread by */
} Survey;

/* A stage table to be laid out, and whether that changed it. */
typedef struct Arrangement
{
	InputContext *context;
	const Source *source;
	const SourceReader *reader; /* NULL for a rule that runs alone */
	bool changed;
} Arrangement;

/* Why the origin's and the target's shards do not pair off, or NULL. */
static const char *
why_apart(Oid origin, Oid target)
{
	Spread from = table_spread(origin);
	Spread to = table_spread(target);

	if (from.column == NULL)
		return "the origin is not a table that is distributed by a column";
	if (to.column == NULL)
		return "the target is not distributed by a column";
	if (from.group != to.group)
		return "the origin and the target are not co-located";
	if (from.has_copies)
		return "the shards have copies";
	if (get_rel_relkind(origin) != RELKIND_RELATION)
		return "the origin is partitioned";
	return table_has_triggers_or_rules(target) ? "the target has a trigger" : NULL;
}

/* Why the run needs something that only the coordinator has, or NULL. */
static const char *
why_needs_ledger(const Source *source)
{
	const Target *target = source->target;
	ListCell *cell;

	foreach (cell, rules_get(target, NULL))
		if (status_runs(((Rule *) lfirst(cell))->status))
			return "the target has rules, which need the keys of the loaded rows";
	if (target_merges_rows(target))
		return "the target has matches";
	if (audits_get(target, source) != NIL || audits_get(target, NULL) != NIL)
		return "the target has audits";
	if (target->mode == MODE_SYNC || target->history != NIL || target->max_missing != NULL ||
	    target->on_remove != NULL)
		return "the target has the mode sync, a history or a max_missing";
	if (source->latest_by != NULL || source->delete_when != NULL || source->watermark != NULL)
		return "the source has a latest_by, a delete_when or a watermark";
	if (source->key != NIL)
		return "the source has a key of its own, which needs the key map";
	foreach (cell, mappings_get(source))
		if (((Mapping *) lfirst(cell))->key_of != NULL)
			return "a field has a key_of, which needs the key map";
	if (matches_get(target) != NIL)
		return "the target has a match";
	if (store_run("SELECT FROM winnow._source WHERE from_source = $1",
	              ARGS(arg_text(source->scope)))
	        ->nrows > 0)
		return "another source reads its rows";
	if (set_remembers_rows(target))
		return "a target rule or a trigger has changed rows that were loaded";
	return NULL;
}

/* Why shards could not apply a source's standing corrections by themselves, or NULL. */
static const char *
why_corrections_cross(const Survey *survey)
{
	const SqlResult *standing = store_run(
		"SELECT count(*), bool_or(column_name = $3) AS moves, count(added_digest) AS added "
		"FROM winnow._correction WHERE target = $1 AND source = $2 AND state = 'standing'",
		ARGS(arg_text(survey->source->target->name), arg_text(survey->source->name),
	         arg_text(NameStr(survey->origin_column->attname))));

	if (!sql_is_null(standing, 0, "moves") && sql_bool(standing, 0, "moves"))
		return "a standing fix sets the distribution column";
	if (sql_int(standing, 0, "added") > 0)
		return "a standing fix or write-off is for a row that a rule added";
	if (sql_int(standing, 0, "count") > MAX_CORRECTIONS)
		return psprintf("the source has over %d standing fixes and write-offs", MAX_CORRECTIONS);
	return NULL;
}

/* Why a rule or the push needs more than its row, or NULL. */
static const char *
why_not_one_pass(const RulePlan *plan)
{
	ListCell *cell;

	foreach (cell, lappend(list_copy(plan->rules), unconstify(PlannedRule *, &plan->push)))
	{
		const PlannedRule *planned = lfirst(cell);

		if (planned->barrier != NULL)
			return psprintf("rule \"%s\" is a barrier", planned->step->name);
		if (planned->rule != NULL && planned->rule->type == RULE_MOVE)
			return psprintf("rule \"%s\" moves rows", planned->step->name);
	}
	return NULL;
}

/* Why a row might belong in another shard than the one that it was read from, or NULL. */
static const char *
why_rows_stray(const Survey *survey)
{
	Form_pg_attribute from = survey->origin_column;
	Form_pg_attribute to = TupleDescAttr(survey->binding->columns, survey->column);
	const RowView *push = survey->plan->push_view;
	int field = survey->binding->field_of[survey->column];
	int staged = desc_find(survey->stage->columns, NameStr(from->attname));
	ListCell *cell;

	if (field < 0 || push->outputs[field] != NULL || push->copies[field] != staged)
		return psprintf("the target's distribution column \"%s\" is not a copy of the origin's",
		                NameStr(to->attname));
	if (getBaseType(from->atttypid) != to->atttypid ||
	    (to->atttypmod >= 0 && to->atttypmod != from->atttypmod))
		return "the distribution columns differ in their types";
	if (!to->attnotnull && survey->source->options != NULL)
		return "the source's options could make the distribution column null";
	foreach (cell, survey->plan->rules)
		if (list_member_int(((PlannedRule *) lfirst(cell))->local->written, staged))
			return psprintf("rule \"%s\" sets the distribution column",
			                ((PlannedRule *) lfirst(cell))->step->name);
	return NULL;
}

/*
 * Why a check compares rows of different shards, or NULL. Citus holds constraints to that itself.
 */
static const char *
why_checks_cross(const Survey *survey)
{
	const SetChecks *checks = set_checks_create(survey->binding, survey->validator);
	ListCell *cell;

	foreach (cell, validator_set_checks(survey->validator))
		if (OidIsValid(((SetCheckDef *) lfirst(cell))->parent))
			return psprintf("check \"%s\" is not a foreign key",
			                ((SetCheckDef *) lfirst(cell))->label.name);
	foreach (cell, checks->uniques)
		if (!list_member_int(((UniqueKey *) lfirst(cell))->values, survey->column))
			return psprintf("check \"%s\" leaves out the distribution column",
			                ((UniqueKey *) lfirst(cell))->label.name);
	if (checks->together != NIL && !list_member_int(checks->together, survey->column))
		return "reject_together leaves out the distribution column";
	return NULL;
}

/* Why a column needs the coordinator for its default, or NULL. Shards have no sequences. */
static const char *
why_defaults_differ(const Binding *binding)
{
	Relation table = table_open(binding->relid, NoLock);
	const char *why = NULL;

	for (int i = 0; i < binding->columns->natts && why == NULL; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(binding->columns, i);
		Node *value = binding->field_of[i] >= 0 || attr->attisdropped || attr->attgenerated != '\0'
		                  ? NULL
		                  : build_column_default(table, i + 1);

		if (value != NULL &&
		    expression_why_not_local((Node *) expression_planner((Expr *) value)) != NULL)
			why = psprintf("column \"%s\" has a sequence or a volatile default",
			               NameStr(attr->attname));
	}
	table_close(table, NoLock);
	return why;
}

/* Compiles a source whose tables pair off, and says why it cannot run on them, or NULL. */
static const char *
why_not_compiled(const Source *source, Oid origin, const List *skip, List **looked_up)
{
	TupleDesc columns = relation_columns(origin);
	Survey survey = {.source = source,
	                 .origin_column =
	                     TupleDescAttr(columns, desc_find(columns, table_spread(origin).column)),
	                 .stage = stage_for_source(source, AccessShareLock)};
	const char *why;

	survey.plan =
		plan_rules(survey.stage, rules_get(source->target, source), skip, CurrentMemoryContext);
	survey.binding = binding_create(source, AccessShareLock);
	binding_choose_key(survey.binding);
	survey.column = desc_find(survey.binding->columns, table_spread(survey.binding->relid).column);
	survey.validator = validator_create(survey.binding, skip);
	plan_push(survey.plan, survey.stage, survey.binding->fields,
	          validator_why_not_local(survey.validator), CurrentMemoryContext);
	why = why_not_one_pass(survey.plan);
	*looked_up = why ? NIL : plan_looked_up(survey.plan);
	why = why ? why : references_why_unfit(*looked_up);
	why = why ? why : why_rows_stray(&survey);
	why = why ? why : why_corrections_cross(&survey);
	why = why ? why : why_checks_cross(&survey);
	why = why ? why : why_defaults_differ(survey.binding);
	validator_finish(survey.validator);
	return why;
}

/* Why a source cannot run on the workers, or NULL. Then it lists the tables that it looks up. */
static const char *
why_not_on_workers(const Source *source, const List *skip, List **looked_up)
{
	Oid origin = source->origin ? relation_find(source->origin, AccessShareLock) : InvalidOid;
	const char *why = why_apart(origin, target_relation(source->target, AccessShareLock));

	why = why ? why : why_needs_ledger(source);
	return why ? why : why_not_compiled(source, origin, skip, looked_up);
}

/* Where some work is done. */
Placement
cluster_placement(const Target *target, const Source *source)
{
	const char *why;

	if (!citus_is_present())
		return (Placement){0};
	why = source ? why_not_on_workers(source, NIL, &(List *){NIL}) : "it works on the whole target";
	return (Placement){why ? "coordinator" : "workers", why};
}

/* Can a reader's input run on the workers, once its stage table and value maps are there? */
static bool
suits_workers(const InputContext *context, const SourceReader *reader, List **looked_up)
{
	const Source *source = reader->source;

	if (!reader->is_origin || context->run.reprocess || context->must_spool ||
	    table_spread(relation_find(source->origin, AccessShareLock)).column == NULL)
		return false;
	stage_follow_origin(source);
	return why_not_on_workers(source, context->run.skip_rules, looked_up) == NULL;
}

/* Spreads or gathers a stage table. */
static bool
arrange_stage(void *arg)
{
	Arrangement *arrangement = arg;
	const Source *source = arrangement->source;
	SavedUserContext saved_user = unit_enter_source(source->target, source);
	List *looked_up;

	if (arrangement->reader != NULL &&
	    suits_workers(arrangement->context, arrangement->reader, &looked_up))
	{
		/* Citus sends a view to its nodes only if they have all that it reads. */
		if (!references_are_shared(looked_up))
		{
			stage_gather(source, false);
			references_share(looked_up);
		}
		arrangement->changed = stage_spread(source);
		arrangement->context->is_spread = true;
	}
	else
		arrangement->changed = stage_gather(source, arrangement->reader == NULL);
	user_context_leave(saved_user);
	return true;
}

/* Lays out a stage table. A fault in the definitions is for the unit to meet and tell. */
static bool
arrange(InputContext *context, const Source *source, const SourceReader *reader, ErrorData **cancel)
{
	Arrangement arrangement = {context, source, reader, false};
	ErrorData *error = subtransaction_try(arrange_stage, &arrangement);
	ErrorData *line;

	if (error == NULL)
		return arrangement.changed;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		*cancel = error;
	line = message_create(error->sqlerrcode, "the stage table of source \"%s\" stays where it is",
	                      source->scope);
	line->detail = error->message;
	context_log(context, "warning",
	            &(LogPlace){.target = source->target->name, .source = source->name}, line);
	return false;
}

/*
 * In one transaction, Citus can write a reference table beside the tables that refer to it only
 * over one connection a node, and must know that from the start. A commit between targets undoes
 * this.
 */
void
cluster_begin_area(const Scope *area)
{
	ListCell *cell;

	foreach (cell, citus_is_present() ? area_targets(area) : NIL)
	{
		Oid relid = target_find_relation(lfirst(cell));

		if (citus_has_table(relid) && table_spread(relid).column == NULL)
			citus_stay_sequential();
	}
}

/* Lays out a unit's stage tables. Until that commits, Citus keeps to one connection a node. */
bool
cluster_arrange(InputContext *context, const Rule *rule, ErrorData **cancel)
{
	bool changed = false;
	ListCell *cell;

	if (!citus_is_present() || run_is_on_shard(context->run.record) || context->replay != NULL)
		return false;
	foreach (cell, context->readers)
		changed |= arrange(context, ((SourceReader *) lfirst(cell))->source, lfirst(cell), cancel);
	if (rule != NULL && rule->source != NULL)
		changed |= arrange(context, rule->source, NULL, cancel);
	return changed;
}

/* A shard keeps the connection that first touched it, so to run side by side each needs its own. */
void
cluster_enter(const InputContext *context)
{
	if (context->is_spread)
		setting_pin("citus.force_max_query_parallelization", "on");
	citus_share_settings();
}

/* Decides again, now under the unit's own locks. */
bool
cluster_takes(const Input *input)
{
	List *looked_up;

	if (!citus_is_present())
		return false;
	if (suits_workers(input->context, input->reader, &looked_up) &&
	    references_are_shared(looked_up) && stage_is_beside_origin(input->source))
		return true;
	stage_gather(input->source, false);
	return false;
}
