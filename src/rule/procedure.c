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
	Workbench *bench;
	const Rule *rule;
	bool generated;
	Effect effect;
} Barrier;

/* What the procedure being run works on, for winnow.apply_rule inside it. */
static Workbench *current_bench;
static const Rule *current_rule;

/* Calls a rule's procedure. */
static void
call_procedure(Workbench *bench, const Rule *rule)
{
	Workbench *outer_bench = current_bench;
	const Rule *outer_rule = current_rule;

	current_bench = bench;
	current_rule = rule;
	PG_TRY();
	{
		sql_run(psprintf("CALL %s()", rule->procedure), NULL);
	}
	PG_FINALLY();
	{
		current_bench = outer_bench;
		current_rule = outer_rule;
	}
	PG_END_TRY();
}

/* A name and a hash for each row of the stage, or each that this run loaded into the target. */
static Spool *
fingerprint_rows(const Workbench *bench, const Rule *rule, const char *name)
{
	const char *values = clause_digest(list_make1("ROW(t.*)::pg_catalog.text"));
	List *key;

	if (rule->source != NULL)
		return sql_spool(
			name,
			psprintf("SELECT _row AS id, %s AS digest FROM %s AS t", values, rule_table(rule)),
			NIL);
	key = clause_columns("t", bench->loaded->desc, desc_all(bench->loaded->desc));
	if (!bench->key_is_sure)
		key = lappend(key, psprintf("pg_catalog.row_number() OVER (PARTITION BY %s ORDER BY %s)",
		                            strings_join(key, ", "), values));
	return sql_spool(name,
	                 psprintf("SELECT %s AS id, %s AS digest FROM %s AS t WHERE %s",
	                          clause_digest(key), values, rule_table(rule),
	                          workbench_loaded_clause(bench)),
	                 workbench_loaded_spools(bench));
}

/* Compares the rows with their fingerprints from before the procedure, and frees those. */
static Effect
compare_rows(const Workbench *bench, const Rule *rule, Spool *before)
{
	Spool *after = fingerprint_rows(bench, rule, "winnow_after");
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
run_on_stage(Workbench *bench, const Rule *rule)
{
	Spool *before = fingerprint_rows(bench, rule, "winnow_before");
	RowSet *known = rowset_create();
	RowCounter counter = row_counter_start(target_relation(rule->target, AccessShareLock));

	while (spool_next(before) != NULL)
		sql_collect_row_number(before->slot, known);
	call_procedure(bench, rule);
	if (stage_relation(rule->source, NoLock) != bench->stage ||
	    !desc_matches(source_stage_columns(rule->source), bench->columns))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the procedure changed the columns of %s", rule->source->stage),
		        errhint("To compute a new field, use winnow.map."));
	workbench_renumber(bench, known);
	bench->analyzed = false;
	require_counted(&counter, rule);
	return with_growth(compare_rows(bench, rule, before),
	                   row_counter_surplus(&counter, 0, 0, true));
}

/* Runs a user's procedure on the target. Beyond this run's rows, only the net change is known. */
static Effect
run_on_target(Workbench *bench, const Rule *rule)
{
	RowCounter counter = row_counter_start(target_relation(rule->target, RowExclusiveLock));
	int64 growth = counter.is_local ? 0 : -count_target(&counter);
	Spool *before = bench->loaded ? fingerprint_rows(bench, rule, "winnow_before") : NULL;
	Effect effect = {0};
	RowCounts counts;

	call_procedure(bench, rule);
	require_counted(&counter, rule);
	counts = row_counter_read(&counter);
	growth += counter.is_local ? counts.inserted - counts.deleted : count_target(&counter);
	if (before != NULL)
		effect = compare_rows(bench, rule, before);
	else
		effect.vanished = Min(Max(-growth, 0), bench->nloaded);
	if (!row_counter_lost_part(&counter))
		return with_growth(effect, growth + effect.vanished - effect.appeared);
	if (before == NULL)
		effect.vanished = Max(bench->nloaded - count_target(&counter), effect.vanished);
	return effect;
}

/* Applies a rule's view to the target, whose triggers and cascades may add or remove other rows. */
static Effect
apply_to_target(Workbench *bench, const Rule *rule)
{
	RowCounter counter = row_counter_start(target_relation(rule->target, RowExclusiveLock));
	Effect effect = rule_apply_view(bench, rule);

	effect.in_triggers =
		row_counter_surplus(&counter, effect.appeared, effect.vanished, effect.changed > 0);
	return effect;
}

/* Applies a barrier's view, or calls its user's procedure. */
static void
run_barrier(void *arg)
{
	Barrier *barrier = arg;
	Workbench *bench = barrier->bench;
	const Rule *rule = barrier->rule;
	SpellingWatch *watch = NULL;

	if (rule->source != NULL)
	{
		workbench_analyze(bench);
		watch = spelling_watch(bench, rule, barrier->generated);
	}
	if (barrier->generated)
		barrier->effect =
			rule->source ? rule_apply_view(bench, rule) : apply_to_target(bench, rule);
	else
		barrier->effect = rule->source ? run_on_stage(bench, rule) : run_on_target(bench, rule);
	spelling_verify(watch);
}

/* Runs a rule as a barrier, under its own search path and its source's format. */
Effect
rule_run(Workbench *bench, const Rule *rule, bool generated)
{
	Persona persona = persona_enter_path(rule->search_path);
	Barrier barrier = {.bench = bench, .rule = rule, .generated = generated};

	try_cast_within(rule->source ? rule->source->options : NULL, run_barrier, &barrier);
	persona_leave(persona);
	return barrier.effect;
}

/* Applies a rule to the stage as it stands, for a procedure that was called outside a run. */
static void
apply_by_hand(const Rule *rule)
{
	Persona persona;
	Workbench *bench;

	if (rule->source == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("%s changes only the rows that a run has loaded", rule_label(rule)),
		        errhint("Run the target with winnow.run."));
	scope_lock_for_edit(rule->target->scope);
	persona = persona_enter(rule->target->scope->owner, &rule->source->settings);
	stage_gather(rule->source, true);
	bench = workbench_for_source(rule->source, ExclusiveLock);
	bench->rereads = rule->source->origin != NULL;
	workbench_survey(bench);
	rule_run(bench, rule, true);
	persona_leave(persona);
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
		rule_apply_view(current_bench, rule);
	else
		apply_by_hand(rule);
	PG_RETURN_VOID();
}
