/* Passing validations. */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "ledger/place.h"
#include "ledger/progress.h"
#include "pg/text.h"
#include "pipeline/plan.h"
#include "run/external.h"
#include "run/gate.h"

#define SAMPLE_ROWS "10"
#define SHOWN_VALUE_BYTES 500

/* Counts and samples the records that a query gives as "found". */
static SqlResult *
count_records(const char *query, bool skips_null, const SqlArg *args)
{
	return sql_run(
		psprintf(
			"SELECT pg_catalog.count(*) AS rows, pg_catalog.jsonb_agg(found) "
			"FILTER (WHERE n OPERATOR(pg_catalog.<=) " SAMPLE_ROWS ") AS sample "
			"FROM (SELECT found, pg_catalog.row_number() OVER () AS n FROM (%s) AS f%s) AS numbered",
			query, skips_null ? " WHERE NOT found IS NULL" : ""),
		args);
}

/* The records of a routine. One that always returns a row says "none" with NULLs. */
static SqlResult *
ask_routine(const Validation *validation)
{
	Oid routine = validation_object(validation);
	const char *call = validation_call(routine);
	SqlResult *output;

	if (call == NULL)
		return count_records(
			psprintf("SELECT COALESCE(v.*) AS found FROM (SELECT * FROM %s()) AS v",
		             validation->object),
			!get_func_retset(routine), NULL);
	output = sql_run(call, NULL);
	return count_records(
		"SELECT $1 AS found", true,
		ARGS(arg_datum(RECORDOID, heap_copy_tuple_as_datum(linitial(output->rows),
	                                                       BlessTupleDesc(output->desc)))));
}

/* Runs a validation, and gives its rows and sample. A plugin's output is put in *value too. */
static SqlResult *
ask(Run *run, const Validation *validation, char **value)
{
	if (validation->type == VALIDATION_PROCEDURE)
		return ask_routine(validation);
	if (validation->type == VALIDATION_VIEW)
	{
		validation_object(validation);
		return count_records(
			psprintf("SELECT COALESCE(v.*) AS found FROM %s AS v", validation->object), false,
			NULL);
	}
	*value = external_run(run, validation->object, validation->scope, validation->event,
	                      arg_stored(store_run("SELECT jsonb_build_object('timing', $1) AS more",
	                                           ARGS(arg_text(timing_names[validation->timing]))),
	                                 "more"));
	return count_records("SELECT COALESCE(v.*) AS found FROM (SELECT $1 AS value) AS v", true,
	                     ARGS(arg_text(**value ? *value : NULL)));
}

/* Runs a validation, and adds its result to the others. */
static GateRecord *
evaluate(Gates *gates, Run *run, const Validation *validation, char **value)
{
	SavedUserContext saved_user = user_context_enter_path(validation->search_path);
	GateRecord *gate = MemoryContextAllocZero(gates->memory, sizeof(GateRecord));
	bool fails_on_record =
		validation->purpose == PURPOSE_REQUIREMENT || validation->type == VALIDATION_EXTERNAL;
	double started = clock_seconds();
	SqlResult *result;
	MemoryContext caller;

	progress_step(0, "validation %s", validation->object);
	place_enter("validation", validation->object);
	result = ask(run, validation, value);
	place_leave();
	user_context_leave(saved_user);

	caller = MemoryContextSwitchTo(gates->memory);
	gate->scope = validation->event ? psprintf("%s.%s", validation->scope->name, validation->event)
	                                : pstrdup(validation->scope->name);
	gate->object = pstrdup(validation->object);
	gate->timing = timing_names[validation->timing];
	gate->disposition = disposition_names[validation->disposition];
	gate->rows = sql_int(result, 0, "rows");
	gate->passed = (gate->rows == 0) == fails_on_record;
	gate->seconds = clock_seconds() - started;
	gate->sample = arg_stored(result, "sample");
	if (!gate->sample.isnull)
		gate->sample.value = datumCopy(gate->sample.value, false, -1);
	gates->results = lappend(gates->results, gate);
	MemoryContextSwitchTo(caller);
	return gate;
}

/* Stops the work for a validation that has failed. */
static void
halt(Run *run, const Validation *validation, const GateRecord *gate, const char *value)
{
	const char *identity = psprintf("%s %s %s", gate->scope, gate->timing, gate->object);

	run->result.halt =
		(Halt){validation->disposition == DISPOSITION_RETRY ? HALT_RETRY : HALT_ABORT,
	           hash_bytes((const unsigned char *) identity, (int) strlen(identity)),
	           validation->retry_interval, validation->max_retries};
	place_enter("validation", gate->object);
	ereport(ERROR, errcode(ERRCODE_RUN_STOPPED),
	        errmsg("validation %s of %s failed: it returned %s", gate->object,
	               validation_gated(validation),
	               value ? psprintf("\"%s\"", text_shorten(value, SHOWN_VALUE_BYTES))
	                     : psprintf(INT64_FORMAT " row%s", gate->rows, gate->rows == 1 ? "" : "s")),
	        validation->comment ? errdetail_internal("%s", validation->comment) : 0,
	        gate->rows > 0 && value == NULL ? errhint("winnow.gates has a sample of them.") : 0);
}

/* Runs validations. Work that is considered complete is saved, so it must pass the rest too. */
bool
gates_pass(Gates *gates, Run *run, const List *validations)
{
	ListCell *cell;

	foreach (cell, validations)
	{
		const Validation *validation = lfirst(cell);
		char *value = NULL;
		const GateRecord *gate = evaluate(gates, run, validation, &value);

		if (gate->passed)
			continue;
		if (validation->disposition != DISPOSITION_CONSIDER_COMPLETE)
			halt(run, validation, gate, value);
		if (validation->timing == TIMING_PRE)
			return false;
	}
	return true;
}

/* Writes the results to the ledger, and forgets them. */
void
gates_record(Gates *gates, const Run *run)
{
	ListCell *cell;

	foreach (cell, gates->results)
		record_gate(run->record.id, lfirst(cell));
	gates->results = NIL;
}
