/* Which inputs and runs a report on a run is about. */
#include "postgres.h"

#include "ledger/record.h"
#include "report/report.h"

/* What a function of family.sql gives for a run, as the caller. */
static SqlArg
ids_of(const char *function, int64 run_id)
{
	record_run_require(run_id);
	return arg_stored(
		sql_run_kept(psprintf("SELECT winnow.%s($1) AS ids", function), ARGS(arg_int(run_id))),
		"ids");
}

/* The ids of a run's inputs. */
SqlArg
report_inputs(int64 run_id)
{
	return ids_of("_inputs_seen", run_id);
}

/* The ids of a run and of those inside it. */
SqlArg
report_runs(int64 run_id)
{
	return ids_of("_family", run_id);
}
