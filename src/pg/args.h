/* Reading the arguments of SQL functions, where NULL means "not given". */
#ifndef WINNOW_ARGS_H
#define WINNOW_ARGS_H

#include "fmgr.h"
#include "nodes/pg_list.h"

#include "pg/extension.h"
#include "pg/sql.h"

/*
 * Declares a function that SQL calls. Its body does not run on a database that awaits the
 * extension's update, where it might be declared with other arguments.
 */
#define SQL_FUNCTION(name)                                                                         \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	static Datum name##_body(PG_FUNCTION_ARGS);                                                    \
	Datum name(PG_FUNCTION_ARGS)                                                                   \
	{                                                                                              \
		if (unlikely(!extension_known_current))                                                    \
			extension_admit_call(#name);                                                           \
		return name##_body(fcinfo);                                                                \
	}                                                                                              \
	static Datum name##_body(PG_FUNCTION_ARGS)

extern void call_require(FunctionCallInfo fcinfo, int n);
extern char *call_text(FunctionCallInfo fcinfo, int n);
extern char *call_required_text(FunctionCallInfo fcinfo, int n);
extern List *call_list(FunctionCallInfo fcinfo, int n);
extern bool call_bool(FunctionCallInfo fcinfo, int n, bool otherwise);
extern Oid call_oid(FunctionCallInfo fcinfo, int n);
extern double call_seconds(FunctionCallInfo fcinfo, int n);
extern int call_choice(FunctionCallInfo fcinfo, int n, const char *const *names, int otherwise);
extern void call_swap(FunctionCallInfo fcinfo, int a, int b);
extern List *call_declared_names(FunctionCallInfo fcinfo);
extern char *call_argument_name(FunctionCallInfo fcinfo, int n);

/* A record that was passed, taken apart. */
typedef struct CallRecord
{
	TupleDesc desc;
	void *prepared;
	Datum *values;
	bool *nulls;
} CallRecord;

/* Reads an argument of any row type. What "prepare" makes of that type is kept for later calls. */
extern const CallRecord *call_record(FunctionCallInfo fcinfo, int n,
                                     void *(*prepare)(TupleDesc desc));

/* Adds a row to the result of a function that has called InitMaterializedSRF. */
extern void call_return_row(FunctionCallInfo fcinfo, const SqlArg *columns);

#endif
