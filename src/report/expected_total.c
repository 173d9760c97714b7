/* The figure that the old system gives for a control total. */
#include "postgres.h"

#include "ledger/duty.h"
#include "pg/args.h"
#include "report/report.h"

/* winnow.expect_total(run_id, target, name, amount). A group that has no rows may be named too. */
SQL_FUNCTION(winnow_expect_total)
{
	const char *target = call_required_text(fcinfo, 1);
	const char *name = call_required_text(fcinfo, 2);
	SqlResult *input;

	call_require(fcinfo, 0);
	input = store_run(
		"SELECT input_id, owner FROM winnow._total JOIN winnow._input USING (input_id) JOIN winnow._run USING (run_id) "
		"WHERE input_id = ANY ($1) AND target = $2 AND split_part(name, ': ', 1) = split_part($3, ': ', 1) "
		"AND (name = $3 OR strpos(name, ': ') > 0 AND strpos($3, ': ') > 0) ORDER BY input_id DESC LIMIT 1",
		ARGS(report_inputs(PG_GETARG_INT64(0)), arg_text(target), arg_text(name)));
	if (input->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("run " INT64_FORMAT " has no total \"%s\" of target \"%s\"",
		               PG_GETARG_INT64(0), name, target),
		        errhint("winnow.control_totals lists those that it has."));
	duty_require((Oid) sql_int(input, 0, "owner"), DUTY_REVIEWER, "give the figure for a total");
	store_run(
		"INSERT INTO winnow._expected_total VALUES ($1, $2, $3, $4) ON CONFLICT (input_id, name) "
		"DO UPDATE SET amount = $3, given_by = $4",
		ARGS(arg_stored(input, "input_id"), arg_text(name), arg_passed(fcinfo, 3, NUMERICOID),
	         arg_user()));
	PG_RETURN_VOID();
}
