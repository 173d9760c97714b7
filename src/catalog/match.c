/* Registering and reading matches. */
#include "postgres.h"

#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/match.h"
#include "pg/args.h"
#include "pg/expression.h"

/* The arguments of winnow.add_match. */
enum
{
	ARG_TARGET,
	ARG_NAME,
	ARG_SAME,
	ARG_CONDITION
};

List *
matches_get(const Target *target)
{
	SqlResult *rows =
		store_run("SELECT * FROM winnow._match WHERE target = $1 ORDER BY name COLLATE \"C\"",
	              ARGS(arg_text(target->name)));
	List *matches = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		MatchDef *match = palloc(sizeof(MatchDef));

		*match = (MatchDef){sql_text(rows, i, "name"), sql_list(rows, i, "same"),
		                    sql_text(rows, i, "condition"), settings_of(rows, i)};
		matches = lappend(matches, match);
	}
	return matches;
}

bool
target_merges_rows(const Target *target)
{
	return store_run(
			   "SELECT FROM winnow._match WHERE target = $1 UNION ALL "
			   "SELECT FROM winnow._current_key_map WHERE (target, kind) = ($1, 'filled') LIMIT 1",
			   ARGS(arg_text(target->name)))
	           ->nrows > 0;
}

static char *
match_label(const Target *target, const char *name)
{
	return psprintf("match \"%s\" of target \"%s\"", name, target->name);
}

/* Refuses expressions that the table cannot evaluate, or whose values cannot be compared. */
static void
require_expressions(const Target *target, const char *name, const List *same, const char *condition)
{
	ListCell *cell;

	if (same == NIL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s needs at least one expression in same", match_label(target, name)),
			errhint("Only rows that agree on those are compared, as in same => '{lower(email)}'."));
	foreach (cell, same)
		generated_query_analyze(psprintf("SELECT FROM %1$s WHERE %2$s IS NOT NULL GROUP BY %2$s",
		                                 target->relation,
		                                 expression_enclose("same", lfirst(cell))));
	if (condition != NULL)
		generated_query_analyze(psprintf("SELECT FROM %1$s AS a, %1$s AS b WHERE %2$s",
		                                 target->relation,
		                                 expression_enclose("condition", condition)));
}

/* winnow.add_match */
SQL_FUNCTION(winnow_add_match)
{
	const Target *target = target_of_scope(call_required_text(fcinfo, ARG_TARGET), true, NULL);
	const char *name = call_required_text(fcinfo, ARG_NAME);
	List *same = call_list(fcinfo, ARG_SAME);
	const char *condition = call_text(fcinfo, ARG_CONDITION);
	Settings settings = settings_current();

	name_validate("match", name);
	require_expressions(target, name, same, condition);
	define("winnow._match", match_label(target, name), 2,
	       FIELDS({"target", arg_text(target->name)}, {"name", arg_text(name)},
	              {"same", arg_list(same)}, {"condition", arg_text(condition)},
	              {"search_path", arg_text(settings.search_path)},
	              {"date_style", arg_text(settings.date_style)},
	              {"time_zone", arg_text(settings.time_zone)}));
	PG_RETURN_VOID();
}

/* winnow.alter_match */
SQL_FUNCTION(winnow_alter_match)
{
	const Target *target = target_of_scope(call_required_text(fcinfo, ARG_TARGET), true, NULL);
	const char *name = call_required_text(fcinfo, ARG_NAME);

	return redefine(fcinfo,
	                store_run("SELECT * FROM winnow._match WHERE target = $1 AND name = $2",
	                          ARGS(arg_text(target->name), arg_text(name))),
	                match_label(target, name), winnow_add_match);
}

/* winnow.drop_match */
SQL_FUNCTION(winnow_drop_match)
{
	const Target *target = target_of_scope(call_required_text(fcinfo, ARG_TARGET), true, NULL);
	const char *name = call_required_text(fcinfo, ARG_NAME);

	if (store_run("DELETE FROM winnow._match WHERE target = $1 AND name = $2",
	              ARGS(arg_text(target->name), arg_text(name)))
	        ->processed == 0)
		report_missing(match_label(target, name), call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
