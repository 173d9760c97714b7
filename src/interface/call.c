/* winnow.run and winnow.try_run. */
#include "postgres.h"

#include "interface/interface.h"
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
	run_announce(run_any(scope, &options));
	if (options.may_commit)
		transactions_end();
	PG_RETURN_VOID();
}

/* winnow.try_run */
SQL_FUNCTION(winnow_try_run)
{
	RunOptions options = request_options(fcinfo);

	return run_result(run_any(call_required_text(fcinfo, 0), &options));
}
