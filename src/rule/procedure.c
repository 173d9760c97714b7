/* Running a rule's procedure. One that a user wrote may do anything, so its effect is measured. */
#include "postgres.h"

#include "catalog/stage.h"
#include "catalog/stage_spread.h"
#include "pg/args.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/text.h"
#include "rule/spelling.h"
#include "value/try_cast.h"

/* A rule that runs as SQL. */
typedef struct Barrier
{
	Stage *stage;
	const Rule *rule;
	bool generated;
	Effect effect;
} Barrier;

/* What the procedure being run works on, for winnow.apply_rule inside it. */
static Stage *current_stage;
static const Rule *current_rule;

/* Calls a rule's procedure. */
static void
call_procedure(Stage *stage, const Rule *rule)
{
	Stage *outer_stage = current_stage;
	const Rule *outer_rule = current_rule;

	current_stage = stage;
	current_rule = rule;
	PG_TRY();
	{
		sql_run(psprintf("CALL %s()", rule->procedure), NULL);
	}
	PG_FINALLY();
	{
		current_stage = outer_stage;
		current_rule = outer_rule;
	}
	PG_END_TRY();
}

/* A name and a hash for each row of the stage, or each that this run loaded into the target. */
static Spool *
fingerprint_rows(const Stage *stage, const Rule *rule, const char *name)
{
	const char *values = clause_digest(list_make1("ROW(t.*)::pg_catalog.text"));
	List *key;

	if (rule->source != NULL)
		return sql_spool(
			name,
			psprintf("SELECT _row AS id, %s AS digest FROM %s AS t", values, rule_table(rule)),
			NIL);
	key = clause_columns("t", stage->loaded->desc, desc_all(stage->loaded->desc));
	if (!stage->key_is_sure)
		key = lappend(key, psprintf("pg_catalog.row_number() OVER (PARTITION BY %s ORDER BY %s)",
		                            strings_join(key, ", "), values));
	return sql_spool(name,
	                 psprintf("SELECT %s AS id, %s AS digest FROM %s AS t WHERE %s",
	                          clause_digest(key), values, rule_table(rule),
	                          stage_loaded_clause(stage)),
	                 list_make1(stage->loaded));
}

/* Compares the rows with their fingerprints from before the procedure, and frees those. */
static Effect
compare_rows(const Stage *stage, const Rule *rule, Spool *before)
{
	Spool *after = fingerprint_rows(stage, rule, "winnow_after");
	SqlResult *sums = store_run_over(
		"SELECT count(*) FILTER (WHERE a.digest <> b.digest) AS changed, "
		"count(*) FILTER (WHERE b.id IS NULL) AS appeared, count(*) FILTER (WHERE a.id IS NULL) AS vanished "
		"FROM winnow_before AS b FULL JOIN winnow_after AS a ON a.id = b.id",
		NULL, list_make2(before, after));

	spool_free(after);
	spool_free(before);
	return (Effect){.changed = sql_int(sums, 0, "changed"),
	                .appeared = sql_int(sums, 0, "appeared"),
	                .vanished = sql_int(sums, 0, "vanished")};
}

/* Adds the target's growth by rows that are not this run's to an effect. */
static Effect
with_growth(Effect effect, int64 growth)
{
	effect.appeared += Max(growth, 0);
	effect.vanished_older = Max(-growth, 0);
	return effect;
}

/* A row that went with a whole table was never counted, so the rule must say that rows go. */
static void
require_counted(const RowCounter *counter, const Rule *rule)
{
	if (rule->recon != RECON_DELETES && row_counter_lost_part(counter))
		ereport(
			ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("rows are unexplained: the procedure truncated or dropped %s, or a part of it",
		           rule->target->relation),
			errhint("If the rule is meant to do that, declare it with recon => '%s'.",
		            recon_names[RECON_DELETES]));
}

/* Counts the target's rows where no statistics do. Citus's other writers wait meanwhile. */
static int64
count_target(const RowCounter *counter)
{
	const char *table = relation_qualified(counter->relid);

	if (citus_has_table(counter->relid))
		sql_run(psprintf("LOCK TABLE %s IN EXCLUSIVE MODE", table), NULL);
	return sql_int(sql_run(psprintf("SELECT pg_catalog.count(*) FROM %s", table), NULL), 0,
	               "count");
}

