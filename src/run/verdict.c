/* What becomes of a batch after its unit, under its source's policy. */
#include "postgres.h"

#include "catalog/error_store.h"
#include "pg/text.h"
#include "run/verdict.h"

typedef struct Blocking
{
	const BatchReader *reader;
	Fault fault;
} Blocking;

/* The code for a unit that was stopped; NULL where that says nothing against what it read. */
static const char *
code_of_stop(const Unit *unit)
{
	int64 rejected = 0;
	ListCell *cell;

	foreach (cell, unit->context.inputs)
		rejected += ((const Input *) lfirst(cell))->record.counts.rejected;
	if (unit->context.inputs == NIL || (rejected > 0 && !unit->run->options.continue_on_error))
		return NULL;
	if (unit->context.state.current != NULL)
		return unit->context.state.current->record.is_blameless ? NULL : CODE_TOO_MANY_REJECTS;
	return unit->result.place.step != NULL ? CODE_FAILED_VALIDATION : CODE_EMPTY_REPLACEMENT;
}

/* Tells a bad batch from a broken rule. */
const Fault *
verdict_fault(const Unit *unit)
{
	const ErrorData *error = unit->result.error;
	const char *code = error->sqlerrcode == ERRCODE_RUN_STOPPED ? code_of_stop(unit) : NULL;
	const char *hint = error_advice(error);
	Fault *fault;

	if (code == NULL)
		return fault_of_error(error);
	fault = palloc(sizeof(Fault));
	*fault = (Fault){code, 0, pstrdup(record_error_text(error)), text_copy(hint)};
	return fault;
}

/* A batch's place in the log. */
static LogPlace
place_of(const Batch *batch)
{
	return (LogPlace){.target = batch->target, .source = batch->source, .batch_id = batch->id};
}

/* What messages call a batch. */
static char *
label_of(const Batch *batch)
{
	return psprintf("batch " INT64_FORMAT " (\"%s\")", batch->id, batch->name);
}

/* Records a batch's end. */
static void
record_end(const Run *run, const BatchReader *reader, BatchState state, const Fault *fault)
{
	store_run("UPDATE winnow._batch SET state = $2, run_id = $3, skipped_lines = $4, code = $5, "
	          "line = $6, message = $7, changed_at = clock_timestamp() WHERE batch_id = $1",
	          ARGS(arg_int(reader->batch->id), arg_text(batch_state_names[state]),
	               arg_int(run->record.id), arg_list(reader->skipped), arg_text(fault->code),
	               arg_id(fault->line), arg_text(fault->message)));
}

/* Tells what the reader skipped or left out. */
static void
tell_skipped(Run *run, const BatchReader *reader)
{
	LogPlace place = place_of(reader->batch);
	ListCell *cell;

	foreach (cell, reader->notices)
	{
		ErrorData *notice =
			message_create(0, "%s: %s", label_of(reader->batch), (const char *) lfirst(cell));

		ereport(NOTICE, errmsg("%s", notice->message));
		run_log(run, "notice", &place, notice);
	}
}

/* Records a batch as loaded, in the transaction that loaded it. */
void
verdict_loaded(Run *run, const BatchReader *reader)
{
	tell_skipped(run, reader);
	record_end(run, reader, BATCH_LOADED, &(Fault){0});
	store_run("DELETE FROM winnow._cancels WHERE (target, source) = ($1, $2)",
	          ARGS(arg_text(reader->batch->target), arg_text(reader->batch->source)));
	run->result.worked = true;
}

/* Counts a cancelled batch, and says whether the policy lets the source go on. */
static bool
policy_allows(const Source *source)
{
	int64 in_a_row = sql_int(
		store_run("INSERT INTO winnow._cancels AS c VALUES ($1, $2, 1) ON CONFLICT (target, "
	              "source) DO UPDATE SET in_a_row = c.in_a_row + 1 RETURNING in_a_row",
	              ARGS(arg_text(source->target->name), arg_text(source->name))),
		0, "in_a_row");

	return source->on_cancel == ON_CANCEL_CONTINUE ||
	       (source->on_cancel == ON_CANCEL_ABORT_AFTER && in_a_row <= source->max_cancels);
}

/* How to get a blocked source going. */
static char *
unblock_hint(const Batch *batch)
{
	return psprintf("The source will not run until winnow.requeue_batch(" INT64_FORMAT
	                ") or winnow.discard_batch(" INT64_FORMAT ", why).",
	                batch->id, batch->id);
}

/* Cancels or blocks a batch. */
bool
verdict_cancelled(Run *run, const BatchReader *reader, const Fault *fault)
{
	const Batch *batch = reader->batch;
	bool blocks = !policy_allows(reader->reader.source);
	LogPlace place = place_of(batch);
	ErrorData *message =
		message_create(ERRCODE_RUN_STOPPED, "%s %s cancelled [%s]: %s", label_of(batch),
	                   run->options.dry_run ? "would be" : "is", fault->code, fault->message);

	tell_skipped(run, reader);
	record_end(run, reader, blocks ? BATCH_BLOCKED : BATCH_CANCELLED, fault);
	message->hint = unconstify(char *, fault->hint);
	if (blocks && !run->options.dry_run)
		message->hint = psprintf("%s%s%s", fault->hint ? fault->hint : "", fault->hint ? " " : "",
		                         unblock_hint(batch));
	if (blocks)
	{
		run_fail(run, &place, message);
		return true;
	}
	error_profile_apply(reader->reader.source, batch->id);
	ereport(WARNING, errmsg("%s", message->message), fault->hint ? errhint("%s", fault->hint) : 0);
	run_log(run, "warning", &place, message);
	run->result.flawed = true;
	return false;
}

/* Remembers a blocked batch. */
void
verdict_note_blocking(Unit *unit, const BatchReader *reader, const Fault *fault)
{
	unit->result.blocking = MemoryContextAlloc(unit->context.memory, sizeof(Blocking));
	*unit->result.blocking =
		(Blocking){reader,
	               {MemoryContextStrdup(unit->context.memory, fault->code), fault->line,
	                MemoryContextStrdup(unit->context.memory, fault->message), NULL}};
}

/* Blocks a batch whose first blocking was rolled back. */
void
verdict_block_again(const Run *run, const Blocking *blocking)
{
	record_end(run, blocking->reader, BATCH_BLOCKED, &blocking->fault);
}

/* Stops a run at a blocked source. */
void
verdict_still_blocked(Run *run, const Batch *batch)
{
	LogPlace place = place_of(batch);
	ErrorData *error = message_create(ERRCODE_RUN_STOPPED, "source \"%s.%s\" is blocked by %s",
	                                  batch->target, batch->source, label_of(batch));

	error->detail = unconstify(char *, batch->message);
	error->hint = unblock_hint(batch);
	run_fail(run, &place, error);
}
