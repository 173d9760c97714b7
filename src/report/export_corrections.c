/* winnow.add_corrections: taking in the standing fixes and write-offs of an export. */
#include "postgres.h"

#include "catalog/target.h"
#include "ledger/planning.h"
#include "pg/args.h"

/* Refuses anything but what an export writes. */
static void
require_fit(SqlArg corrections)
{
	const char *hint = "Give the list as winnow.export wrote it.";
	SqlResult *unfit;

	if (store_run("SELECT WHERE jsonb_typeof($1) <> 'array' OR $1 @? 'strict $[*] ? "
	              "(@.type() != \"array\" || exists(@[*] ? (@.type() != \"object\")))'",
	              ARGS(corrections))
	        ->nrows > 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"corrections\" must be a JSON array with an array of objects for each row"),
			errhint("%s", hint));
	unfit = store_run("SELECT winnow._unfit_correction($1) AS line", ARGS(corrections));
	if (!sql_is_null(unfit, 0, "line"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("element %s of \"corrections\" is not valid", sql_text(unfit, 0, "line")),
		        errdetail("Each correction needs \"row\", \"why\", and one of \"delivered\", "
		                  "\"record\" and \"added\". A row has one for a column."),
		        errhint("%s", hint));
}

/* winnow.add_corrections */
SQL_FUNCTION(winnow_add_corrections)
{
	const Source *source = source_get_for_edit(call_required_text(fcinfo, 0));
	SqlArg corrections = arg_passed(fcinfo, 1, JSONBOID);
	SavedUserContext planning;
	SqlResult *added;

	call_require(fcinfo, 1);
	require_fit(corrections);
	planning = planning_in_bulk();
	added = store_run(
		"SELECT winnow._add_corrections($1, $2, $3, $4) AS count",
		ARGS(arg_text(source->target->name), arg_text(source->name), corrections, arg_user()));
	user_context_leave(planning);
	PG_RETURN_INT64(sql_int(added, 0, "count"));
}
