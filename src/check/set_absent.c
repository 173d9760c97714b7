/* Keeping a value that a record lacks from erasing a stored one. */
#include "postgres.h"

#include "utils/builtins.h"

#include "check/set_absent.h"
#include "pg/relation.h"

typedef struct ColumnCall
{
	const SetChecks *checks;
	const char *name;
} ColumnCall;

static void
report_absent(TupleTableSlot *row, void *arg)
{
	const ColumnCall *call = arg;

	set_report(
		call->checks,
		&(CheckLabel){
			.name = psprintf("%s.absent", call->name), .path = call->name, .kind = "absent"},
		DatumGetInt64(row->tts_values[0]), NULL,
		"the record has no such key, and the table has a value; set the option absent to \"keep\" or \"null\"");
}

static void
check_column(SetChecks *checks, int column)
{
	const Binding *binding = checks->binding;
	ColumnCall call = {checks, desc_name(binding->columns, column)};
	Spool *lacking = spool_create("winnow_lacking", checks->typed);
	const TupleTableSlot *row;

	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
		if (row->tts_isnull[column] && rowset_has(checks->fates->changed, typed_row_number(row)) &&
		    !rowset_has(checks->fates->unchanged, typed_row_number(row)) &&
		    !(checks->deletes != NULL && rowset_has(checks->deletes, typed_row_number(row))) &&
		    value_is_absent(checks->absences, column, typed_row_number(row), false))
			spool_put(lacking, row->tts_values, row->tts_isnull);
	if (lacking->count > 0)
		set_query(
			checks,
			psprintf(
				"SELECT r._row FROM winnow_lacking AS r JOIN %s AS t ON %s WHERE t.%s IS DISTINCT FROM NULL",
				binding->source->target->relation, set_same_key(checks),
				quote_identifier(call.name)),
			list_make1(lacking), report_absent, &call);
	spool_free(lacking);
}

static bool
is_ever_absent(const Absences *absences, int column)
{
	for (int i = -1;
	     *absences->rows != NULL && (i = bms_next_member(absences->feeding[column], i)) >= 0;)
		if ((*absences->rows)[i] != NULL)
			return true;
	return false;
}

void
set_absent_check(SetChecks *checks)
{
	ListCell *cell;

	if (checks->absences == NULL || checks->fates->changed->count == 0)
		return;
	foreach (cell, checks->binding->supplied)
		if (is_ever_absent(checks->absences, lfirst_int(cell)))
			check_column(checks, lfirst_int(cell));
}
