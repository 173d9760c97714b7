/* Reading a delivery again during reprocessing, for the rules that must see all of it. */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "correction/cross_row_values.h"
#include "exec/checksum.h"
#include "ledger/place.h"
#include "pg/relation.h"
#include "pg/snapshot.h"
#include "pg/subtransaction.h"
#include "pg/table_watch.h"
#include "pipeline/handover/handover.h"
#include "report/evidence/evidence.h"
#include "rule/cross_row.h"
#include "run/evidence.h"
#include "run/flow.h"
#include "run/whole_delivery.h"
#include "source/batch_reader.h"
#include "source/watermark.h"

/* One reading of a delivery, beside the input of its rejects. */
typedef struct Rereading
{
	Input *rejects;
	Input delivery;
	int64 input_id;
	const char *checksum;
	Spool *values;
	bool is_latest;
	bool is_same; /* as when it was first read */
	bool is_kept; /* what its procedures wrote */
} Rereading;

/* One of the target's rules, run under watch. */
typedef struct Trial
{
	Input *input;
	PlannedRule *planned;
	Stage *stage;
	TableWatch watch;
	bool is_kept;
} Trial;

/* Might one of the target's rules read a stage table? Only running a procedure can tell. */
static bool
target_may_read(const Input *input)
{
	ListCell *cell;

	foreach (cell, rules_get(input->context->target, NULL))
	{
		const Rule *rule = lfirst(cell);

		if (status_runs(rule->status) &&
		    (!rule_has_generated_procedure(rule) ||
		     view_count_readings(rule_view(rule), input->stage->relid) > 0))
			return true;
	}
	return false;
}

static bool
has_cross_row_rule(const RulePlan *plan)
{
	ListCell *cell;

	foreach (cell, plan->rules)
		if (((const PlannedRule *) lfirst(cell))->is_cross_row)
			return true;
	return false;
}

/* The source reader of an input's batch or origin, or NULL if that is gone. */
static SourceReader *
delivery_reader(const Input *input)
{
	const Source *source = input->source;
	const Batch *batch = input->record.batch_id ? batch_get(input->record.batch_id) : NULL;

	if (batch != NULL)
		return batch->purged ? NULL : &source_reader_of_batch(source, batch)->reader;
	if (source->from_source != NULL)
		return child_reader_again(source);
	return source->origin ? watermark_reader(source, 0) : NULL;
}

/* The last delivery of the input's batch or origin, with a row for each of its open rejects. */
static SqlResult *
find_delivery(const Input *input)
{
	return store_run(
		"WITH delivery AS NOT MATERIALIZED ("
		"  SELECT input_id, batch_id FROM winnow._input JOIN winnow._run USING (run_id) "
		"  WHERE (target, source) = ($1, $2) AND saved AND kind NOT IN ('reprocess', 'rule', 'undo')) "
		"SELECT own.input_id, checksum, row_number, "
		"NOT EXISTS (SELECT FROM delivery WHERE input_id > own.input_id) AS is_latest "
		"FROM (SELECT input_id FROM delivery WHERE batch_id IS NOT DISTINCT FROM $3 "
		"  ORDER BY input_id DESC LIMIT 1) AS own JOIN winnow._evidence USING (input_id) "
		"JOIN winnow._reject AS j ON coalesce(delivery_id, j.input_id) = own.input_id "
		"WHERE (target, source) = ($1, $2) AND state IN ('open', 'fixed') AND checksum IS NOT NULL",
		ARGS(arg_text(input->record.target), arg_text(input->record.source),
	         arg_id(input->record.batch_id)));
}

/* Has the plan's move rules only take their rows out, since they have put them away already. */
static void
move_nothing(const RulePlan *plan)
{
	ListCell *cell;

	foreach (cell, plan->rules)
	{
		PlannedRule *planned = lfirst(cell);
		Rule *deleting;

		if (planned->rule->type != RULE_MOVE)
			continue;
		deleting = memcpy(palloc(sizeof(Rule)), planned->rule, sizeof(Rule));
		deleting->type = RULE_DELETE;
		planned->rule = deleting;
		if (planned->local != NULL)
			planned->local->rule = deleting;
	}
}

/* Sets up an input that goes only as far as the stage table, and is never recorded. */
static void
prepare_delivery(Rereading *rereading, SourceReader *reader)
{
	const Input *rejects = rereading->rejects;
	Input *delivery = &rereading->delivery;
	Stage *stage = stage_for_source(rejects->source, ExclusiveLock);

	stage->rereads = true;
	stage->is_rehearsal = rejects->stage->is_rehearsal;
	*delivery =
		(Input){.context = rejects->context,
	            .reader = reader,
	            .source = rejects->source,
	            .record = {.target = rejects->record.target,
	                       .source = rejects->record.source,
	                       .batch_id = rejects->record.batch_id,
	                       .columns = stage->columns},
	            .result.rejects = rejects_create(stage->columns, CurrentResourceOwner),
	            .result.evidence = palloc0(sizeof(Evidence)),
	            .stage = stage,
	            .plan = plan_rules(stage, rules_get(rejects->context->target, rejects->source), NIL,
	                               CurrentMemoryContext),
	            .binding = rejects->binding,
	            .max_workers = rejects->max_workers};
	delivery->state.fates = (Fates){.sink = &delivery->result.rejects->sink,
	                                .rejected = delivery->result.rejects->rejected};
	move_nothing(delivery->plan);
}

static bool
removed_older_rows(const RulePlan *plan)
{
	ListCell *cell;

	foreach (cell, plan->rules)
		if (((const PlannedRule *) lfirst(cell))->effect.vanished_older > 0)
			return true;
	return false;
}

