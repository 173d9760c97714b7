/* winnow.undo: taking a run back, as a run of its own. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "correction/causes.h"
#include "correction/undo/revert.h"
#include "ledger/journal.h"
#include "ledger/key_map.h"
#include "ledger/progress.h"
#include "ledger/undone.h"
#include "pg/args.h"
#include "pg/citus.h"
#include "pg/deadline.h"
#include "pg/snapshot.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "pipeline/handover/handover.h"
#include "rule/moved.h"
#include "run/unit.h"
#include "source/watermark.h"

/* A target's part of the run, and what taking it back has done to its table. */
typedef struct UndoPart
{
	const RunPart *part;
	const Target *target;
	InputRecord record;
} UndoPart;

typedef struct Undo
{
	int64 run_id; /* of the run to take back */
	Run *run;
	List *parts;
	List *postponed; /* of TableChanges, parents first: tables that were emptied ahead of those */
} Undo;

static void refuse(const char *hint, const char *format, ...) pg_attribute_printf(2, 3);

static void
refuse(const char *hint, const char *format, ...)
{
	va_list args;
	const char *why;

	va_start(args, format);
	why = vformat(format, args);
	va_end(args);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg_internal("%s", why),
	        hint ? errhint("%s", hint) : 0);
}

static const Scope *
scope_of_run(int64 run_id)
{
	SqlResult *run = store_run(
		"SELECT scope, kind, status, dry_run, undone_by FROM winnow._run WHERE run_id = $1",
		ARGS(arg_int(run_id)));
	const Scope *scope = scope_find(sql_text(run, 0, "scope"));
	const char *status = sql_text(run, 0, "status");

	if (scope == NULL)
		refuse(NULL, "\"%s\" has been dropped", sql_text(run, 0, "scope"));
	scope_require(scope, DUTY_OWNER, "undo a run of");
	if (sql_bool(run, 0, "dry_run"))
		refuse(NULL, "it was a dry run, which saved nothing");
	if (strcmp(sql_text(run, 0, "kind"), "undo") == 0)
		refuse("To have the rows again, run again.", "it is itself an undo");
	if (!sql_is_null(run, 0, "undone_by"))
		refuse(NULL, "run %s has undone it already", sql_text(run, 0, "undone_by"));
	if (strcmp(status, "waiting") == 0)
		refuse("Decline the review first.", "it is waiting for a review");
	if (strcmp(status, "queued") == 0 || record_run_is_alive(run_id))
		refuse(NULL, "it has not ended");
	return scope;
}

/* Takes a target as a run of it would. Under an old snapshot, that fails if it has run since. */
static const Target *
claim_target(const Undo *undo, const char *name)
{
	const Scope *scope = scope_find(name);

	if (scope == NULL || scope->kind != SCOPE_TARGET)
		refuse(NULL, "target \"%s\" has been dropped", name);
	scope_require(scope, DUTY_OWNER, "undo a run of");
	if (target_is_running(name) || !scope_try_lock(scope, false))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("target \"%s\" is being run or changed", name),
		        errhint("Try again when that has ended."));
	store_run("UPDATE winnow._scope SET last_run_id = $2 WHERE name = $1",
	          ARGS(arg_text(name), arg_int(undo->run->record.id)));
	return target_get(name);
}

/* The parts are read again under the locks, as an undo, a run or a purge may just have ended. */
static void
gather_parts(Undo *undo)
{
	ListCell *cell;

	foreach (cell, run_parts_standing(undo->run_id))
		claim_target(undo, ((const RunPart *) lfirst(cell))->target);
	run_lock_journals(undo->run_id);
	foreach (cell, run_parts_standing(undo->run_id))
	{
		const RunPart *standing = lfirst(cell);
		UndoPart *part = palloc(sizeof(UndoPart));

		*part = (UndoPart){standing,
		                   target_get(standing->target),
		                   {.target = standing->target, .source = "", .saved = true}};
		if (!standing->has_journal)
			refuse("A target keeps the journals of its last keep_undo runs that changed something.",
			       "target \"%s\" has no journal of it", standing->target);
		undo->parts = lappend(undo->parts, part);
	}
	if (undo->parts == NIL)
		refuse(NULL, "it saved nothing");
}

static UndoPart *
part_of(const Undo *undo, const StoredJournal *journal)
{
	ListCell *cell;

	foreach (cell, undo->parts)
	{
		UndoPart *part = lfirst(cell);

		if (part->part->run_id == journal->run_id &&
		    strcmp(part->part->target, journal->target) == 0)
			return part;
	}
	return NULL;
}

static void
count_changes(Undo *undo, UndoPart *part, const TableChanges *changes)
{
	Counts *counts = &part->record.counts;

	if (strcmp(changes->journal->relation, part->target->relation) != 0)
	{
		run_log(undo->run, "notice", &(LogPlace){.target = part->target->name},
		        message_create(0, "rows taken back from %s: " INT64_FORMAT,
		                       changes->journal->relation, changes->net.inserted->count));
		return;
	}
	counts->removed += changes->net.inserted->count;
	counts->updated += changes->net.updated->count;
	counts->inserted += changes->net.removed->count;
}

