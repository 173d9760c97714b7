/* What a rule can ask about, and do to, the batch that it is working on. */
#include "postgres.h"

#include "utils/datum.h"

#include "ledger/batch.h"
#include "pg/args.h"
#include "pipeline/input.h"
#include "source/fault.h"

/* A batch's facts, kept between the calls of one statement. */
typedef struct KnownFacts
{
	int64 batch_id;
	Datum facts;
} KnownFacts;

/*
 * The batch being worked on, or 0. Target rules and validations have one if the unit has no other.
 */
static int64
current_batch(void)
{
	const InputContext *context = context_current();

	if (context == NULL)
		return 0;
	if (context->state.current != NULL && context->state.current->reader != NULL)
		return context->state.current->reader->batch_id;
	return list_length(context->readers) == 1
	           ? ((const SourceReader *) linitial(context->readers))->batch_id
	           : 0;
}

/* Is a unit reading a file now or, past its inputs, has it read any? */
static bool
reads_batches(const InputContext *context)
{
	ListCell *cell;

	if (context->run.reprocess)
		return false;
	if (context->state.current != NULL && context->state.current->reader != NULL)
		return context->state.current->reader->batch_id != 0;
	foreach (cell, context->readers)
		if (((const SourceReader *) lfirst(cell))->batch_id != 0)
			return true;
	return false;
}

/* winnow.cancel_batch. Where the rows came from no file, it stops the run. */
SQL_FUNCTION(winnow_cancel_batch)
{
	Fault fault = {.code = call_required_text(fcinfo, 0), .message = call_required_text(fcinfo, 1)};

	if (context_current() == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("winnow.cancel_batch works only from inside a rule, while it runs"),
		        errdetail("A run would be cancelled [%s]: %s", fault.code, fault.message));
	if (reads_batches(context_current()))
		fault_raise(fault);
	ereport(ERROR, errcode(ERRCODE_RUN_STOPPED),
	        errmsg("a rule cancelled the load [%s]: %s", fault.code, fault.message));
}

/* winnow.batch_metadata */
SQL_FUNCTION(winnow_batch_metadata)
{
	int64 id = current_batch();
	KnownFacts *known = fcinfo->flinfo->fn_extra;

	if (id == 0)
		PG_RETURN_NULL();
	if (known == NULL || known->batch_id != id)
	{
		SqlArg facts = batch_facts(id);
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		if (known != NULL)
			pfree(DatumGetPointer(known->facts));
		else
			known = fcinfo->flinfo->fn_extra = palloc(sizeof(KnownFacts));
		*known = (KnownFacts){id, PointerGetDatum(PG_DETOAST_DATUM_COPY(facts.value))};
		MemoryContextSwitchTo(caller);
	}
	return datumCopy(known->facts, false, -1);
}
