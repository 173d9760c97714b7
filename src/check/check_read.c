/* Reading a target's registered checks. */
#include "postgres.h"

#include "check/validator_state.h"
#include "pg/args.h"
#include "pg/text.h"

/* How messages name a check. */
char *
check_title(const Target *target, const char *name)
{
	return psprintf("check \"%s\" of target \"%s\"", name, target->name);
}

/* A target's checks, in the order in which they were added. */
List *
checks_get(const Target *target)
{
	SqlResult *rows = store_run("SELECT * FROM winnow._check WHERE target = $1 ORDER BY position",
	                            ARGS(arg_text(target->name)));
	List *checks = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		CheckDef *check = palloc(sizeof(CheckDef));

		*check = (CheckDef){.title = check_title(target, sql_text(rows, i, "name")),
		                    .name = sql_text(rows, i, "name"),
		                    .path = sql_text(rows, i, "path"),
		                    .value = sql_text(rows, i, "value"),
		                    .severity = (Severity) choice_of(
								"severity", sql_text(rows, i, "severity"), severity_names),
		                    .filter = sql_text(rows, i, "filter"),
		                    .code = sql_text(rows, i, "code"),
		                    .label = sql_text(rows, i, "label"),
		                    .message = sql_text(rows, i, "message"),
		                    .full_path = sql_bool(rows, i, "full_path"),
		                    .time_limit = sql_seconds(rows, i, "time_limit"),
		                    .search_path = sql_text(rows, i, "search_path"),
		                    .columns = sql_list(rows, i, "columns")};
		check_complete(check, sql_text(rows, i, "kind"));
		checks = lappend(checks, check);
	}
	return checks;
}

/* The names of a target's registered checks. */
List *
checks_names(const Target *target)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, checks_get(target))
		names = lappend(names, unconstify(char *, ((const CheckDef *) lfirst(cell))->name));
	return names;
}
