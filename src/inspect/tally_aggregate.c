/*
 * The aggregate by which check_table counts over any relation that the executor can read. It
 * gathers rows into a chunk, as a column of many is checked much faster than each row alone.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "inspect/tally.h"
#include "pg/args.h"
#include "pg/compat.h"
#include "value/span.h"

/* The state, the list, the indexes of the checks in it and the columns' names come first. */
#define FIRST_VALUE 4

/* One that came from a worker has only counts. */
typedef struct TallyState
{
	int ncounts;
	int64 *counts;
	Tally *tally;
	Chunk *waiting;
	TupleTableSlot *row;
} TallyState;

/* Makes a state with no rows counted. */
static TallyState *
state_create(int ncounts)
{
	TallyState *state = palloc0(sizeof(TallyState));

	state->ncounts = ncounts;
	state->counts = palloc0(sizeof(int64) * ncounts);
	return state;
}

/* Switches to the memory of the aggregate that calls, and returns the context that was current. */
static MemoryContext
enter_aggregate(FunctionCallInfo fcinfo)
{
	MemoryContext memory;

	if (!AggCheckCallContext(fcinfo, &memory))
		elog(ERROR, "not called as part of an aggregate");
	return MemoryContextSwitchTo(memory);
}

/* Compiles the checks that a call names. */
static TallyState *
state_for_call(FunctionCallInfo fcinfo)
{
	MemoryContext caller = enter_aggregate(fcinfo);
	List *names = call_list(fcinfo, 3);
	List *indexes = call_list(fcinfo, 2);
	TupleDesc desc = CreateTemplateTupleDesc(list_length(names));
	TallyState *state = state_create(list_length(indexes));
	Oid types[FUNC_MAX_ARGS];
	List *checks = NIL;
	Jsonb *list;
	ListCell *cell;

	if (PG_ARGISNULL(1) || desc->natts != PG_NARGS() - FIRST_VALUE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("only winnow.check_table calls this"));
	list = PG_GETARG_JSONB_P_COPY(1);
	for (int i = 0; i < desc->natts; i++)
	{
		types[i] = get_fn_expr_argtype(fcinfo->flinfo, FIRST_VALUE + i);
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL, types[i], -1, 0);
	}
	foreach (cell, indexes)
		checks = lappend(checks, check_from_json(list, pg_strtoint32(lfirst(cell))));
	state->tally = tally_create(checks, names, types);
	state->waiting = chunk_create(desc);
	state->row = ExecStoreVirtualTuple(MakeSingleTupleTableSlot(desc, &TTSOpsVirtual));
	MemoryContextSwitchTo(caller);
	return state;
}

/* Checks the rows that wait, and returns the counts. */
static int64 *
flush(TallyState *state)
{
	if (state->waiting != NULL)
		tally_chunk(state->tally, state->waiting, state->counts);
	return state->counts;
}

/* Takes a row. */
SQL_FUNCTION(winnow_tally_row)
{
	TallyState *state =
		PG_ARGISNULL(0) ? state_for_call(fcinfo) : (TallyState *) PG_GETARG_POINTER(0);

	for (int i = 0; i < state->waiting->width; i++)
	{
		state->row->tts_values[i] = PG_GETARG_DATUM(FIRST_VALUE + i);
		state->row->tts_isnull[i] = PG_ARGISNULL(FIRST_VALUE + i);
	}
	chunk_add_copy(state->waiting, state->row);
	if (chunk_is_full(state->waiting))
		flush(state);
	PG_RETURN_POINTER(state);
}

/* A worker's counts, as bytes. */
SQL_FUNCTION(winnow_tally_serialize)
{
	TallyState *state = (TallyState *) PG_GETARG_POINTER(0);

	PG_RETURN_BYTEA_P(
		cstring_to_text_with_len((char *) flush(state), (int) sizeof(int64) * state->ncounts));
}

/* Those bytes as a state. */
SQL_FUNCTION(winnow_tally_deserialize)
{
	Span bytes = span_of_datum(PG_GETARG_DATUM(0));
	TallyState *state = state_create(bytes.length / (int) sizeof(int64));

	memcpy(state->counts, bytes.data, sizeof(int64) * state->ncounts);
	PG_RETURN_POINTER(state);
}

/* Adds a worker's counts, if it had any row, to the others'. */
SQL_FUNCTION(winnow_tally_combine)
{
	TallyState *sum = PG_ARGISNULL(0) ? NULL : (TallyState *) PG_GETARG_POINTER(0);
	TallyState *more = PG_ARGISNULL(1) ? NULL : (TallyState *) PG_GETARG_POINTER(1);
	MemoryContext caller = enter_aggregate(fcinfo);

	if (sum == NULL && more != NULL)
		sum = state_create(more->ncounts);
	for (int i = 0; more != NULL && i < Min(sum->ncounts, more->ncounts); i++)
		sum->counts[i] += more->counts[i];
	MemoryContextSwitchTo(caller);
	fcinfo->isnull = sum == NULL;
	PG_RETURN_POINTER(sum);
}

/* The counts, as an array. */
SQL_FUNCTION(winnow_tally_final)
{
	TallyState *state = (TallyState *) PG_GETARG_POINTER(0);
	const int64 *counts = flush(state);
	Datum *elements = palloc(sizeof(Datum) * state->ncounts);

	for (int i = 0; i < state->ncounts; i++)
		elements[i] = Int64GetDatum(counts[i]);
	PG_RETURN_ARRAYTYPE_P(construct_array(elements, state->ncounts, INT8OID, sizeof(int64),
	                                      FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}
