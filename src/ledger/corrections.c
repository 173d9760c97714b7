/* Recording fixes and write-offs, with their effect on the rejects. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "ledger/corrections.h"

/* In the statements that correct rejects, $1 has their ids, $2 says why, and $3 who. */
#define CHOSEN "j.reject_id = ANY ($1) AND " REJECT_IS_OPEN

/*
 * Records a correction, e, of each reject. A row that a rule added is never delivered again. An
 * error may depend on more than its path: on other rows, an expression or a filter.
 */
#define RECORD(e)                                                                                                               \
	"INSERT INTO winnow._correction (reject_id, first_reject_id, run_id, row_number, owner, target, "                           \
	"source, state, column_name, old_value, new_value, why, made_by, columns, column_forms, "                                   \
	"delivered, record, paths, paths_suffice, repeats) "                                                                        \
	"SELECT j.reject_id, coalesce(j.first_reject_id, j.reject_id), i.run_id, j.row_number, j.owner, "                           \
	"j.target, j.source, CASE WHEN j.original IS NULL AND x.record IS NULL THEN 'once' ELSE 'standing' END, "                   \
	"e.name, e.old, e.new, $2, $3, i.columns, i.column_forms, coalesce(j.delivered, j.original), "                              \
	"x.record, x.paths, x.suffice, x.repeats "                                                                                  \
	"FROM winnow._reject AS j JOIN winnow._input AS i USING (input_id), LATERAL (" e                                            \
	") AS e, LATERAL ("                                                                                                         \
	"  SELECT min(f.value) FILTER (WHERE f.kind = 'malformed') AS record, "                                                     \
	"  array_agg(f.path) FILTER (WHERE f.path IS NOT NULL AND f.kind <> 'reject_together') AS paths, "                          \
	"  array_agg(f.path) FILTER (WHERE " FINDING_IS_REPEAT ") AS repeats, "                                                     \
	"  bool_and(f.path IS NOT NULL AND f.kind NOT IN ('unique', 'reject_together') AND ((j.target, f.\"check\") NOT IN ("       \
	"    SELECT target, name FROM winnow._check WHERE filter IS NOT NULL OR kind = 'expression')) IS TRUE) IS TRUE AS suffice " \
	"  FROM unnest(j.findings) AS f WHERE f.severity = 'error') AS x WHERE " CHOSEN

/* The columns that a fix changes, for names in $4 and values in $5. */
#define EDITS                                                                                      \
	"SELECT name, old, new FROM unnest($4, $5) AS u (name, new), "                                 \
	"LATERAL (SELECT j.original[array_position(i.columns, name)]) AS o (old) "                     \
	"WHERE old IS DISTINCT FROM new OR j.original IS NULL"

/* The role to be recorded. */
static SqlArg
arg_user(void)
{
	return arg_text(GetUserNameFromId(GetUserId(), false));
}

/* A text[] of strings, some of which may be NULL. */
static SqlArg
arg_values(const List *values)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, values)
		accumArrayResult(array, arg_text(lfirst(cell)).value, lfirst(cell) == NULL, TEXTOID,
		                 CurrentMemoryContext);
	return arg_datum(TEXTARRAYOID, makeArrayResult(array, CurrentMemoryContext));
}

/* Fixes rejects. A malformed record has no values as yet, so its fix starts from nulls. */
int64
corrections_fix(SqlArg rejects, const List *names, const List *values, const char *why)
{
	return (int64) store_run(
			   "WITH made AS (" RECORD(
				   EDITS) " RETURNING reject_id, first_reject_id, column_name), "
						  "replaced AS (UPDATE winnow._correction AS c SET state = 'replaced', ended_by = $3, "
						  "  ended_at = statement_timestamp() FROM made AS m WHERE c.state = 'standing' "
						  "  AND (c.first_reject_id, c.column_name) = (m.first_reject_id, m.column_name)) "
						  "UPDATE winnow._reject AS j SET state = 'fixed', "
						  "delivered = coalesce(j.delivered, j.original, winnow._rearrange('{}', '{}', i.columns)), "
						  "original = winnow._rearrange($5 || j.original, $4 || i.columns, i.columns) "
						  "FROM winnow._input AS i WHERE i.input_id = j.input_id "
						  "AND j.reject_id = ANY (ARRAY(SELECT reject_id FROM made))",
			   ARGS(rejects, arg_text(why), arg_user(), arg_list(names), arg_values(values)))
	    ->processed;
}

