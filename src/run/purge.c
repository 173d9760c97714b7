/* winnow.purge: removing old history, but for whatever is still open. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "ledger/batch.h"
#include "ledger/corrections.h"
#include "ledger/journal.h"
#include "ledger/planning.h"
#include "pg/args.h"
#include "pipeline/handover/handover.h"
#include "pipeline/keys/prune.h"

/*
 * The tables that are too large for foreign keys. The others follow their run or input by theirs.
 */
static const char *const input_tables[] = {"_reject", "_matched", "_warning",
                                           "_reason", "_step",    "_input"};
static const char *const run_tables[] = {"_gate", "_log", "_run"};

/*
 * The runs that must stay: with a reject that is open or that an undo would open, or the delivery
 * that one came from. Where one would be merged, its target's last delivery stays too, as that
 * tells whether the table's row may be newer. Nothing can come of the provisional rejects of a
 * batch that will never run. Mail that is yet to be sent keeps its run.
 */
#define NEEDED_RUNS                                                                                                                                       \
	"WITH open AS (SELECT j.*, coalesce(b.mode, t.mode) AS mode FROM ("                                                                                   \
	"    SELECT DISTINCT target, input_id, delivery_id, provisional FROM winnow._reject "                                                                 \
	"    WHERE state IN ('open', 'provisional', 'fixed') OR closed_by IN (SELECT run_id FROM winnow._journal)) AS j JOIN winnow._input USING (input_id) " \
	"  LEFT JOIN winnow._batch AS b USING (batch_id) LEFT JOIN winnow._target AS t ON t.name = j.target "                                                 \
	"  WHERE (provisional AND b.purged) IS NOT TRUE) "                                                                                                    \
	"SELECT run_id FROM winnow._input WHERE input_id IN ("                                                                                                \
	"  SELECT input_id FROM open UNION SELECT delivery_id FROM open UNION "                                                                               \
	"  SELECT max(input_id) FROM winnow._input AS n "                                                                                                     \
	"  WHERE n.target IN (SELECT target FROM open WHERE mode = 'merge') "                                                                                 \
	"  AND " INPUT_IS_DELIVERY " GROUP BY target) "                                                                                                       \
	"UNION SELECT run_id FROM winnow._notification JOIN winnow._mailer ON state = 'pending'"

#define DEFINITION_IS_UNUSED                                                                       \
	"NOT EXISTS (SELECT FROM winnow._evidence WHERE definition_id = d.definition_id)"

/* The ids of the caller's runs that can go. A run and those inside it go together or not at all. */
static SqlArg
old_runs(SqlArg cutoff, SqlArg user)
{
	SqlArg ids = {INT8ARRAYOID, 0, false};

	ids.value = sql_datum(
		store_run(
			"WITH RECURSIVE family AS ("
			"  SELECT run_id AS root, run_id FROM winnow._run WHERE parent_run_id IS NULL "
			"  AND started_at <= $1 AND pg_has_role($2::oid, owner, 'USAGE') UNION ALL "
			"  SELECT root, r.run_id FROM winnow._run AS r JOIN family AS f ON r.parent_run_id = f.run_id), "
			"judged AS (SELECT run_id, bool_or(needed.run_id IS NOT NULL "
			"  OR started_at + coalesce(duration, '0') > $1 OR NOT pg_has_role($2::oid, owner, 'USAGE') "
			"  OR status = 'waiting' OR (status IN ('queued', 'running') AND NOT winnow._interrupted(run_id))) "
			"  OVER (PARTITION BY root) AS stays "
			"  FROM family JOIN winnow._run USING (run_id) LEFT JOIN (" NEEDED_RUNS
			") AS needed USING (run_id)) "
			"SELECT ARRAY(SELECT run_id FROM judged WHERE NOT stays) AS ids",
			ARGS(cutoff, user)),
		0, "ids", &ids.isnull);
	return ids;
}

