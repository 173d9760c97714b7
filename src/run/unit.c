/* Executing a unit: its subtransaction, its retries, and what is said when it fails. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "cluster/cluster.h"
#include "exec/chunk_store.h"
#include "ledger/place.h"
#include "pg/subtransaction.h"
#include "pg/transaction.h"
#include "report/evidence/evidence.h"
#include "run/evidence.h"
#include "run/in_doubt.h"
#include "run/unit.h"
#include "pg/text.h"

#define MAX_TRIES 3
#define FIRST_BACKOFF_SECONDS 0.1

/* Makes a unit. */
Unit *
unit_create(Run *run, const Target *target, List *readers)
{
	MemoryContext memory =
		AllocSetContextCreate(run->memory, "winnow unit", ALLOCSET_DEFAULT_SIZES);
	Unit *unit = MemoryContextAllocZero(memory, sizeof(Unit));

	*unit = (Unit){.run = run,
	               .target = target,
	               .context.target = target,
	               .context.readers = readers,
	               .context.memory = memory,
	               .result.gates.memory = memory};
	run->state.nunits++;
	return unit;
}

/* Marks the step that failed. */
static void
blame_step(const Input *input, const char *name, const char *error)
{
	ListCell *cell;

	foreach (cell, input->record.steps)
	{
		Step *step = lfirst(cell);

		if (strcmp(step->name, name) == 0)
		{
			step->status = "failed";
			step->error = error;
		}
	}
}

