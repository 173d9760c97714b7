/* The ledger's side of an undo. */
#include "postgres.h"

#include "ledger/planning.h"
#include "ledger/undone.h"

#define FAMILY "ANY ((SELECT winnow._family($1))::bigint[])"

/* Of a reject: it is one of the run $1, for the target $2. */
#define IS_OWN                                                                                     \
	"input_id = ANY (ARRAY(SELECT input_id FROM winnow._input WHERE run_id = $1 AND target = $2 AND saved))"

/* Of a reject, j: that run closed it. */
#define WAS_CLOSED "j.closed_by = $1 AND j.target = $2 AND j.state IN ('superseded', 'reprocessed')"

List *
run_parts_standing(int64 run_id)
{
	SqlResult *rows = ledger_by_id(
		"SELECT run_id, target, EXISTS (SELECT FROM winnow._journal AS n WHERE n.run_id = p.run_id "
		"  AND n.target = p.target) AS has_journal FROM ("
		"  SELECT DISTINCT run_id, target FROM winnow._run JOIN winnow._input USING (run_id) "
		"  WHERE run_id = " FAMILY " AND saved AND undone_by IS NULL) AS p ORDER BY run_id DESC",
		ARGS(arg_int(run_id)));
	List *parts = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		RunPart *part = palloc(sizeof(RunPart));

		*part = (RunPart){sql_int(rows, i, "run_id"), sql_text(rows, i, "target"),
		                  sql_bool(rows, i, "has_journal")};
		parts = lappend(parts, part);
	}
	return parts;
}

void
run_lock_journals(int64 run_id)
{
	ledger_by_id("SELECT FROM winnow._journal WHERE run_id = " FAMILY
	             " ORDER BY journal_id FOR UPDATE",
	             ARGS(arg_int(run_id)));
}

int64
part_reprocessed_by(const RunPart *part)
{
	return sql_int(
		ledger_by_id(
			"SELECT max(closed_by + 0) FROM winnow._reject AS j WHERE " IS_OWN
			" AND closed_by <> $1 AND (SELECT kind FROM winnow._run WHERE run_id = j.closed_by) = 'reprocess'",
			ARGS(arg_int(part->run_id), arg_text(part->target))),
		0, "max");
}

/*
 * Where the run put a reject of its own in place of an older one, what has happened to the new one
 * since passes to the old: a later run's closing it, a write-off, and a fix.
 */
static void
hand_down_history(const SqlArg *args)
{
	SavedUserContext planning = planning_in_bulk();

	store_run_over(
		"WITH newer AS (SELECT n.*, i.columns FROM winnow._reject AS n JOIN winnow._input AS i USING (input_id) "
		"  WHERE " IS_OWN " AND state <> 'open'), "
		"older AS (SELECT j.*, i.columns FROM winnow._reject AS j JOIN winnow._input AS i USING (input_id) "
		"  WHERE " WAS_CLOSED " AND EXISTS (TABLE newer)), "
		"pair AS (SELECT DISTINCT ON (id) * FROM ("
		"  SELECT o.reject_id AS id, o.columns = n.columns AS is_copy, n.* FROM older AS o JOIN newer AS n "
		"  ON n.first_reject_id = coalesce(o.first_reject_id, o.reject_id) UNION ALL "
		"  SELECT o.reject_id, false, n.* FROM (SELECT *, row_number() OVER (PARTITION BY row_digest ORDER BY reject_id) AS nth FROM older) AS o "
		"  JOIN (SELECT reject_id AS newer_id, row_digest, row_number() OVER (PARTITION BY row_digest ORDER BY reject_id) AS nth FROM newer) AS r "
		"  USING (row_digest, nth) JOIN newer AS n ON n.reject_id = newer_id UNION ALL "
		"  SELECT o.reject_id, false, n.* FROM older AS o JOIN newer AS n ON n.key_digest = o.key_digest "
		"  AND NOT n.shares_key AND NOT o.shares_key) AS p ORDER BY id, is_copy DESC) "
		"UPDATE winnow._reject AS j SET closed_by = CASE WHEN p.state = 'fixed' THEN $1 ELSE p.closed_by END, "
		"closed_from = CASE WHEN p.state = 'fixed' THEN 'fixed' ELSE j.closed_from END, "
		"original = CASE WHEN p.state = 'fixed' THEN p.original ELSE j.original END, "
		"delivered = CASE WHEN p.state = 'fixed' THEN p.delivered ELSE j.delivered END "
		"FROM pair AS p WHERE j.reject_id = p.id AND (p.state <> 'fixed' OR is_copy)",
		args, NIL);
	user_context_leave(planning);
}

static void
settle_rejects(const SqlArg *args)
{
	hand_down_history(args);
	ledger_by_id(
		"UPDATE winnow._reject AS j SET state = closed_from, closed_by = NULL, closed_from = NULL WHERE " WAS_CLOSED,
		args);
	ledger_by_id("UPDATE winnow._reject SET state = 'undone', closed_by = NULL, closed_from = NULL "
	             "WHERE " IS_OWN " AND state <> 'written_off'",
	             args);
}

/* The bytes stay until a purge, so the batch can also be queued again. */
static void
discard_batches(const RunPart *part)
{
	ledger_by_id(
		"WITH undone AS (UPDATE winnow._batch SET state = 'discarded', why = format('run %s was undone', $1::bigint), "
		"  changed_by = $3, changed_at = clock_timestamp() WHERE batch_id = ANY (ARRAY("
		"    SELECT batch_id FROM winnow._input WHERE run_id = $1 AND target = $2 AND saved)) "
		"  AND run_id = $1 AND state = 'loaded' RETURNING *), "
		"seen AS (DELETE FROM winnow._collected AS c USING undone AS b WHERE (c.target, c.source) = (b.target, b.source) "
		"  AND right(c.path, length(b.name) + 1) = '/' || b.name) "
		"DELETE FROM winnow._sent AS s USING undone AS b "
		"WHERE (s.target, s.source, s.checksum, s.batch_id) = (b.target, b.source, b.checksum, b.batch_id)",
		ARGS(arg_int(part->run_id), arg_text(part->target), arg_user()));
}

void
part_mark_undone(const RunPart *part, int64 undo_run_id)
{
	const SqlArg *args = ARGS(arg_int(part->run_id), arg_text(part->target));

	settle_rejects(args);
	discard_batches(part);
	ledger_by_id(
		"UPDATE winnow._source SET has_loaded = false WHERE target = $2 AND has_loaded AND name IN ("
		"SELECT source FROM winnow._input JOIN winnow._run USING (run_id) WHERE run_id = $1 "
		"AND target = $2 AND saved AND kind NOT IN ('reprocess', 'rule'))",
		args);
	ledger_by_id("UPDATE winnow._run SET undone_by = $2 WHERE run_id = $1",
	             ARGS(arg_int(part->run_id), arg_int(undo_run_id)));
}

/* A run around it is undone with its last part, unless a purge has just removed that run. */
void
run_mark_undone(int64 run_id, int64 undo_run_id)
{
	while (run_id != 0 && run_parts_standing(run_id) == NIL)
	{
		ledger_by_id("UPDATE winnow._run SET undone_by = $2 WHERE run_id = " FAMILY
		             " AND undone_by IS NULL",
		             ARGS(arg_int(run_id), arg_int(undo_run_id)));
		run_id =
			sql_int(ledger_by_id("SELECT (SELECT parent_run_id FROM winnow._run WHERE run_id = $1)",
		                         ARGS(arg_int(run_id))),
		            0, "parent_run_id");
	}
}
