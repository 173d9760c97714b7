/* winnow.compare. */
#include "postgres.h"

#include "funcapi.h"

#include "ledger/planning.h"
#include "pg/args.h"
#include "report/report.h"

/* Passes a row on to the caller. */
static void
return_row(TupleTableSlot *row, void *result)
{
	tuplestore_puttupleslot(((ReturnSetInfo *) result)->setResult, row);
}

/* winnow.compare */
SQL_FUNCTION(winnow_compare)
{
	SavedUserContext planning;
	SqlArg earlier;
	SqlArg later;

	call_require(fcinfo, 0);
	call_require(fcinfo, 1);
	earlier = report_inputs(PG_GETARG_INT64(0));
	later = report_inputs(PG_GETARG_INT64(1));
	InitMaterializedSRF(fcinfo, 0);
	planning = planning_in_bulk();
	store_each("SELECT * FROM winnow._compare($1, $2)", ARGS(earlier, later), NIL, return_row,
	           fcinfo->resultinfo);
	user_context_leave(planning);
	PG_RETURN_VOID();
}
