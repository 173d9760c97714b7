/* Recording fixes and write-offs, with their effect on the rejects. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"

#include "ledger/corrections.h"
#include "ledger/planning.h"

/* In the statements that correct rejects, $1 has their ids, $2 says why, and $3 who. */
#define CHOSEN "j.reject_id = ANY ($1) AND " REJECT_IS_OPEN

/* An error may depend on more than its path: on other rows, an expression or a filter. */
#define PATH_SUFFICES                                                                              \
	"f.path IS NOT NULL AND f.kind NOT IN ('unique', 'reject_together') AND NOT EXISTS ("          \
	"  SELECT FROM winnow._check AS c WHERE (c.target, c.name) = (j.target, f.\"check\") "         \
	"  AND (c.filter IS NOT NULL OR c.kind = 'expression'))"

/*
 * Records corrections. What follows gives each reject's, as e (name, old, new). A repeat that a
 * rule added could not be told from the row that it repeats, so its correction does not stand.
 */
#define RECORD                                                                                                         \
	"INSERT INTO winnow._correction (reject_id, first_reject_id, run_id, row_number, owner, "                          \
	"target, source, state, column_name, old_value, new_value, why, made_by, columns, "                                \
	"column_forms, delivered, record, added_digest, paths, paths_suffice, repeats) "                                   \
	"SELECT j.reject_id, coalesce(j.first_reject_id, j.reject_id), i.run_id, j.row_number, "                           \
	"j.owner, j.target, j.source, "                                                                                    \
	"CASE WHEN j.original IS NULL AND x.repeats IS NOT NULL THEN 'once' ELSE 'standing' END, "                         \
	"e.name, e.old, e.new, $2, $3, i.columns, i.column_forms, "                                                        \
	"coalesce(j.delivered, j.original), x.record, "                                                                    \
	"CASE WHEN j.original IS NULL AND j.transformed IS NOT NULL THEN j.row_digest END, x.paths, x.suffice, x.repeats " \
	"FROM winnow._reject AS j" WITH_INPUT ", LATERAL ("                                                                \
	"  SELECT min(f.value) FILTER (WHERE f.kind = 'malformed') AS record, "                                            \
	"  array_agg(f.path) FILTER (WHERE f.path <> '' AND f.kind <> 'reject_together') AS paths, "                       \
	"  array_agg(f.path) FILTER (WHERE " FINDING_IS_REPEAT ") AS repeats, "                                            \
	"  bool_and(" PATH_SUFFICES ") IS TRUE AS suffice "                                                                \
	"  FROM unnest(j.findings) AS f WHERE f.severity = 'error') AS x, "

/* Ends a statement's "made", and with it the earlier fixes of the same columns. */
#define REPLACING                                                                                     \
	"  RETURNING reject_id, first_reject_id, column_name), "                                          \
	"replaced AS (UPDATE winnow._correction SET state = 'replaced', ended_by = $3, "                  \
	"  ended_at = statement_timestamp() WHERE correction_id = ANY (ARRAY("                            \
	"    SELECT correction_id FROM made AS m, LATERAL (SELECT correction_id FROM winnow._correction " \
	"    WHERE (first_reject_id, column_name) = (m.first_reject_id, m.column_name) "                  \
	"    AND ended_at IS NULL OFFSET 0) AS earlier))) "

/*
 * For names in $4 and values in $5. A malformed record has no values as yet, so it starts from
 * nulls.
 */
static const char fix_statement[] =
	"WITH made AS (" RECORD "LATERAL ("
	"  SELECT name, j.original[array_position(i.columns, name)], new FROM unnest($4, $5) AS u (name, new)"
	") AS e (name, old, new) WHERE (e.old IS DISTINCT FROM e.new OR j.original IS NULL) AND " CHOSEN
		REPLACING "UPDATE winnow._reject AS j SET state = 'fixed', (delivered, original) = ("
	"  SELECT coalesce(j.delivered, j.original, winnow._rearrange('{}', '{}', i.columns)), "
	"  winnow._rearrange($5 || j.original, $4 || i.columns, i.columns) "
	"  FROM winnow._input AS i WHERE i.input_id = j.input_id) "
	"WHERE j.reject_id = ANY (ARRAY(SELECT reject_id FROM made))";

/* The same for a row that a rule added, which is known only as it was pushed. */
static const char fix_added_statement[] =
	"WITH made AS (" RECORD "LATERAL ("
	"  SELECT name, j.transformed[array_position(i.fields, name)], new FROM unnest($4, $5) AS u (name, new)"
	") AS e (name, old, new) WHERE e.old IS DISTINCT FROM e.new AND " CHOSEN REPLACING
	"UPDATE winnow._reject AS j SET state = 'fixed', transformed = ("
	"  SELECT winnow._rearrange($5 || j.transformed, $4 || i.fields, i.fields) "
	"  FROM winnow._input AS i WHERE i.input_id = j.input_id) "
	"WHERE j.reject_id = ANY (ARRAY(SELECT reject_id FROM made))";

static const char write_off_statement[] =
	"WITH made AS (" RECORD "(VALUES (NULL, NULL, NULL)) AS e (name, old, new) WHERE " CHOSEN ") "
	"UPDATE winnow._reject AS j SET state = 'written_off' WHERE " CHOSEN;

