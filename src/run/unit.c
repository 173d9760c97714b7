/* Executing a unit: its subtransaction, its retries, and what is said when it fails. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "ledger/place.h"
#include "pg/attempt.h"
#include "exec/chunk_store.h"
#include "pg/transaction.h"
#include "cluster/cluster.h"
#include "report/evidence/evidence.h"
#include "run/in_doubt.h"

#define MAX_TRIES 3
#define FIRST_BACKOFF_SECONDS 0.1

/* Makes a unit. */
Unit *
unit_create(Run *run, const Target *target, List *intakes)
{
	MemoryContext memory =
		AllocSetContextCreate(run->memory, "winnow unit", ALLOCSET_DEFAULT_SIZES);
	Unit *unit = MemoryContextAllocZero(memory, sizeof(Unit));

	*unit = (Unit){
		.run = run, .target = target, .intakes = intakes, .gates.memory = memory, .memory = memory};
	run->nunits++;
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
	const Source *source = unit->current ? unit->current->source : NULL;
	ErrorData *error = message_create(cause->sqlerrcode, "%s", cause->message);

	error->detail = cause->detail ? pstrdup(cause->detail) : NULL;
	error->hint = cause->hint ? pstrdup(cause->hint) : NULL;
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
	if (unit->current != NULL)
		blame_step(unit->current, strcmp(place.kind, "rule") == 0 ? place.name : "push",
		           error->detail);
	return error;
}

/* Takes the error that ended a try as the unit's. Returns whether another try might not meet it. */
static bool
take_error(Unit *unit, ErrorData *cause)
{
	double limit = deadline_recover();
	int code = cause->sqlerrcode;
	const Input *input = unit->current;

	if (limit > 0)
		cause = message_create(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "it ran past its time limit of %g s",
		                       limit);
	unit->error = locate_error(unit, cause);
	if (cause->sqlerrcode != ERRCODE_QUERY_CANCELED)
		unit->error->hint = psprintf(NOTHING_SAVED "%s%s", unit->error->hint ? " " : "",
		                             unit->error->hint ? unit->error->hint : "");
	unit->place =
		(LogPlace){unit->target->name, input && input->source ? input->source->name : NULL,
	               input ? input->record.batch_id : 0,
	               current_place.name ? pstrdup(current_place.name) : NULL, current_place.row};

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

/* Did the table refuse a streamed row, or was the unit stopped with some of its rejects written? */
static bool
streaming_was_in_vain(const Unit *unit, const ErrorData *error)
{
	return (unit->is_streaming && refusal_is_about_row(error)) ||
	       (unit->wrote_rejects && error->sqlerrcode == ERRCODE_RUN_STOPPED);
}

/* Tries the unit once. Returns whether it failed in a way that may pass. */
static bool
try_once(Unit *unit)
{
	MemoryContext work = AllocSetContextCreate(unit->memory, "winnow work", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	Place outer_place = current_place;
	ErrorData *volatile error = NULL;
	bool transient = false;

	unit->keeper = unit->run->enclosure ? unit->run->enclosure->keeper : CurrentResourceOwner;
	unit->outer = unit_current();
	place_leave();
	PG_TRY();
	{
		unit_set_current(unit);
		error = attempt(unit_work, unit);
	}
	PG_FINALLY();
	{
		unit_set_current(unit->outer);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(unit->memory);
	unit->must_spool = unit->must_spool || (error != NULL && streaming_was_in_vain(unit, error));
	unit->is_streaming = unit->wrote_rejects = false;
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

	foreach (cell, unit->inputs)
	{
		const Input *input = lfirst(cell);

		if (input->rejects != NULL)
			rejects_free(input->rejects);
		chunk_store_free(input->stage_copy);
		spool_free(input->matches);
		evidence_free(input);
	}
	unit->inputs = unit->gates.results = NIL;
	unit->current = NULL;
	unit->error = NULL;
}

/* Tries the unit, and at once again without streaming if that was in vain. */
static bool
try_unit(Unit *unit)
{
	bool spooled = unit->must_spool;
	bool transient = try_once(unit);

	if (spooled || !unit->must_spool)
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
		ErrorData *line = message_create(unit->error->sqlerrcode, "try %d of %d: %s", try,
		                                 MAX_TRIES, unit->error->message);

		line->detail = unit->error->detail;
		run_log(unit->run, "warning", &unit->place, line);
		unit_forget_try(unit);
		unit->error = run_checkpoint_log(unit->run);
		if (unit->error == NULL)
			unit->error = transaction_sleep(pause, run_may_commit(unit->run));
		if (unit->error != NULL)
			break;
	}
}

/* Tries a unit again for as long as a validation asks for that. */
static void
try_until_validated(Unit *unit)
{
	for (try_patiently(unit); unit->error != NULL; try_patiently(unit))
	{
		ErrorData *error = unit->error;

		if (gates_will_retry(unit->run))
		{
			gates_record(&unit->gates, unit->run);
			unit_forget_try(unit);
		}
		if (gates_await_retry(unit->run, &unit->place, &error))
			continue;
		unit->error = error;
		return;
	}
}

void
unit_execute(Unit *unit)
{
	if (!cluster_arrange(unit))
		return;
	if (in_doubt_begin(unit))
		unit->error = run_checkpoint_log(unit->run);
	if (unit->error == NULL)
		try_until_validated(unit);
	in_doubt_end(unit);
}
