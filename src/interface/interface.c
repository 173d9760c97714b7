/* Running an interface: its events in order, their exits, and what follows from how it ends. */
#include "postgres.h"

#include "interface/interface.h"
#include "interface/mail.h"
#include "interface/notify.h"
#include "interface/review.h"
#include "run/request.h"

/* An interface, or one event, that this session is in the middle of. */
typedef struct Nesting
{
	const char *scope;
	const struct Nesting *outer;
} Nesting;

static const Nesting *innermost;

/* Writes an event's entry, and commits it with the event's changes if the run may. */
static void
save_event(Run *run, const Event *event, const Entry *entry)
{
	event_log_write(run, event, entry);
	event_log_recount(run);
	if (entry->status == RUN_WAITING)
		run->record.status = RUN_WAITING;
	else if (run_is_going(run))
		run_checkpoint(run);
}

/* Does an event's error end the run, whatever exit there is? */
static bool
ends_run(const Run *run, const Entry *entry)
{
	return entry->status == RUN_CANCELLED || run->result.halt.kind != HALT_NONE;
}

/* Performs a validate event or a review once more. The way that the run took stays as it was. */
static void
repeat(Run *run, const List *events, const Event *event, Approach why)
{
	Entry entry;

	if (event == NULL || !run_is_going(run))
		return;
	entry = event_perform(run, events, event, why).entry;
	entry.exit = event_log_read(run, event).exit;
	if (entry.error != NULL && (event->action == ACTION_REVIEW || ends_run(run, &entry)))
		run_fail(run, &(LogPlace){.step = event->name}, entry.error);
	save_event(run, event, &entry);
}

/* Validates again what was validated before the last review, and pauses there again. */
static void
review_again(Run *run, const List *events)
{
	const Event *review = events_find(events, event_get(run->scope, review_last_event(run))->name);
	ListCell *cell;

	foreach (cell, events)
	{
		const Event *event = lfirst(cell);

		if (event == review ||
		    (event->action == ACTION_VALIDATE && event_log_read(run, event).child_id != 0))
			repeat(run, events, event, APPROACH_CHANGED);
	}
}

/* Tests the fixes that a review was accepted with, and pauses again if errors are left. */
static void
test_fixes(Run *run, const List *events, const Event *review)
{
	ListCell *cell;

	foreach (cell, review_doubts(run, review))
		repeat(run, events, events_find(events, lfirst(cell)), APPROACH_UNFIXED);
	if (review_doubts(run, review) != NIL)
		repeat(run, events, review, APPROACH_UNFIXED);
}

/* Sends a run whose event has failed to that event's exit, or fails it. */
static void
take_exit(Run *run, const Event *event, Entry *entry)
{
	LogPlace place = {.step = event->name};

	if (event->on_failure == NULL || run->scope->part != NULL || ends_run(run, entry))
	{
		run_fail(run, &place, entry->error);
		return;
	}
	entry->exit = event->on_failure;
	run_log(run, "error", &place, entry->error);
	ereport(WARNING, errmsg("%s", record_error_text(entry->error)),
	        errdetail("The run goes on from the event \"%s\".", entry->exit));
}

/* Performs an event, unless it is on record as done. Returns the exit that it took, or NULL. */
static const char *
visit(Run *run, const List *events, const Event *event, Approach approach)
{
	Entry before = event_log_read(run, event);
	Performance performance;

	if (entry_is_finished(&before) || before.exit != NULL)
		return before.exit;
	test_fixes(run, events, event);
	if (!run_is_going(run))
		return NULL;
	performance = event_perform(run, events, event, approach);
	if (performance.input_changed)
	{
		review_again(run, events);
		return NULL;
	}
	if (performance.entry.error != NULL)
		take_exit(run, event, &performance.entry);
	save_event(run, event, &performance.entry);
	return performance.entry.exit;
}

/* Takes the events in order. An exit passes over those before the one that it names. */
static void
visit_all(Run *run, const List *events)
{
	const char *exit = NULL;
	const Event *failed = NULL;
	ListCell *cell;

	foreach (cell, events)
	{
		const Event *event = lfirst(cell);

		if (!run_is_going(run))
			return;
		if (!status_runs(event->status) || (exit != NULL && strcmp(event->name, exit) != 0))
			continue;
		exit = visit(run, events, event, exit ? APPROACH_BY_EXIT : APPROACH_IN_TURN);
		failed = event;
	}
	if (exit != NULL && run_is_going(run))
		run_fail(run, &(LogPlace){.step = failed->name},
		         message_create(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		                        "%s failed, and its exit \"%s\" does not run",
		                        event_label(run->scope, failed->name), exit));
}

/* Fails a run before it does anything if an exit leads nowhere. */
static void
check_exits(Run *run, const List *events)
{
	ListCell *cell;

	foreach (cell, events)
	{
		const Event *event = lfirst(cell);
		const ErrorData *fault = event_exit_fault(events, event);

		if (fault != NULL && status_runs(event->status) && run_is_going(run))
			run_fail(run, &(LogPlace){.step = event->name}, fault);
	}
}