/* Writes rejects off. */
int64
corrections_write_off(SqlArg rejects, const char *why)
{
	return (int64) store_run(
			   "WITH made AS (" RECORD(
				   "SELECT NULL AS name, NULL AS old, NULL AS new") ") "
																	"UPDATE winnow._reject AS j SET state = 'written_off' WHERE " CHOSEN,
			   ARGS(rejects, arg_text(why), arg_user()))
	    ->processed;
}

/* The state of a reject, j, that is neither closed nor written off, given its values. */
#define STATE_FOR(original)                                                                        \
	"CASE WHEN " original                                                                          \
	" <> j.delivered THEN 'fixed' WHEN j.provisional THEN 'provisional' ELSE 'open' END"

/* A reject's values without the fix c. */
#define UNFIXED                                                                                         \
	"winnow._rearrange(winnow._rearrange(j.delivered, i.columns, ARRAY[c.column_name]) || j.original, " \
	"c.column_name || i.columns, i.columns)"

/* What stands for the values of a malformed record, j, while it is fixed. */
#define NOTHING_READ                                                                               \
	"CASE WHEN j.transformed IS NULL AND j.delivery_id IS NULL THEN j.delivered END"

/*
 * Withdraws a correction. Deliveries do not supersede a reject that is written off, so it opens
 * again only if none since can have brought its row or replaced its values.
 */
void
correction_withdraw(int64 correction_id, const char *why, bool target_merges)
{
	store_run(
		"UPDATE winnow._correction SET state = 'withdrawn', ended_at = statement_timestamp(), "
		"ended_by = $2, ended_why = $3 WHERE correction_id = $1",
		ARGS(arg_int(correction_id), arg_user(), arg_text(why)));
	store_run(
		"UPDATE winnow._reject AS j SET original = nullif(" UNFIXED ", " NOTHING_READ
		"), state = " STATE_FOR(
			UNFIXED) " FROM winnow._correction AS c, winnow._input AS i WHERE c.correction_id = $1 "
					 "AND (j.target, j.source, j.owner) = (c.target, c.source, c.owner) AND " REJECT_IS_OPEN
					 " AND c.first_reject_id IN (j.reject_id, j.first_reject_id) AND i.input_id = j.input_id "
					 "AND c.column_name IS NOT NULL AND j.delivered IS NOT NULL",
		ARGS(arg_int(correction_id)));
	store_run(
		"UPDATE winnow._reject AS j SET state = " STATE_FOR(
			"j.original") " FROM winnow._correction AS c, winnow._input AS i WHERE c.correction_id = $1 "
						  "AND c.column_name IS NULL AND j.reject_id = c.reject_id AND j.state = 'written_off' "
						  "AND i.input_id = j.input_id AND NOT EXISTS (SELECT FROM winnow._input AS n "
						  "  WHERE n.target = j.target AND n.input_id > coalesce(j.delivery_id, j.input_id) "
						  "  AND ($2 OR (n.source = j.source AND i.batch_id IS NULL)) AND " INPUT_IS_DELIVERY
						  ")",
		ARGS(arg_int(correction_id), arg_bool(target_merges)));
}

/* Ends corrections that no longer fit their row. */
void
corrections_lapse(Spool *lapsed)
{
	if (lapsed->count > 0)
		store_run_over(
			psprintf("UPDATE winnow._correction SET state = 'lapsed', ended_at = clock_timestamp() "
		             "WHERE correction_id IN (TABLE %s)",
		             lapsed->name),
			NULL, list_make1(lapsed));
}
