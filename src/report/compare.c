/* winnow.compare. */
#include "postgres.h"

#include "funcapi.h"

#include "pg/args.h"
#include "report/report.h"

/* The ids of a run's inputs. */
SqlArg
report_inputs(int64 run_id)
{
	SqlResult *run = sql_run_kept("SELECT winnow._inputs_seen($1) AS ids FROM winnow.runs "
	                              "WHERE run_id OPERATOR(pg_catalog.=) $1",
	                              ARGS(arg_int(run_id)));
	SqlArg ids = {INT8ARRAYOID, 0, false};

	if (run->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("you have no run " INT64_FORMAT, run_id));
	ids.value = sql_datum(run, 0, "ids", &ids.isnull);
	return ids;
}

/* Passes a row on to the caller. */
static void
return_row(TupleTableSlot *row, void *result)
{
	tuplestore_puttupleslot(((ReturnSetInfo *) result)->setResult, row);
}

/* winnow.compare */
SQL_FUNCTION(winnow_compare)
{
	call_require(fcinfo, 0);
	call_require(fcinfo, 1);
	InitMaterializedSRF(fcinfo, 0);
	store_each("SELECT * FROM winnow._compare($1, $2)",
	           ARGS(report_inputs(PG_GETARG_INT64(0)), report_inputs(PG_GETARG_INT64(1))), NIL,
	           return_row, fcinfo->resultinfo);
	PG_RETURN_VOID();
}