/* The work of an interface's run, or of one of its events alone. */
static void
interface_work(Run *run, bool has_begun)
{
	List *events = interface_events(run->scope);

	if (run->scope->part != NULL)
	{
		const Event *event = events_find(events, run->scope->part);

		if (event != NULL && status_runs(event->status))
			visit(run, events, event, APPROACH_IN_TURN);
		return;
	}
	check_exits(run, events);
	if (run_is_going(run) && (has_begun || interface_pass_gates(run, TIMING_PRE)))
	{
		visit_all(run, events);
		if (run_is_going(run))
			interface_pass_gates(run, TIMING_POST);
	}
}

/*
 * Turns an aborted interface off, and tells its roles of an abort, a failure or a change of layout.
 */
static void
conclude(Run *run)
{
	const ErrorData *error = run->record.error;

	notify_layout_changes(run->record.id);
	if (error == NULL || run->options.dry_run || run->record.status == RUN_CANCELLED)
		return;
	if (run->result.halt.kind != HALT_ABORT)
	{
		notify_failure(run->record.id, record_error_text(error));
		return;
	}
	store_run("WITH why AS (UPDATE winnow._interface SET aborted_by = $2 WHERE name = $1) "
	          "UPDATE winnow._scope SET status = 'inactive' WHERE name = $1",
	          ARGS(arg_text(run->scope->name), arg_int(run->record.id)));
	notify(run->record.id, NOTICE_ABORT, record_error_text(error));
	run->record.error->hint =
		psprintf("The interface is now off. Turn it on with winnow.set_status('%s', 'active'); "
	             "winnow.resume(" INT64_FORMAT ") then goes on from here.",
	             run->scope->name, run->record.id);
}

/* Would a run of an interface do anything? Only a load can be known beforehand to be idle. */
static bool
interface_has_work(const Scope *scope, const RunOptions *options)
{
	ListCell *cell;

	if (!status_runs(scope->status))
		return false;
	if (store_run("SELECT FROM winnow._validation WHERE scope = $1 LIMIT 1",
	              ARGS(arg_text(scope->name)))
	        ->nrows > 0)
		return true;
	foreach (cell, interface_events(scope))
	{
		const Event *event = lfirst(cell);
		const Scope *loaded;

		if (!status_runs(event->status) ||
		    (event->action == ACTION_REVIEW && event->pause != PAUSE_ALWAYS))
			continue;
		loaded = event_runs_scope(event) ? scope_find(event->argument) : NULL;
		if (loaded == NULL || loaded->kind == SCOPE_INTERFACE || scope_has_work(loaded, options))
			return true;
	}
	return false;
}

/* Runs an interface, or goes on with a run of it. */
static Run *
run_interface(const Scope *scope, const RunOptions *options)
{
	TimestampTz begun_at = options->run_id != 0 ? event_log_started_at(options->run_id) : 0;
	Run *run = options->run_id == 0 ? run_repeat_idle(scope, options, interface_has_work) : NULL;

	if (run != NULL)
		return run;
	run = run_begin(scope, scope->part ? "event" : "interface", options, NULL);
	if (!options->continue_on_error)
		store_run("INSERT INTO winnow._strict_run VALUES ($1) ON CONFLICT DO NOTHING",
		          ARGS(arg_int(run->record.id)));
	if (begun_at != 0)
	{
		run->record.started_at = begun_at;
		event_log_recount(run);
	}
	/* Under the lock, the status is that which the run before this one left. */
	if (run_is_going(run) && status_runs(scope_get(scope->name)->status))
	{
		interface_work(run, begun_at != 0);
		conclude(run);
	}
	else if (run_is_going(run) && begun_at != 0)
		run_fail(run, &(LogPlace){0},
		         message_create(ERRCODE_RUN_STOPPED, "interface \"%s\" is off", scope->name));
	run_end(run);
	return run;
}

/* Runs an interface, unless that comes from inside itself, which its own lock would not stop. */
static Run *
run_unless_inside(const Scope *scope, const RunOptions *options)
{
	const Nesting here = {scope->text, innermost};
	Run *volatile run = NULL;

	for (const Nesting *outer = innermost; outer != NULL; outer = outer->outer)
		if (strcmp(outer->scope, scope->text) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			        errmsg("\"%s\" cannot be run from inside its own run", scope->text));
	innermost = &here;
	PG_TRY();
	{
		run = run_interface(scope, options);
	}
	PG_FINALLY();
	{
		innermost = here.outer;
	}
	PG_END_TRY();
	return run;
}

/* Refuses a bad request. */
void
request_verify_any(const Scope *scope, const RunOptions *options)
{
	if (scope->kind != SCOPE_INTERFACE)
		request_verify(scope, options);
	else if (options->rule != NULL || options->skip_rules != NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("an interface has no rules of its own to run or to skip"),
		        errhint("Put skip_rules in the settings of an event."));
	else if (scope->part != NULL)
		event_get(scope, scope->part);
}

/* Runs a scope of any kind. */
Run *
run_any(const char *text, const RunOptions *options)
{
	const Scope *scope = scope_get(text);
	Run *run;

	if (scope->kind != SCOPE_INTERFACE)
		return run_scope(text, options, NULL);
	request_verify_any(scope, options);
	run = run_unless_inside(scope, options);
	if (!mail_start() && options->may_commit)
		mail_send_due();
	if (run->record.status == RUN_CANCELLED)
		run_raise(run);
	return run;
}
