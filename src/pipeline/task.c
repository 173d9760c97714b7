/*
 * A worker's share of a transform. Each message is both written and read in this file.
 *
 * The setup names the source and the rules, which a worker compiles for itself: the run's locks
 * keep their definitions as they are. A task is a chunk. The answer has its hashes, each rule's
 * effect, the staged rows and then, if the worker pushes, the findings and the pushed and typed
 * rows.
 */
#include "postgres.h"

#include "catalog/owner.h"
#include "exec/worker_pool.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/observer.h"
#include "pipeline/task.h"
#include "source/batch_reader.h"
#include "value/try_cast.h"

PGDLLEXPORT void winnow_transform_worker(Datum arg);

/* What a task has of the rows as their source gave them. */
typedef enum ReadForm
{
	READ_ABSENT,
	READ_SAME,
	READ_APART
} ReadForm;

typedef struct RuleOutcome
{
	Effect effect;
	double seconds;
} RuleOutcome;

typedef struct Worker
{
	FindingSink sink;
	Transform transform;
	TaskChunks chunks;
	RowForms rows;
	TupleDesc target_columns; /* the first of a typed row */
	Message *task;
} Worker;

static void
sign_columns(StringInfo signature, TupleDesc columns)
{
	for (int i = 0; i < columns->natts; i++)
		appendStringInfo(signature, "%u %u %s,", TupleDescAttr(columns, i)->atttypid,
		                 TupleDescAttr(columns, i)->attcollation, desc_name(columns, i));
}

/* The columns of each form of the rows, by which a worker knows that it has the leader's plan. */
static char *
signature_of(const Transform *transform, bool pushes)
{
	StringInfo signature = makeStringInfo();

	sign_columns(signature, transform->stage->columns);
	if (pushes)
	{
		sign_columns(signature, transform->push->binding->fields);
		sign_columns(signature, transform->push->checks->typed);
		appendStringInfo(signature, "%d", validator_check_count(transform->push->validator));
	}
	return signature->data;
}

/* Writes strings, and NULL after them. */
static void
put_strings(Message *message, const List *strings)
{
	ListCell *cell;

	foreach (cell, strings)
		message_put_string(message, lfirst(cell));
	message_put_string(message, NULL);
}

static List *
get_strings(Message *message)
{
	List *strings = NIL;

	for (char *string; (string = message_get_string(message)) != NULL;)
		strings = lappend(strings, string);
	return strings;
}

/* Reads a flag for each of so many columns. */
static Bitmapset *
get_columns(Message *message, int count)
{
	Bitmapset *columns = NULL;

	for (int column = 0; column < count; column++)
	{
		bool is_member;

		message_get(message, &is_member, sizeof(bool));
		columns = is_member ? bms_add_member(columns, column) : columns;
	}
	return columns;
}

void
task_write_setup(Message *setup, const void *arg)
{
	const WorkerShare *share = arg;
	const Transform *transform = share->transform;
	StringInfo defaults = makeStringInfo();
	List *names = NIL;
	List *observed = NIL;

	for (int i = 0; i < share->nrules; i++)
	{
		const PlannedRule *planned = list_nth(transform->rules, i);

		names = lappend(names, unconstify(char *, planned->rule->name));
		observed = planned->observer ? lappend(observed, llast(names)) : observed;
	}
	message_put_string(setup, transform->stage->source->scope);
	message_put(setup, &share->batch_id, sizeof(int64));
	put_strings(setup, names);
	put_strings(setup, observed);
	for (int column = 0; column < transform->stage->columns->natts; column++)
		message_put(setup, &(bool){bms_is_member(column, transform->unstaged)}, sizeof(bool));
	message_put(setup, &(bool){transform->digester != NULL}, sizeof(bool));
	message_put(setup, &share->pushes, sizeof(bool));
	message_put_string(setup, signature_of(transform, share->pushes));
	if (!share->pushes)
		return;
	put_strings(setup, transform->push->skipped_checks);
	validator_pack_defaults(transform->push->validator, defaults);
	message_put(setup, defaults->data, defaults->len);
}

void
task_write(Message *task, const void *arg)
{
	const Feed *feed = arg;
	ReadForm form = feed->read == feed->rows ? READ_SAME : READ_APART;

	message_put(task, &(ReadForm){feed->read ? form : READ_ABSENT}, sizeof(ReadForm));
	if (feed->read != NULL && form == READ_APART)
		message_put_chunk(task, feed->read);
	message_put_chunk(task, feed->rows);
}

TaskChunks
task_chunks_create(TupleDesc columns)
{
	return (TaskChunks){chunk_create(columns), chunk_create(columns), chunk_create(columns)};
}