/* The state of a reject, j, that has no fix. */
#define UNFIXED_STATE "CASE WHEN j.provisional THEN 'provisional' ELSE 'open' END"

/*
 * Undoes the fix $1 in its row's open rejects. A malformed record may be left with no values again.
 */
static const char unfix_statement[] =
	"UPDATE winnow._reject AS j SET (original, state) = ("
	"  SELECT CASE WHEN fixed OR j.transformed IS NOT NULL OR j.delivery_id IS NOT NULL THEN unfixed END, "
	"  CASE WHEN fixed THEN 'fixed' ELSE " UNFIXED_STATE " END FROM winnow._input AS i, "
	"  winnow._rearrange(winnow._rearrange(j.delivered, i.columns, ARRAY[c.column_name]) || j.original, "
	"                    c.column_name || i.columns, i.columns) AS unfixed, "
	"  LATERAL (SELECT unfixed <> j.delivered) AS x (fixed) WHERE i.input_id = j.input_id) "
	"FROM winnow._correction AS c WHERE c.correction_id = $1 AND c.column_name IS NOT NULL "
	"AND (j.reject_id = c.first_reject_id OR j.first_reject_id = c.first_reject_id) "
	"AND j.delivered IS NOT NULL AND " REJECT_IS_OPEN;

/* Of a correction, c: its row is one that a rule added, and has a fix that has not ended. */
#define ADDED_IS_FIXED                                                                             \
	"EXISTS (SELECT FROM winnow._correction WHERE first_reject_id = c.first_reject_id "            \
	"AND added_digest IS NOT NULL AND column_name IS NOT NULL AND ended_at IS NULL)"

/* The same for a row that a rule added. The column's first fix has the value that the rule gave. */
static const char unfix_added_statement[] =
	"UPDATE winnow._reject AS j SET transformed = ("
	"  SELECT winnow._rearrange(f.old_value || j.transformed, c.column_name || i.fields, i.fields) "
	"  FROM winnow._input AS i, winnow._correction AS f WHERE i.input_id = j.input_id "
	"  AND (f.first_reject_id, f.column_name) = (c.first_reject_id, c.column_name) "
	"  ORDER BY f.correction_id LIMIT 1), "
	"state = CASE WHEN " ADDED_IS_FIXED " THEN 'fixed' ELSE " UNFIXED_STATE " END "
	"FROM winnow._correction AS c WHERE c.correction_id = $1 AND c.column_name IS NOT NULL "
	"AND (j.reject_id = c.first_reject_id OR j.first_reject_id = c.first_reject_id) "
	"AND c.added_digest IS NOT NULL AND " REJECT_IS_OPEN;

/*
 * Undoes the write-off $1. Deliveries do not supersede a reject that is written off, so it opens
 * again only if none since can have brought its row or, if it would be merged, its key. $2 says
 * whether its target merges.
 */
static const char reopen_statement[] =
	"UPDATE winnow._reject AS j "
	"SET state = CASE WHEN j.original <> j.delivered OR " ADDED_IS_FIXED
	" THEN 'fixed' ELSE " UNFIXED_STATE " END "
	"FROM winnow._correction AS c, winnow._input AS i WHERE c.correction_id = $1 "
	"AND c.column_name IS NULL AND j.reject_id = c.reject_id AND j.state = 'written_off' "
	"AND i.input_id = j.input_id AND NOT EXISTS (SELECT FROM winnow._input AS n "
	"  WHERE n.target = j.target AND n.input_id > coalesce(j.delivery_id, j.input_id) "
	"  AND (coalesce((SELECT mode IN ('merge', 'sync') FROM winnow._batch AS b WHERE b.batch_id = i.batch_id), $2) "
	"  OR (n.source = j.source AND i.batch_id IS NULL)) AND " INPUT_IS_DELIVERY ")";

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

/* Fixes rejects. */
int64
corrections_fix(SqlArg rejects, bool added, const List *names, const List *values, const char *why)
{
	return (int64) ledger_by_id(
			   added ? fix_added_statement : fix_statement,
			   ARGS(rejects, arg_text(why), arg_user(), arg_list(names), arg_values(values)))
	    ->processed;
}

/* Writes rejects off. */
int64
corrections_write_off(SqlArg rejects, const char *why)
{
	return (int64) ledger_by_id(write_off_statement, ARGS(rejects, arg_text(why), arg_user()))
	    ->processed;
}

/* Withdraws a correction. */
void
correction_withdraw(int64 correction_id, const char *why, bool target_merges)
{
	ledger_by_id(
		"UPDATE winnow._correction SET state = 'withdrawn', ended_at = statement_timestamp(), "
		"ended_by = $2, ended_why = $3 WHERE correction_id = $1",
		ARGS(arg_int(correction_id), arg_user(), arg_text(why)));
	ledger_by_id(unfix_statement, ARGS(arg_int(correction_id)));
	ledger_by_id(unfix_added_statement, ARGS(arg_int(correction_id)));
	ledger_by_id(reopen_statement, ARGS(arg_int(correction_id), arg_bool(target_merges)));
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
