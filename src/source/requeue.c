/* What someone can do with a batch that has not loaded. Both wait for a run of its target. */
#include "postgres.h"

#include "catalog/read_options.h"
#include "pg/args.h"
#include "source/file.h"
#include "source/send.h"

/* The batch of the first argument, as it is once no run can change it. */
static Batch *
batch_for_change(FunctionCallInfo fcinfo, const char *verb)
{
	Batch *batch;
	Scope *scope;

	call_require(fcinfo, 0);
	batch = batch_get(PG_GETARG_INT64(0));
	duty_require(batch->owner, DUTY_OPERATOR, "change a batch");
	scope = scope_find(batch->target);
	if (scope != NULL)
		scope_hold(scope);
	batch = batch_get(PG_GETARG_INT64(0));
	if (batch->state == BATCH_LOADED)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("batch " INT64_FORMAT " has loaded, so it cannot be %s", batch->id, verb),
		        errhint("Its rejects can be fixed, or written off."));
	return batch;
}

/* Notes who changed a batch, and why. */
static void
change_state(const Batch *batch, BatchState state, const char *why)
{
	store_run(
		"UPDATE winnow._batch SET state = $2, why = $3, changed_by = $4, "
		"changed_at = clock_timestamp(), keep_until = NULL WHERE batch_id = $1",
		ARGS(arg_int(batch->id), arg_text(batch_state_names[state]), arg_text(why), arg_user()));
}

/* winnow.discard_batch(batch_id, why, forget) */
SQL_FUNCTION(winnow_discard_batch)
{
	Batch *batch = batch_for_change(fcinfo, "discarded");

	change_state(batch, BATCH_DISCARDED, call_required_text(fcinfo, 1));
	if (!call_bool(fcinfo, 2, false))
		PG_RETURN_VOID();
	batch_drop_bytes(batch->id);
	store_run(
		"WITH sent AS (DELETE FROM winnow._sent WHERE (target, source, batch_id) = ($2, $3, $1)) "
		"UPDATE winnow._batch SET purged = true WHERE batch_id = $1",
		ARGS(arg_int(batch->id), arg_text(batch->target), arg_text(batch->source)));
	PG_RETURN_VOID();
}

/* Gives a batch other bytes. The old ones still count as sent. */
static void
replace_bytes(Batch *batch, Span bytes)
{
	Content content = content_of_bytes(bytes);
	const char *name = "";
	int64 first_id;

	file_unpack(&content, &name);
	batch_drop_bytes(batch->id);
	batch_append(batch->id, content.bytes);
	first_id = send_seal(batch, content);
	if (first_id != batch->id)
		send_refuse_duplicate(batch, first_id);
}

/* Refuses a batch that has no whole file to read, or whose file has come again and loaded. */
static void
require_bytes(const Batch *batch)
{
	SqlResult *row = store_run(
		"SELECT checksum IS NULL AS unfinished, (SELECT max(later.batch_id) FROM winnow._batch AS later "
		"WHERE (later.target, later.source, later.checksum) = (b.target, b.source, b.checksum) "
		"AND later.batch_id > $1 AND later.state = 'loaded') AS loaded "
		"FROM winnow._batch AS b WHERE batch_id = $1",
		ARGS(arg_int(batch->id)));

	if (batch->purged || sql_bool(row, 0, "unfinished"))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the bytes of batch " INT64_FORMAT " %s", batch->id,
		               batch->purged ? "have been purged" : "were never all sent"),
		        errhint("Pass them as content."));
	if (!sql_is_null(row, 0, "loaded"))
		send_refuse_duplicate(batch, sql_int(row, 0, "loaded"));
}

/* winnow.requeue_batch(batch_id, content, options, why) */
SQL_FUNCTION(winnow_requeue_batch)
{
	Batch *batch = batch_for_change(fcinfo, "queued again");
	Source *source = send_source(psprintf("%s.%s", batch->target, batch->source));

	if (source->target->scope->owner != batch->owner)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the source of batch " INT64_FORMAT " has been dropped", batch->id));
	read_options(PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2));
	if (PG_ARGISNULL(1))
		require_bytes(batch);
	else
		replace_bytes(batch, span_of_datum(PG_GETARG_DATUM(1)));
	change_state(batch, BATCH_PENDING, call_text(fcinfo, 3));
	store_run("UPDATE winnow._batch SET options = coalesce($2, options), code = NULL, line = NULL, "
	          "message = NULL WHERE batch_id = $1",
	          ARGS(arg_int(batch->id), arg_passed(fcinfo, 2, JSONBOID)));
	PG_RETURN_VOID();
}