/* Runs a user's procedure on the stage. It may write to the target too. */
static Effect
run_on_stage(Stage *stage, const Rule *rule)
{
	Spool *before = fingerprint_rows(stage, rule, "winnow_before");
	RowSet *known = rowset_create();
	RowCounter counter = row_counter_start(target_relation(rule->target, AccessShareLock));

	while (spool_next(before) != NULL)
		sql_collect_row_number(before->slot, known);
	call_procedure(stage, rule);
	if (stage_relation(rule->source, NoLock) != stage->relid ||
	    !desc_matches(source_stage_columns(rule->source), stage->columns))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the procedure changed the columns of %s", rule->source->stage),
		        errhint("To compute a new field, use winnow.map."));
	stage_renumber(stage, known);
	stage->analyzed = false;
	require_counted(&counter, rule);
	return with_growth(compare_rows(stage, rule, before),
	                   row_counter_surplus(&counter, 0, 0, true));
}

/* Runs a user's procedure on the target. Beyond this run's rows, only the net change is known. */
static Effect
run_on_target(Stage *stage, const Rule *rule)
{
	RowCounter counter = row_counter_start(target_relation(rule->target, RowExclusiveLock));
	int64 growth = counter.is_local ? 0 : -count_target(&counter);
	Spool *before =
		stage_knows_loaded(stage) ? fingerprint_rows(stage, rule, "winnow_before") : NULL;
	Effect effect = {0};
	RowCounts counts;

	call_procedure(stage, rule);
	require_counted(&counter, rule);
	counts = row_counter_read(&counter);
	growth += counter.is_local ? counts.inserted - counts.deleted : count_target(&counter);
	if (before != NULL && !stage_knows_loaded(stage))
	{
		spool_free(before);
		before = NULL;
	}
	if (before != NULL)
		effect = compare_rows(stage, rule, before);
	else
		effect.vanished = Min(Max(-growth, 0), stage->nloaded);
	if (!row_counter_lost_part(&counter))
		return with_growth(effect, growth + effect.vanished - effect.appeared);
	if (before == NULL)
		effect.vanished = Max(stage->nloaded - count_target(&counter), effect.vanished);
	return effect;
}

/* Applies a rule's view to the target, whose triggers and cascades may add or remove other rows. */
static Effect
apply_to_target(Stage *stage, const Rule *rule)
{
	RowCounter counter = row_counter_start(target_relation(rule->target, RowExclusiveLock));
	Effect effect = rule_apply_view(stage, rule);

	effect.in_triggers =
		row_counter_surplus(&counter, effect.appeared, effect.vanished, effect.changed > 0);
	return effect;
}

/* Applies a barrier's view, or calls its user's procedure. */
static void
run_barrier(void *arg)
{
	Barrier *barrier = arg;
	Stage *stage = barrier->stage;
	const Rule *rule = barrier->rule;
	SpellingWatch *watch = NULL;

	if (rule->source != NULL)
	{
		stage_analyze(stage);
		watch = spelling_watch(stage, rule, barrier->generated);
	}
	if (barrier->generated)
		barrier->effect =
			rule->source ? rule_apply_view(stage, rule) : apply_to_target(stage, rule);
	else
		barrier->effect = rule->source ? run_on_stage(stage, rule) : run_on_target(stage, rule);
	spelling_verify(watch);
}

/* Runs a rule as a barrier, under its own search path and its source's format. */
Effect
rule_run(Stage *stage, const Rule *rule, bool generated)
{
	SavedUserContext saved_user = user_context_enter_path(rule->search_path);
	Barrier barrier = {.stage = stage, .rule = rule, .generated = generated};

	try_cast_within(rule->source ? rule->source->options : NULL, run_barrier, &barrier);
	user_context_leave(saved_user);
	return barrier.effect;
}

/* Applies a rule to the stage as it stands, for a procedure that was called outside a run. */
static void
apply_by_hand(const Rule *rule)
{
	SavedUserContext saved_user;
	Stage *stage;

	if (rule->source == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("%s changes only the rows that a run has loaded", rule_label(rule)),
		        errhint("Run the target with winnow.run."));
	scope_lock_for_edit(rule->target->scope);
	saved_user = user_context_enter(rule->target->scope->owner, &rule->source->settings);
	stage_gather(rule->source, true);
	stage = stage_for_source(rule->source, ExclusiveLock);
	stage->rereads = rule->source->origin != NULL;
	stage_survey(stage);
	rule_run(stage, rule, true);
	user_context_leave(saved_user);
}

/* winnow.apply_rule: the body of a generated procedure. */
SQL_FUNCTION(winnow_apply_rule)
{
	Source *source;
	Target *target = target_of_scope(call_required_text(fcinfo, 0), false, &source);
	Rule *rule = rule_get(target, source, call_required_text(fcinfo, 1));

	if (rule->type == RULE_MANUAL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("%s is manual, so it has no view to apply", rule_label(rule)));
	if (current_rule != NULL && strcmp(rule_scope(current_rule), rule_scope(rule)) == 0)
		rule_apply_view(current_stage, rule);
	else
		apply_by_hand(rule);
	PG_RETURN_VOID();
}
