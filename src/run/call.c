/* winnow.run and winnow.try_run. */
#include "postgres.h"

#include "pg/args.h"
#include "pg/transaction.h"
#include "run/request.h"

/* winnow.run */
SQL_FUNCTION(winnow_run)
{
	char *scope = call_required_text(fcinfo, 0);
	RunOptions options = request_options(fcinfo);

	options.may_commit = call_may_commit(fcinfo);
	if (options.may_commit)
		transactions_begin();
	run_announce(run_scope(scope, &options, NULL));
	if (options.may_commit)
		transactions_end();
	PG_RETURN_VOID();
}

/* winnow.try_run */
SQL_FUNCTION(winnow_try_run)
{
	RunOptions options = request_options(fcinfo);

	return run_row(run_scope(call_required_text(fcinfo, 0), &options, NULL)->record.id);
}