void
task_read(Message *task, const TaskChunks *chunks, RowForms *rows)
{
	ReadForm form;

	message_get(task, &form, sizeof(ReadForm));
	if (form == READ_APART)
		message_get_chunk(task, chunks->read);
	message_get_chunk(task, rows->staged);
	if (form == READ_SAME)
		chunk_share(chunks->read, rows->staged);
	rows->read = form == READ_ABSENT ? NULL : chunks->read;
}

/* In a worker, findings go into the answer as they come. Row 0 ends them. */
static void
write_finding(FindingSink *sink, const Finding *finding)
{
	Message *task = ((Worker *) sink)->task;

	message_put(task, &finding->row_number, sizeof(int64));
	message_put(task, &finding->severity, sizeof(Severity));
	message_put_string(task, finding->check);
	message_put_string(task, finding->path);
	message_put_string(task, finding->kind);
	message_put_string(task, finding->code);
	message_put_string(task, finding->value);
	message_put_string(task, finding->message);
}

/* Passes the findings on and, given a set, adds their rows to it. */
static void
read_findings(Message *task, FindingSink *sink, RowSet *rows)
{
	for (;;)
	{
		Finding finding;

		message_get(task, &finding.row_number, sizeof(int64));
		if (finding.row_number == 0)
			return;
		message_get(task, &finding.severity, sizeof(Severity));
		finding.check = message_get_string(task);
		finding.path = message_get_string(task);
		finding.kind = message_get_string(task);
		finding.code = message_get_string(task);
		finding.value = message_get_string(task);
		finding.message = message_get_string(task);
		sink->add(sink, &finding);
		if (rows != NULL)
			rowset_add(rows, finding.row_number);
	}
}

static void
add_image(Chunk *chunk, RowImage image)
{
	if (image.values == NULL)
		return;
	memcpy(chunk_values(chunk, chunk->nrows), image.values, sizeof(Datum) * chunk->width);
	memcpy(chunk_nulls(chunk, chunk->nrows++), image.nulls, sizeof(bool) * chunk->width);
}

/* In a worker, notes a row that an observed rule changed, for the leader's observer. */
static void
note_change(const Change *change, void *arg)
{
	const TaskChunks *chunks = arg;

	add_image(chunks->before, change->before);
	add_image(chunks->after, change->after);
}

/* Applies one rule, and writes what it did. */
static void
answer_rule(const Worker *worker, int n)
{
	PlannedRule *planned = list_nth(worker->transform.rules, n);

	planned->local->effect = (Effect){0};
	planned->deadline.spent = 0;
	worker->chunks.before->nrows = worker->chunks.after->nrows = 0;
	transform_rules(&worker->transform, n, n + 1, worker->rows.staged, true);
	if (planned->rule->on_error == ON_ERROR_REJECT)
		message_put(worker->task, &(int64){0}, sizeof(int64));
	message_put(worker->task, &(RuleOutcome){planned->local->effect, planned->deadline.spent},
	            sizeof(RuleOutcome));
	if (planned->observer == NULL)
		return;
	message_put_chunk(worker->task, worker->chunks.before);
	message_put_chunk(worker->task, worker->chunks.after);
}

static void
read_rule(Message *task, PlannedRule *planned, const TaskChunks *chunks, const RowErrors *errors)
{
	RuleOutcome outcome;

	if (planned->rule->on_error == ON_ERROR_REJECT)
		read_findings(task, errors->sink, errors->rows);
	message_get(task, &outcome, sizeof(RuleOutcome));
	planned->local->effect.changed += outcome.effect.changed;
	planned->local->effect.vanished += outcome.effect.vanished;
	planned->deadline.spent += outcome.seconds;
	if (planned->observer == NULL)
		return;
	message_get_chunk(task, chunks->before);
	message_get_chunk(task, chunks->after);
	observer_chunk_begin(planned->observer, chunks->before);
	observer_chunk_end(planned->observer, chunks->after);
}

/* The values then lie in the tuples, so that the leader fetches each row's bytes only once. */
static void
form_typed(Chunk *typed, TupleDesc columns)
{
	chunk_form(typed, columns);
	for (int row = 0; row < typed->nrows; row++)
		heap_deform_tuple(&typed->tuples[row], columns, chunk_values(typed, row),
		                  chunk_nulls(typed, row));
}

/* Forming the tuples here leaves the leader little but writing them. */
static void
write_answer(void *arg)
{
	Worker *worker = arg;
	const RowForms *rows = &worker->rows;
	bool pushes = worker->transform.view != NULL;

	transform_hash(&worker->transform, &worker->rows);
	message_put(worker->task, &rows->hashes, sizeof(ReadHashes));
	for (int i = 0; i < list_length(worker->transform.rules); i++)
		answer_rule(worker, i);
	if (pushes)
	{
		transform_reject_wide(rows->staged, &worker->sink);
		transform_push(&worker->transform, rows, &worker->sink);
		message_put(worker->task, &(int64){0}, sizeof(int64));
		form_typed(rows->typed, worker->target_columns);
		message_put_chunk(worker->task, rows->pushed);
		message_put_chunk(worker->task, rows->typed);
	}
	transform_form(&worker->transform, rows->staged);
	message_put_chunk(worker->task, rows->staged);
}