static SavedUserContext
enter_target(const Target *target)
{
	SavedUserContext saved_user;

	deferred_settle_for(target->scope);
	saved_user = unit_enter_source(target, NULL);
	citus_share_settings();
	snapshot_push();
	return saved_user;
}

static void
leave_target(const Target *target, SavedUserContext saved_user)
{
	PopActiveSnapshot();
	user_context_leave(saved_user);
	deferred_restore_for(target->scope);
	citus_share_settings();
}

static void
revert_journal(Undo *undo, UndoPart *part, const StoredJournal *journal)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow undo", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	double started = clock_seconds();
	SavedUserContext saved_user = enter_target(part->target);
	TableChanges *changes;

	progress_step(0, "undoing %s", journal->relation);
	changes = table_changes_read(journal);
	revert_changes(changes, !journal->emptied_ahead);
	leave_target(part->target, saved_user);
	MemoryContextSwitchTo(caller);
	count_changes(undo, part, changes);
	part->record.seconds += clock_seconds() - started;
	if (journal->emptied_ahead)
	{
		undo->postponed = lcons(changes, undo->postponed);
		return;
	}
	net_changes_free(&changes->net);
	MemoryContextDelete(memory);
}

static void
restore_postponed(const Undo *undo)
{
	ListCell *cell;

	foreach (cell, undo->postponed)
	{
		const TableChanges *changes = lfirst(cell);
		const Target *target = part_of(undo, changes->journal)->target;
		SavedUserContext saved_user = enter_target(target);

		revert_removals(changes);
		leave_target(target, saved_user);
		net_changes_free(&changes->net);
	}
}

/* The newest journal comes first, and so an area's children before their parents. */
static void
revert_tables(Undo *undo)
{
	List *journals = journals_of_run(undo->run_id);
	ListCell *cell;

	foreach (cell, journals)
		if (((const StoredJournal *) lfirst(cell))->obstacle != NULL)
			refuse(NULL, "%s", ((const StoredJournal *) lfirst(cell))->obstacle);
	foreach (cell, journals)
	{
		const StoredJournal *journal = lfirst(cell);

		if (journal->changes > 0)
			revert_journal(undo, part_of(undo, journal), journal);
		moved_forget(journal);
	}
	restore_postponed(undo);
	key_map_undo(journals);
	foreach (cell, journals)
		journal_drop(lfirst(cell));
}

/* As with any run of an area or an interface, each target has one of its own inside it. */
static void
record_part(Run *whole, UndoPart *part)
{
	Run *run = whole->scope->kind == SCOPE_TARGET
	               ? whole
	               : run_begin(part->target->scope, "undo", &whole->options, whole);

	record_input(&run->record, &part->record);
	counts_add(&run->record.counts, &part->record.counts);
	run->result.worked = true;
	if (run == whole)
		return;
	run->record.started_at -= (TimestampTz) (part->record.seconds * USECS_PER_SEC);
	run_end(run);
}

static void
revert_ledger(const Undo *undo, UndoPart *part)
{
	const RunPart *standing = part->part;
	int64 later = part_reprocessed_by(standing);

	if (later != 0)
		refuse("Undo that run first.", "run " INT64_FORMAT " has reprocessed its rejects", later);
	later = handovers_undo_child(standing->target, standing->run_id);
	if (later != 0)
		refuse("Undo that run first.",
		       "run " INT64_FORMAT " has loaded a later delivery of its from_source", later);
	watermark_undo(standing->target, standing->run_id);
	part_mark_undone(standing, undo->run->record.id);
	journals_prune_drift(standing->target);
	record_part(undo->run, part);
}

static bool
take_back(void *arg)
{
	Undo *undo = arg;
	Run *run = run_begin(scope_of_run(undo->run_id), "undo", &(RunOptions){0}, NULL);
	ListCell *cell;

	undo->run = run;
	if (!run_is_going(run))
		run_raise(run);
	gather_parts(undo);
	revert_tables(undo);
	foreach (cell, undo->parts)
		handovers_undo_parent(((UndoPart *) lfirst(cell))->part->target,
		                      ((UndoPart *) lfirst(cell))->part->run_id);
	foreach (cell, undo->parts)
		revert_ledger(undo, lfirst(cell));
	causes_renew(&run->record);
	deferred_force(false);
	run_mark_undone(undo->run_id, run->record.id);
	run_log(run, "notice", &(LogPlace){0},
	        message_create(0, "undid run " INT64_FORMAT, undo->run_id));
	run_end(run);
	return true;
}

/* winnow.undo(run_id) */
SQL_FUNCTION(winnow_undo)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow undo", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Undo undo = {0};
	ErrorData *error;
	int64 id;

	call_require(fcinfo, 0);
	undo.run_id = PG_GETARG_INT64(0);
	record_run_require(undo.run_id);
	PreventCommandIfReadOnly("winnow.undo");
	error = subtransaction_try(take_back, &undo);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	if (error != NULL)
		ereport(ERROR, errcode(error->sqlerrcode),
		        errmsg("run " INT64_FORMAT " cannot be undone: %s", undo.run_id, error->message),
		        error->detail ? errdetail_internal("%s", error->detail) : 0,
		        errhint("Nothing was changed.%s%s", error->hint ? " " : "",
		                error->hint ? error->hint : ""));
	id = undo.run->record.id;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return run_row(id);
}
