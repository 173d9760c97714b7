/* A reviewer's marks on sampled rows. */
#include "postgres.h"

#include "ledger/duty.h"
#include "pg/args.h"

static const char *const verdict_names[] = {"right", "wrong", NULL};

/* winnow.mark_sample */
SQL_FUNCTION(winnow_mark_sample)
{
	int verdict = call_choice(fcinfo, 1, verdict_names, -1);
	SqlResult *sample;

	call_require(fcinfo, 0);
	sample = store_run("SELECT owner FROM winnow._sample JOIN winnow._audited USING (audit_id) "
	                   "JOIN winnow._input USING (input_id) JOIN winnow._run USING (run_id) "
	                   "WHERE sample_id = $1",
	                   ARGS(arg_int(PG_GETARG_INT64(0))));
	if (sample->nrows == 0 || !duty_held((Oid) sql_int(sample, 0, "owner"), DUTY_ANY))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("you have no sampled row " INT64_FORMAT, PG_GETARG_INT64(0)),
		        errhint("winnow.audit_results has each row's sample_id."));
	duty_require((Oid) sql_int(sample, 0, "owner"), DUTY_REVIEWER, "mark a sampled row");
	store_run(
		"UPDATE winnow._sample SET verdict = $2, comment = $3, marked_by = $4, marked_at = now() "
		"WHERE sample_id = $1",
		ARGS(arg_int(PG_GETARG_INT64(0)), arg_text(verdict < 0 ? NULL : verdict_names[verdict]),
	         arg_text(call_text(fcinfo, 2)), arg_user()));
	PG_RETURN_VOID();
}
