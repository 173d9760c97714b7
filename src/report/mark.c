/* A reviewer's marks on sampled rows. */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/args.h"

static const char *const verdict_names[] = {"right", "wrong", NULL};

/* winnow.mark_sample */
SQL_FUNCTION(winnow_mark_sample)
{
	int verdict = call_choice(fcinfo, 1, verdict_names, -1);
	SqlResult *marked;

	call_require(fcinfo, 0);
	marked = store_run(
		"UPDATE winnow._sample AS s SET verdict = $2, comment = $3, marked_by = $4::text, marked_at = now() "
		"FROM winnow._audited JOIN winnow._input USING (input_id) JOIN winnow._run USING (run_id) "
		"WHERE sample_id = $1 AND _audited.audit_id = s.audit_id AND pg_has_role($5::oid, owner, 'USAGE')",
		ARGS(arg_int(PG_GETARG_INT64(0)), arg_text(verdict < 0 ? NULL : verdict_names[verdict]),
	         arg_text(call_text(fcinfo, 2)), arg_text(GetUserNameFromId(GetUserId(), false)),
	         arg_role(GetUserId())));
	if (marked->processed == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("you have no sampled row " INT64_FORMAT, PG_GETARG_INT64(0)),
		        errhint("winnow.audit_results has each row's sample_id."));
	PG_RETURN_VOID();
}
