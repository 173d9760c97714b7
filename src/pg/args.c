/* Reading the arguments of SQL functions. */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/typcache.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "pg/args.h"
#include "pg/text.h"

/* The names that SQL declares for the arguments. */
List *
call_declared_names(FunctionCallInfo fcinfo)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	List *declared = NIL;
	Oid *types;
	char **names;
	char *modes;
	int count;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
	count = get_func_arg_info(tuple, &types, &names, &modes);
	ReleaseSysCache(tuple);
	for (int n = 0; n < count; n++)
		declared = lappend(declared, names ? names[n] : psprintf("$%d", n + 1));
	return declared;
}

/* An alter_* function hands its arguments on without "reset", so that one is not counted. */
char *
call_argument_name(FunctionCallInfo fcinfo, int n)
{
	List *names = call_declared_names(fcinfo);
	int reset = strings_find(names, "reset");

	return list_nth(names, reset >= 0 && n >= reset ? n + 1 : n);
}

/* Refuses a NULL argument. */
void
call_require(FunctionCallInfo fcinfo, int n)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("%s must not be null", call_argument_name(fcinfo, n)));
}

/* A text argument, or NULL. */
char *
call_text(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(n));
}

/* A text argument that must be given. */
char *
call_required_text(FunctionCallInfo fcinfo, int n)
{
	call_require(fcinfo, n);
	return call_text(fcinfo, n);
}

/* A text[] argument as a list of strings. */
List *
call_list(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NIL : strings_from_array(PG_GETARG_DATUM(n));
}

/* A boolean argument. */
bool
call_bool(FunctionCallInfo fcinfo, int n, bool otherwise)
{
	return PG_ARGISNULL(n) ? otherwise : PG_GETARG_BOOL(n);
}

/* A regclass or regrole argument, or InvalidOid. */
Oid
call_oid(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? InvalidOid : PG_GETARG_OID(n);
}

/* An interval argument, which must be positive, in seconds; 0 if it is not given. */
double
call_seconds(FunctionCallInfo fcinfo, int n)
{
	double seconds;

	if (PG_ARGISNULL(n))
		return 0;
	seconds = DatumGetFloat8(
		DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), PG_GETARG_DATUM(n)));
	if (seconds <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s must be more than zero", call_argument_name(fcinfo, n)));
	return seconds;
}

/* The position of a text argument among the NULL-terminated names. */
int
call_choice(FunctionCallInfo fcinfo, int n, const char *const *names, int otherwise)
{
	if (PG_ARGISNULL(n))
		return otherwise;
	return choice_of(call_argument_name(fcinfo, n), call_text(fcinfo, n), names);
}

/* Makes two arguments change places. */
void
call_swap(FunctionCallInfo fcinfo, int a, int b)
{
	NullableDatum first = fcinfo->args[a];

	fcinfo->args[a] = fcinfo->args[b];
	fcinfo->args[b] = first;
}

/* Adds a row to a set-returning function's result. */
void
call_return_row(FunctionCallInfo fcinfo, const SqlArg *columns)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	args_to_arrays(columns, values, nulls);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

const CallRecord *
call_record(FunctionCallInfo fcinfo, int n, void *(*prepare)(TupleDesc desc))
{
	HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(n);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Oid type = HeapTupleHeaderGetTypeId(header);
	int32 typmod = HeapTupleHeaderGetTypMod(header);
	CallRecord *record = fcinfo->flinfo->fn_extra;

	if (record == NULL || record->desc->tdtypeid != type || record->desc->tdtypmod != typmod)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		TupleDesc desc = lookup_rowtype_tupdesc_copy(type, typmod);

		record = palloc(sizeof(CallRecord));
		*record = (CallRecord){desc, prepare(desc), palloc(sizeof(Datum) * desc->natts),
		                       palloc(sizeof(bool) * desc->natts)};
		fcinfo->flinfo->fn_extra = record;
		MemoryContextSwitchTo(caller);
	}
	heap_deform_tuple(&tuple, record->desc, record->values, record->nulls);
	return record;
}