/* Keeps what procedures wrote only for the latest delivery, and if they removed no older row. */
static bool
read_delivery(void *arg)
{
	Rereading *rereading = arg;
	Input *delivery = &rereading->delivery;

	snapshot_push();
	input_flow_to_stage(delivery);
	PopActiveSnapshot();
	delivery->state.again->close(delivery->state.again);
	rereading->is_same =
		strcmp(checksum_text(delivery->result.evidence->checksum), rereading->checksum) == 0;
	rereading->is_kept =
		rereading->is_same && rereading->is_latest && !removed_older_rows(delivery->plan);
	return rereading->is_kept;
}

/* Keeps the values for the rejects, and the stage for the target's rules. */
static WholeDelivery *
keep_delivery(const Rereading *rereading, const RowSet *rows, bool keeps_stage)
{
	const Input *delivery = &rereading->delivery;
	WholeDelivery *whole = palloc(sizeof(WholeDelivery));

	*whole = (WholeDelivery){.input_id = rereading->input_id, .is_kept = rereading->is_kept};
	if (rereading->values != NULL)
		cross_row_values_store(rereading->values, rereading->input_id, rows);
	if (!keeps_stage || !whole->is_kept)
		return whole;
	whole->stage = chunk_store_create(CurrentResourceOwner);
	chunk_store_drain(whole->stage, stage_rows(delivery->stage), delivery->stage->columns);
	return whole;
}

/* A procedure may refuse to do its work twice, and an origin may have changed in any way. */
static bool
is_about_delivery(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PLPGSQL_ERROR ||
	       category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION;
}

WholeDelivery *
whole_delivery_read(Input *input)
{
	bool keeps_stage = target_may_read(input);
	bool needs_values = has_cross_row_rule(input->plan);
	const SqlResult *found = keeps_stage || needs_values ? find_delivery(input) : NULL;
	SourceReader *reader = found && found->nrows > 0 ? delivery_reader(input) : NULL;
	Rereading rereading = {.rejects = input};
	WholeDelivery *whole = NULL;
	Place place = current_place;
	RowSet *rows;
	ErrorData *error;

	if (reader == NULL || !(needs_values || sql_bool(found, 0, "is_latest")))
		return NULL;
	rows = rowset_create();
	for (int i = 0; i < found->nrows; i++)
		rowset_add(rows, sql_int(found, i, "row_number"));
	rereading.input_id = sql_int(found, 0, "input_id");
	rereading.checksum = sql_text(found, 0, "checksum");
	rereading.is_latest = sql_bool(found, 0, "is_latest");
	prepare_delivery(&rereading, reader);
	rereading.values = cross_row_values_watch(&rereading.delivery, rows);
	error = subtransaction_try(read_delivery, &rereading);
	if (error == NULL && rereading.is_same)
		whole = keep_delivery(&rereading, rows, keeps_stage);
	spool_free(rereading.values);
	rejects_free(rereading.delivery.result.rejects);
	if (error != NULL && !is_about_delivery(error))
		ReThrowError(error);
	deadline_recover();
	current_place = place;
	return whole;
}

/* Puts the deliveries that were read again back in their stage tables, and returns those. */
static List *
restore_stages(const InputContext *context)
{
	List *whole = NIL;
	ListCell *cell;

	foreach (cell, context->inputs)
	{
		const Input *input = lfirst(cell);

		if (input->state.whole == NULL || !input->state.whole->is_kept)
			continue;
		if (input->state.whole->stage != NULL)
			stage_refill_from(input->stage, chunk_store_stream(input->state.whole->stage));
		input->state.whole->stage = NULL;
		whole = lappend_oid(whole, input->stage->relid);
	}
	return whole;
}

static List *
stage_tables(const Target *target)
{
	List *stages = NIL;
	ListCell *cell;

	foreach (cell, target_sources(target))
	{
		const Source *source = lfirst(cell);

		if (source->stage != NULL)
			stages = lappend_oid(stages, relation_find(source->stage, NoLock));
	}
	return stages;
}

static void
run_rule(void *arg)
{
	const Trial *trial = arg;

	evidence_run_barrier(trial->input, trial->planned, trial->stage);
}

/* A procedure that compares the table with a stage may remove rows that no reject names. */
static bool
try_rule(void *arg)
{
	Trial *trial = arg;

	table_watch_run(&trial->watch, run_rule, trial);
	trial->is_kept = !trial->watch.was_refused &&
	                 !(trial->watch.was_read && trial->planned->effect.vanished_older > 0);
	return trial->is_kept;
}

void
whole_delivery_run_target_rule(Input *input, PlannedRule *planned, Stage *stage)
{
	List *whole = restore_stages(input->context);
	Trial trial = {
		input, planned, stage,
		.watch = {.watched = whole,
	              .refused = list_difference_oid(stage_tables(input->context->target), whole)}};
	Counts counts = input->record.counts;
	Place place = current_place;
	ErrorData *error = subtransaction_try(try_rule, &trial);

	if (error != NULL && !trial.watch.was_refused)
		ReThrowError(error);
	if (trial.is_kept)
		return;
	deadline_recover();
	current_place = place;
	input->record.counts = counts;
	planned->effect = (Effect){0};
	planned->step->status = "skipped";
	planned->step->rows = planned->step->change = 0;
	cross_row_warn_skipped(
		input, planned->rule,
		trial.watch.was_refused
			? "It reads a stage table."
			: "It reads a stage table, and would remove rows that no reject names.");
}