void
task_read_answer(Message *task, const WorkerShare *share, const TaskChunks *chunks, RowForms *rows,
                 FindingSink *sink)
{
	message_get(task, &rows->hashes, sizeof(ReadHashes));
	for (int i = 0; i < share->nrules; i++)
		read_rule(task, list_nth(share->transform->rules, i), chunks, share->transform->errors);
	if (share->pushes)
	{
		read_findings(task, sink, NULL);
		message_get_chunk(task, rows->pushed);
		message_get_chunk(task, rows->typed);
	}
	message_get_chunk(task, rows->staged);
}

static void
do_task(void *arg, Message *task)
{
	Worker *worker = arg;

	worker->task = task;
	task_read(task, &worker->chunks, &worker->rows);
	task->shared = task->position;
	try_cast_within(worker->transform.stage->source->options, write_answer, worker);
}

/* Compiles the rules that the setup names. */
static RulePlan *
prepare_rules(Worker *worker, Message *setup)
{
	const Stage *stage = worker->transform.stage;
	const List *names = get_strings(setup);
	const List *observed = get_strings(setup);
	List *rules = NIL;
	RulePlan *plan;
	ListCell *cell;

	foreach (cell, rules_get(stage->source->target, stage->source))
		if (strings_find(names, ((Rule *) lfirst(cell))->name) >= 0)
			rules = lappend(rules, lfirst(cell));
	plan = plan_rules(stage, rules, NIL, CurrentMemoryContext);
	if (list_length(plan->rules) != list_length(names))
		elog(ERROR, "the leader has other rules");
	foreach (cell, plan->rules)
	{
		PlannedRule *planned = lfirst(cell);

		if (planned->local == NULL)
			elog(ERROR, "%s is a barrier here: %s", rule_label(planned->rule), planned->barrier);
		if (strings_find(observed, planned->rule->name) >= 0)
			observer_add(&planned->observer, stage, NULL, note_change, &worker->chunks);
	}
	worker->transform.rules = plan->rules;
	return plan;
}

static void
prepare_push(Worker *worker, RulePlan *plan, Message *setup)
{
	const Push *push = push_create(plan, worker->transform.stage, get_strings(setup),
	                               AccessShareLock, CurrentMemoryContext);
	TupleDesc typed = push->checks->typed;

	if (plan->push_view == NULL)
		elog(ERROR, "the push is a barrier here: %s", plan->push.barrier);
	validator_unpack_defaults(push->validator, setup->bytes + setup->position);
	worker->transform.view = plan->push_view;
	worker->transform.push = push;
	worker->rows.pushed = chunk_create(push->binding->fields);
	worker->rows.typed = chunk_create(typed);
	worker->target_columns =
		desc_select(typed, list_truncate(desc_all(typed), push->binding->columns->natts));
}

/* Becomes the owner of the source that the setup names. */
static const Source *
enter_source(Message *setup)
{
	const Source *source = source_get(message_get_string(setup));
	int64 batch_id;

	message_get(setup, &batch_id, sizeof(int64));
	source = batch_source(source, batch_id);
	owner_enter(source->target->scope, &source->settings);
	return source;
}

static void *
prepare(Message *setup)
{
	Worker *worker = palloc0(sizeof(Worker));
	Stage *stage = stage_for_source(enter_source(setup), AccessShareLock);
	const char *signature;
	RulePlan *plan;
	bool digests;
	bool pushes;

	worker->sink.add = write_finding;
	worker->transform.stage = stage;
	worker->chunks = task_chunks_create(stage->columns);
	worker->rows.staged = chunk_create(stage->columns);
	plan = prepare_rules(worker, setup);
	worker->transform.unstaged = get_columns(setup, stage->columns->natts);
	message_get(setup, &digests, sizeof(bool));
	if (digests)
		worker->transform.digester = renderer_create(stage->columns, stage->columns->natts - 1);
	message_get(setup, &pushes, sizeof(bool));
	signature = message_get_string(setup);
	if (pushes)
		prepare_push(worker, plan, setup);
	worker->transform.errors = plan->errors;
	if (plan->errors != NULL)
		plan->errors->sink = &worker->sink;
	if (strcmp(signature, signature_of(&worker->transform, pushes)) != 0)
		elog(ERROR, "the leader has other columns");
	transform_begin(&worker->transform);
	return worker;
}

void
winnow_transform_worker(Datum arg)
{
	pool_worker_main(arg, &(PoolWork){prepare, do_task});
}
