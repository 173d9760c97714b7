/*
 * Keeping rows from arriving twice on another server. That server commits before this one, so a
 * unit that writes there first commits a mark, which its own commit removes. A mark that is left,
 * by a failed commit or a crash, puts its source in doubt. Where the run may not commit before the
 * unit, a background worker commits the mark, just before the transaction's own commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/triggers.h"
#include "pg/args.h"
#include "pg/autonomous.h"
#include "pg/foreign.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "run/in_doubt.h"

/* A mark that waits for the commit. It is void if its subtransaction has been rolled back. */
typedef struct LateMark
{
	TransactionId xid;
	int64 run_id;
	const char *values; /* as SQL */
} LateMark;

/* In TopTransactionContext. */
static List *late_marks;

/* The unit in hand that has made marks, and their time, which tells them from older ones. */
static const InputContext *marking_context;
static TimestampTz marked_at;

/* Whether the last such unit failed, and so sent nothing. */
static bool last_unit_failed;

static SqlArg
arg_marked_at(void)
{
	return arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(marked_at));
}

static bool
has_foreign_parts(Oid relid)
{
	return OidIsValid(relid) && foreign_parts(relid) != NIL;
}

static bool
moves_to_foreign_table(const Target *target)
{
	SqlResult *rows =
		store_run("SELECT move_to FROM winnow._rule WHERE target = $1 AND move_to IS NOT NULL",
	              ARGS(arg_text(target->name)));

	for (int i = 0; i < rows->nrows; i++)
		if (has_foreign_parts(relation_peek(sql_text(rows, i, "move_to"))))
			return true;
	return false;
}

static bool
writes_to_other_server(const Target *target)
{
	return has_foreign_parts(target_find_relation(target)) || moves_to_foreign_table(target);
}

static void
commit_late_marks(void)
{
	const char *time = psprintf("timestamptz '2000-01-01 00:00Z' + interval '" INT64_FORMAT " us'",
	                            GetCurrentTimestamp());
	List *rows = NIL;
	List *run_ids = NIL;
	ListCell *cell;

	foreach (cell, late_marks)
	{
		const LateMark *mark = lfirst(cell);

		if (!TransactionIdIsCurrentTransactionId(mark->xid))
			continue;
		rows =
			lappend(rows, psprintf("(%s, " INT64_FORMAT ", %s)", mark->values, mark->run_id, time));
		run_ids = lappend(run_ids, psprintf(INT64_FORMAT, mark->run_id));
	}
	if (rows != NIL &&
	    !autonomous_unless_committed(
			psprintf("INSERT INTO winnow._in_doubt VALUES %s ON CONFLICT DO NOTHING",
	                 strings_join(rows, ", ")),
			psprintf("DELETE FROM winnow._in_doubt WHERE run_id IN (%s) AND marked_at = %s",
	                 strings_join(run_ids, ", "), time)))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
			errmsg("could not record that rows are about to be committed on another server"),
			errdetail(
				"That takes a background worker. None was free, or it failed; the server's log says why."),
			errhint(
				"Nothing was saved on any server. Try again, raise max_worker_processes, or use a top-level CALL."));
}

static void
at_transaction_event(XactEvent event, void *arg pg_attribute_unused())
{
	if (event == XACT_EVENT_PRE_COMMIT && late_marks != NIL)
		commit_late_marks();
	late_marks = NIL;
}

/* The newest callback is called first, and ours must come before the wrapper's, which commits. */
static void
precede_other_commits(void)
{
	UnregisterXactCallback(at_transaction_event, NULL);
	RegisterXactCallback(at_transaction_event, NULL);
}

static void
add_late_mark(const Input *input)
{
	const InputContext *context = input->context;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	LateMark *mark = palloc(sizeof(LateMark));

	*mark = (LateMark){GetCurrentTransactionId(), context->run.record->id,
	                   psprintf("%s, %s, " INT64_FORMAT ", %s",
	                            quote_literal_cstr(context->target->name),
	                            quote_literal_cstr(input->source->name),
	                            context->run.reprocess ? 0 : input->record.batch_id,
	                            context->run.reprocess ? "true" : "false")};
	precede_other_commits();
	late_marks = lappend(late_marks, mark);
	MemoryContextSwitchTo(caller);
}

bool
in_doubt_begin(const Unit *unit)
{
	const Run *run = unit->run;
	ListCell *cell;

	marking_context = NULL;
	if (!run_may_commit(run) || unit->context.readers == NIL ||
	    !writes_to_other_server(unit->target))
		return false;
	marked_at = GetCurrentTimestamp();
	foreach (cell, unit->context.readers)
	{
		const SourceReader *reader = lfirst(cell);

		store_run("INSERT INTO winnow._in_doubt VALUES ($1, $2, $3, $4, $5, $6)",
		          ARGS(arg_text(unit->target->name), arg_text(reader->source->name),
		               arg_int(run->options.reprocess ? 0 : reader->batch_id),
		               arg_bool(run->options.reprocess), arg_int(run->record.id), arg_marked_at()));
	}
	marking_context = &unit->context;
	return true;
}

static void
remove_own_marks(int64 run_id)
{
	store_run("DELETE FROM winnow._in_doubt WHERE run_id = $1 AND marked_at = $2",
	          ARGS(arg_int(run_id), arg_marked_at()));
}

