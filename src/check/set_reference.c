/* Values that must be in a table: foreign keys, and references checks. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "check/set_depend.h"
#include "check/set_reference.h"
#include "ledger/place.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/deadline.h"
#include "pg/text.h"

typedef struct ReferenceCall
{
	const SetChecks *checks;
	const Reference *reference;
} ReferenceCall;

void
set_report_orphan(const SetChecks *checks, const Reference *reference, int64 row, const char *value)
{
	set_report(checks, &reference->label, row, value, "is not in %s",
	           get_rel_name(reference->parent));
}

/* The value is the query's last column. */
static void
report_orphan(TupleTableSlot *row, void *arg)
{
	const ReferenceCall *call = arg;

	set_report_orphan(call->checks, call->reference, DatumGetInt64(row->tts_values[0]),
	                  TextDatumGetCString(row->tts_values[row->tts_nvalid - 1]));
}

char *
set_reference_equal(const SetChecks *checks, const Reference *reference)
{
	List *ours = clause_columns("r", checks->typed, reference->values);
	List *theirs = clause_columns("p", reference->parent_desc, reference->parent_columns);
	StringInfo equal = makeStringInfo();

	for (int i = 0; i < list_length(ours); i++)
	{
		Form_pg_attribute parent =
			TupleDescAttr(reference->parent_desc, list_nth_int(reference->parent_columns, i));
		Form_pg_attribute value = TupleDescAttr(checks->typed, list_nth_int(reference->values, i));

		append_separator(equal, " AND ");
		generate_operator_clause(equal, list_nth(theirs, i), parent->atttypid,
		                         list_nth_oid(reference->operators, i), list_nth(ours, i),
		                         value->atttypid);
		if (OidIsValid(parent->attcollation) && OidIsValid(value->attcollation) &&
		    parent->attcollation != value->attcollation)
			appendStringInfo(equal, " COLLATE %s", generate_collation_name(parent->attcollation));
	}
	return equal->data;
}

/* The typed rows, r, whose parent is not in the table. */
static char *
rows_without_parent(const SetChecks *checks, const Reference *reference)
{
	const char *equal = set_reference_equal(checks, reference);

	return psprintf(
		"FROM winnow_rows AS r WHERE %s AND NOT EXISTS (SELECT FROM %s AS p WHERE %s)",
		set_subject(checks, reference->values, reference->filter),
		citus_lookup(reference->parent, reference->table, "p", "winnow_rows AS r", equal), equal);
}

/* The query that groups those rows with the input's rows that could be their parents. */
static char *
families_query(const SetChecks *checks, const Reference *reference)
{
	List *keys = clause_columns(NULL, checks->typed, reference->parent_columns);

	return psprintf(
		"SELECT _row, supports, NOT supports, pg_catalog.dense_rank() OVER (ORDER BY %1$s), value "
		"FROM (SELECT r._row, true AS supports, '' AS value, %1$s FROM winnow_rows AS r WHERE %2$s "
		"UNION ALL SELECT r._row, false, %3$s, %4$s %5$s) AS family ORDER BY %1$s, supports DESC",
		strings_join(keys, ", "), set_subject(checks, reference->parent_columns, -1),
		set_value_text(checks, reference->values),
		strings_join(clause_columns("r", checks->typed, reference->values), ", "),
		rows_without_parent(checks, reference));
}

void
set_reference_check(SetChecks *checks, const Reference *reference)
{
	Deadline deadline = {.limit = reference->time_limit};
	ReferenceCall call = {checks, reference};

	place_enter("check", reference->label.name);
	deadline_start(&deadline);
	if (reference->to_itself)
		dependency_add(checks, &reference->label, false, families_query(checks, reference),
		               report_orphan, &call);
	else
		set_query(checks,
		          psprintf("SELECT r._row, %s %s", set_value_text(checks, reference->values),
		                   rows_without_parent(checks, reference)),
		          NIL, report_orphan, &call);
	deadline_stop(&deadline);
}