/* Tells an error with the rule or check, and the row, that it came from. */
static ErrorData *
locate_error(const Unit *unit, const ErrorData *cause)
{
	const Place place = current_place;
	const Source *source = unit->context.state.current ? unit->context.state.current->source : NULL;
	ErrorData *error = message_create(cause->sqlerrcode, "%s", cause->message);

	error->detail = text_copy(cause->detail);
	error->hint = text_copy(cause->hint);
	if (place.kind == NULL || cause->sqlerrcode == ERRCODE_RUN_STOPPED ||
	    cause->sqlerrcode == ERRCODE_QUERY_CANCELED)
		return error;

	error->detail =
		error->detail ? psprintf("%s. %s", error->message, error->detail) : error->message;
	error->message =
		psprintf("%s \"%s\" of %s \"%s\" failed%s", place.kind, place.name,
	             source ? "source" : "target", source ? source->scope : unit->target->name,
	             place.row > 0 ? psprintf(" at row " INT64_FORMAT, place.row) : "");
	if (error->hint == NULL && place.row > 0 &&
	    ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		error->hint = "To reject such rows instead, add a filter or use winnow.try_cast.";
	else if (error->hint == NULL && strstr(cause->message, "security-restricted") != NULL)
		error->hint =
			"A run that a role other than the owner starts cannot use temporary tables or deferred triggers.";
	if (unit->context.state.current != NULL)
		blame_step(unit->context.state.current,
		           strcmp(place.kind, "rule") == 0 ? place.name : "push", error->detail);
	return error;
}

/* Takes the error that ended a try as the unit's. Returns whether another try might not meet it. */
static bool
take_error(Unit *unit, ErrorData *cause)
{
	double limit = deadline_recover();
	int code = cause->sqlerrcode;
	const Input *input = unit->context.state.current;

	if (limit > 0)
		cause = message_create(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "it ran past its time limit of %g s",
		                       limit);
	unit->result.error = locate_error(unit, cause);
	if (cause->sqlerrcode != ERRCODE_QUERY_CANCELED)
		unit->result.error->hint =
			psprintf(NOTHING_SAVED "%s%s", unit->result.error->hint ? " " : "",
		             unit->result.error->hint ? unit->result.error->hint : "");
	unit->result.place = (LogPlace){
		unit->target->name, input && input->source ? input->source->name : NULL,
		input ? input->record.batch_id : 0, text_copy(current_place.name), current_place.row};

	/* Within one snapshot, a serialization failure would only come again. */
	if (code == ERRCODE_T_R_SERIALIZATION_FAILURE)
		return run_may_commit(unit->run) || !IsolationUsesXactSnapshot();
	/* What a transaction did on another server, if there is one, went with the connection. */
	if (ERRCODE_TO_CATEGORY(code) == ERRCODE_CONNECTION_EXCEPTION)
		return run_may_commit(unit->run) ||
		       store_run(
				   "SELECT FROM pg_foreign_server UNION ALL SELECT FROM pg_extension WHERE extname = 'citus'",
				   NULL)
		               ->nrows == 0;
	return limit > 0 || code == ERRCODE_T_R_DEADLOCK_DETECTED || code == ERRCODE_LOCK_NOT_AVAILABLE;
}

/* Did the table refuse a direct row, or was the unit stopped with some of its rejects written? */
static bool
direct_was_in_vain(const Unit *unit, const ErrorData *error)
{
	return (unit->context.state.writes_direct && refusal_is_about_row(error)) ||
	       (unit->context.state.wrote_rejects && error->sqlerrcode == ERRCODE_RUN_STOPPED);
}

/* Tries the unit once. Returns whether it failed in a way that may pass. */
static bool
try_once(Unit *unit)
{
	MemoryContext work =
		AllocSetContextCreate(unit->context.memory, "winnow work", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	Place outer_place = current_place;
	ErrorData *volatile error = NULL;
	bool transient = false;

	unit->context.keeper = unit->run->group ? unit->run->group->keeper : CurrentResourceOwner;
	unit->context.outer = context_current();
	unit->context.state = (UnitState){0};
	place_leave();
	PG_TRY();
	{
		context_set_current(&unit->context);
		error = subtransaction_try(unit_work, unit);
	}
	PG_FINALLY();
	{
		context_set_current(unit->context.outer);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(unit->context.memory);
	unit->context.must_spool =
		unit->context.must_spool || (error != NULL && direct_was_in_vain(unit, error));
	if (error != NULL)
		transient = take_error(unit, error);
	current_place = outer_place;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
	return transient;
}

/* Frees what a try gathered. */
void
unit_forget_try(Unit *unit)
{
	ListCell *cell;

	foreach (cell, unit->context.inputs)
	{
		const Input *input = lfirst(cell);

		if (input->result.rejects != NULL)
			rejects_free(input->result.rejects);
		chunk_store_free(input->result.stage_copy);
		spool_free(input->state.matches);
		spool_free(input->result.lineage);
		evidence_free(input);
	}
	unit->context.inputs = unit->result.gates.results = NIL;
	unit->context.state.current = NULL;
	unit->result.error = NULL;
}

/* Tries the unit, and at once again with all rows deferred if sending them direct was in vain. */
static bool
try_unit(Unit *unit)
{
	bool spooled = unit->context.must_spool;
	bool transient = try_once(unit);

	if (spooled || !unit->context.must_spool)
		return transient;
	unit_forget_try(unit);
	return try_once(unit);
}

/* Tries a unit until it meets no error that may pass. */
static void
try_patiently(Unit *unit)
{
	double pause = FIRST_BACKOFF_SECONDS;

	for (int try = 1; try_unit(unit) && try < MAX_TRIES; try++, pause *= 2)
	{
		ErrorData *line = message_create(unit->result.error->sqlerrcode, "try %d of %d: %s", try,
		                                 MAX_TRIES, unit->result.error->message);

		line->detail = unit->result.error->detail;
		run_log(unit->run, "warning", &unit->result.place, line);
		unit_forget_try(unit);
		unit->result.error = run_checkpoint_log(unit->run);
		if (unit->result.error == NULL)
			unit->result.error = transaction_sleep(pause, run_may_commit(unit->run));
		if (unit->result.error != NULL)
			break;
	}
}

/* Tries a unit again for as long as a validation asks for that. */
static void
try_until_validated(Unit *unit)
{
	for (try_patiently(unit); unit->result.error != NULL; try_patiently(unit))
	{
		ErrorData *error = unit->result.error;

		if (gates_will_retry(unit->run))
		{
			gates_record(&unit->result.gates, unit->run);
			unit_forget_try(unit);
		}
		if (gates_await_retry(unit->run, &unit->result.place, &error))
			continue;
		unit->result.error = error;
		return;
	}
}

static RunFacts
facts_of(Run *run)
{
	return (RunFacts){.dry_run = run->options.dry_run,
	                  .reprocess = run->options.reprocess,
	                  .continue_on_error = run->options.continue_on_error,
	                  .skip_rules = run->options.skip_rules,
	                  .is_in_group = run->group != NULL,
	                  .has_parent = run->parent != NULL,
	                  .record = &run->record,
	                  .notes = &run->notes,
	                  .memory = run->memory};
}

void
unit_execute(Unit *unit)
{
	unit->context.run = facts_of(unit->run);
	if (cluster_arrange(&unit->context, unit->rule, &unit->result.error) &&
	    run_checkpoint(unit->run) != NULL && unit->result.error == NULL)
		unit->result.error = unit->run->record.error;
	if (unit->result.error != NULL)
		return;
	if (in_doubt_begin(unit))
		unit->result.error = run_checkpoint_log(unit->run);
	if (unit->result.error == NULL)
		try_until_validated(unit);
	in_doubt_end(unit);
}