/* A run that stays for the sake of its rejects can no longer be undone. */
static void
remove_journals(SqlArg cutoff, SqlArg user)
{
	SqlResult *targets = store_run(
		"WITH gone AS (DELETE FROM winnow._journal WHERE journal_id = ANY (ARRAY("
		"  SELECT journal_id FROM winnow._journal AS n JOIN winnow._run USING (run_id) "
		"  WHERE started_at + coalesce(duration, '0') <= $1 AND pg_has_role($2::oid, owner, 'USAGE') "
		"  AND (status NOT IN ('queued', 'running') OR winnow._interrupted(run_id)) "
		"  ORDER BY journal_id FOR UPDATE OF n)) RETURNING target) SELECT DISTINCT target FROM gone",
		ARGS(cutoff, user));

	for (int i = 0; i < targets->nrows; i++)
		journals_prune_drift(sql_text(targets, i, "target"));
}

/* Removes runs with all that they recorded, and returns how many. */
static int64
remove_runs(SqlArg ids)
{
	uint64 removed = 0;

	/* Two purges meet here in one order, so that they cannot deadlock over the rows below. */
	store_run(
		"SELECT count(*) FROM (SELECT FROM winnow._run WHERE run_id = ANY ($1) ORDER BY run_id FOR UPDATE) AS locked",
		ARGS(ids));
	for (size_t i = 0; i < lengthof(input_tables); i++)
		store_run(psprintf("DELETE FROM winnow.%s WHERE input_id = ANY (ARRAY("
		                   "SELECT input_id FROM winnow._input WHERE run_id = ANY ($1)))",
		                   input_tables[i]),
		          ARGS(ids));
	for (size_t i = 0; i < lengthof(run_tables); i++)
		removed =
			store_run(psprintf("DELETE FROM winnow.%s WHERE run_id = ANY ($1)", run_tables[i]),
		              ARGS(ids))
				->processed;
	return (int64) removed;
}

/*
 * Removes the definitions that no run has. A run locks the one that it is about to name, and may
 * commit at any time, so they are looked at again once they are locked. A transaction's snapshot
 * would not show that run even then, so under one they are left for another purge.
 */
static void
remove_definitions(void)
{
	SqlResult *unused;

	if (IsolationUsesXactSnapshot())
		return;
	unused = store_run(
		"SELECT ARRAY(SELECT definition_id FROM winnow._definition AS d WHERE " DEFINITION_IS_UNUSED
		" FOR UPDATE SKIP LOCKED) AS ids",
		NULL);
	store_run(
		"DELETE FROM winnow._definition AS d WHERE definition_id = ANY ($1) AND " DEFINITION_IS_UNUSED,
		ARGS(arg_stored(unused, "ids")));
}

/* Removes the corrections that no longer apply, and that no remaining reject has in its history. */
static void
remove_corrections(SqlArg cutoff, SqlArg user)
{
	store_run(
		"DELETE FROM winnow._correction AS c WHERE state <> 'standing' "
		"AND coalesce(ended_at, made_at) <= $1 AND pg_has_role($2::oid, owner, 'USAGE') "
		"AND NOT EXISTS (SELECT FROM winnow._reject AS j WHERE j.reject_id = c.reject_id) "
		"AND NOT EXISTS (SELECT FROM winnow._reject AS j WHERE j.first_reject_id = c.first_reject_id)",
		ARGS(cutoff, user));
}

/* winnow.purge(older_than) */
SQL_FUNCTION(winnow_purge)
{
	SqlArg user = arg_role(GetUserId());
	TimestampTz now = GetCurrentTimestamp();
	SqlArg cutoff;
	SavedUserContext planning;
	int64 removed;

	call_require(fcinfo, 0);
	cutoff = arg_datum(
		TIMESTAMPTZOID,
		DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(0)));
	if (DatumGetTimestampTz(cutoff.value) > now)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("older_than must not be negative"));
	batches_purge(DatumGetTimestampTz(cutoff.value));
	planning = planning_in_bulk();
	remove_journals(cutoff, user);
	handovers_purge(DatumGetTimestampTz(cutoff.value));
	removed = remove_runs(old_runs(cutoff, user));
	batches_forget(DatumGetTimestampTz(cutoff.value));
	remove_definitions();
	remove_corrections(cutoff, user);
	user_context_leave(planning);
	key_maps_purge();
	PG_RETURN_INT64(removed);
}