void
in_doubt_end(const Unit *unit)
{
	if (late_marks != NIL)
		precede_other_commits();
	if (&unit->context != marking_context)
		return;
	remove_own_marks(unit->run->record.id);
	marking_context = NULL;
	last_unit_failed = unit->result.error != NULL;
}

void
in_doubt_forget(const Run *run)
{
	if (last_unit_failed)
		remove_own_marks(run->record.id);
}

/* Do rows arrive under the key that they were pushed with? A trigger on either server may set it.
 */
static bool
keeps_key(const Binding *binding)
{
	const List *names = desc_names(desc_select(binding->columns, binding->key));
	ListCell *cell;

	foreach (cell, binding->remotes)
		if (!triggers_spare_remote(lfirst(cell), false, names))
			return false;
	return binding->key != NIL && !binding->insert_decides;
}

/* A source key is of no help: the key map, which it matches by, went with the failed commit. */
static bool
can_be_repeated(const Input *input)
{
	const Target *target = input->context->target;

	return !moves_to_foreign_table(target) &&
	       (target->mode == MODE_REPLACE ||
	        (target->mode != MODE_APPEND && keeps_key(input->binding) &&
	         input->source->key == NIL));
}

/* Keeps the rows of a mark from being read again. */
static void
count_as_arrived(const Target *target, const SqlResult *marks, int n)
{
	int64 batch_id = sql_int(marks, n, "batch_id");
	const Source *source = target_find_source(target, sql_text(marks, n, "source"));

	if (sql_bool(marks, n, "is_reprocess"))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("run " INT64_FORMAT " reprocessed rejects, which are still open",
		               sql_int(marks, n, "run_id")),
		        errhint("Write off those that arrived, then say that 'none' of the others did."));
	if (source != NULL && source->watermark != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("source \"%s\" has a watermark, which that commit did not move", source->scope),
			errhint(
				"Give winnow.set_watermark the last value that arrived, then say that 'none' of the later rows did."));
	if (batch_id != 0)
		sql_run(
			"SELECT winnow.discard_batch(batch_id, $2) FROM winnow.batches "
			"WHERE batch_id OPERATOR(pg_catalog.=) $1 AND state OPERATOR(pg_catalog.=) ANY ('{pending,blocked}')",
			ARGS(arg_int(batch_id), arg_text(psprintf("its rows arrived with run " INT64_FORMAT
		                                              ", whose commit failed",
		                                              sql_int(marks, n, "run_id")))));
	else if (target->mode == MODE_INSERT)
		store_run("UPDATE winnow._source SET has_loaded = true WHERE target = $1 AND name = $2",
		          ARGS(arg_text(target->name), arg_text(sql_text(marks, n, "source"))));
}

/* winnow.resolve_commit(target, arrived) */
SQL_FUNCTION(winnow_resolve_commit)
{
	static const char *const answers[] = {"none", "all", NULL};
	const Target *target = target_get(call_required_text(fcinfo, 0));
	const char *arrived = answers[choice_of("arrived", call_required_text(fcinfo, 1), answers)];
	SqlResult *marks;

	scope_require(target->scope, DUTY_OPERATOR, "resolve a commit of");
	scope_hold(target->scope);
	marks = store_run(
		"DELETE FROM winnow._in_doubt AS d WHERE target = $1 "
		"RETURNING *, EXISTS (SELECT FROM winnow._run WHERE run_id = d.run_id) AS has_log",
		ARGS(arg_text(target->name)));
	if (marks->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("no commit of target \"%s\" is in doubt", target->name));
	for (int i = 0; i < marks->nrows; i++)
	{
		if (strcmp(arrived, "all") == 0)
			count_as_arrived(target, marks, i);
		if (sql_bool(marks, i, "has_log"))
			record_log(
				sql_int(marks, i, "run_id"), "warning",
				&(LogPlace){.target = target->name,
			                .source = sql_text(marks, i, "source"),
			                .batch_id = sql_int(marks, i, "batch_id")},
				&(ErrorData){.sqlerrcode = ERRCODE_WARNING,
			                 .message = psprintf("%s says that %s of the rows arrived",
			                                     GetUserNameFromId(GetUserId(), false), arrived)});
	}
	PG_RETURN_VOID();
}

/* An input that can be repeated settles the doubt about its own rows, if it is saved. */
void
in_doubt_check(const Input *input)
{
	const InputContext *context = input->context;
	const SqlArg *args = ARGS(
		arg_text(context->target->name), arg_text(input->source->name),
		arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(context == marking_context ? marked_at : 0)));
	SqlResult *marks;

	if (context->run.dry_run || source_is_shard(input->source))
		return;
	marks = store_run(
		"SELECT run_id FROM winnow._in_doubt WHERE target = $1 AND source = $2 AND marked_at <> $3",
		args);
	if (marks->nrows > 0 && !can_be_repeated(input))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"run " INT64_FORMAT
				" may have left rows of source \"%s\" on another server, and they would arrive twice",
				sql_int(marks, 0, "run_id"), input->source->scope),
			errdetail("Its commit failed or was cut off, and no key matches those rows."),
			errhint(
				"Look there, then call winnow.resolve_commit('%s', arrived => 'all') or 'none'. If only some arrived, delete them first.",
				context->target->name));
	if (marks->nrows > 0)
		store_run(
			"DELETE FROM winnow._in_doubt WHERE target = $1 AND source = $2 AND marked_at <> $3",
			args);
	if (context != marking_context && writes_to_other_server(context->target) &&
	    !can_be_repeated(input))
		add_late_mark(input);
}
