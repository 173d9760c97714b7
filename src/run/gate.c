/* A target's validations. */
#include "postgres.h"

#include "utils/datum.h"

#include "ledger/place.h"
#include "run/unit.h"

#define SAMPLE_ROWS "10"

/* Runs a validation, and returns its result in the given memory. */
static GateRecord *
evaluate(const Validation *validation, MemoryContext memory)
{
	Persona persona = persona_enter_path(validation->search_path);
	GateRecord *gate = MemoryContextAllocZero(memory, sizeof(GateRecord));
	double started = clock_seconds();
	SqlResult *result;
	MemoryContext caller;

	validation_object(validation);
	place_enter("validation", validation->object);
	result = sql_run(
		psprintf("SELECT pg_catalog.count(*) AS rows, pg_catalog.jsonb_agg(found) "
	             "FILTER (WHERE n OPERATOR(pg_catalog.<=) " SAMPLE_ROWS ") AS sample "
	             "FROM (SELECT COALESCE(v.*) AS found, pg_catalog.row_number() OVER () AS n "
	             "FROM %s AS v) AS numbered",
	             validation->object),
		NULL);
	place_leave();
	persona_leave(persona);

	caller = MemoryContextSwitchTo(memory);
	gate->scope = pstrdup(validation->scope->name);
	gate->object = pstrdup(validation->object);
	gate->timing = timing_names[validation->timing];
	gate->rows = sql_int(result, 0, "rows");
	gate->passed = (gate->rows == 0) == (validation->purpose == PURPOSE_REQUIREMENT);
	gate->seconds = clock_seconds() - started;
	gate->sample.type = JSONBOID;
	gate->sample.value = sql_datum(result, 0, "sample", &gate->sample.isnull);
	if (!gate->sample.isnull)
		gate->sample.value = datumCopy(gate->sample.value, false, -1);
	MemoryContextSwitchTo(caller);
	return gate;
}

/* Runs the target's validations of one timing, and stops the unit at the first that fails. */
void
unit_pass_gates(Unit *unit, Timing timing)
{
	ListCell *cell;

	foreach (cell, validations_get(unit->target->scope, timing))
	{
		const Validation *validation = lfirst(cell);
		GateRecord *gate = evaluate(validation, unit->memory);
		MemoryContext caller = MemoryContextSwitchTo(unit->memory);

		unit->gates = lappend(unit->gates, gate);
		MemoryContextSwitchTo(caller);
		if (gate->passed)
			continue;
		place_enter("validation", gate->object);
		ereport(ERROR, errcode(ERRCODE_RUN_STOPPED),
		        errmsg_plural("validation %s of target \"%s\" failed: it returned %lld row",
		                      "validation %s of target \"%s\" failed: it returned %lld rows",
		                      gate->rows, gate->object, unit->target->name, (long long) gate->rows),
		        validation->comment ? errdetail_internal("%s", validation->comment) : 0,
		        gate->rows > 0 ? errhint("winnow.gates has a sample of them.") : 0);
	}
}
