/* Performing one event, with its condition and its validations. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "interface/event.h"
#include "interface/event_scope.h"
#include "interface/review.h"
#include "ledger/place.h"
#include "ledger/progress.h"
#include "pg/expression.h"
#include "run/external.h"
#include "run/unit.h"

/*
 * One try of an event, or of the interface's own validations. It stands in for the interface's run,
 * so that its failure, which may be retried or lead to an exit, is not yet the run's.
 */
typedef struct Try
{
	Run run;
	const List *events;
	const Event *event;
	Approach approach;
	Timing timing; /* with no event */
	bool commits;  /* once it has ended */
	Gates gates;
	Performance result;
} Try;

/* The query of an event's condition. */
char *
event_condition_query(const Event *event)
{
	return psprintf("SELECT WHERE %s", expression_enclose("condition", event->condition));
}

/* An exit leads forward, so no run goes round in circles. */
ErrorData *
event_exit_fault(const List *events, const Event *event)
{
	ListCell *cell;
	bool is_later = false;

	if (event->on_failure == NULL)
		return NULL;
	foreach (cell, events)
	{
		if (is_later && strcmp(((Event *) lfirst(cell))->name, event->on_failure) == 0)
			return NULL;
		is_later = is_later || lfirst(cell) == event;
	}
	return message_create(ERRCODE_INVALID_OBJECT_DEFINITION,
	                      "%s has the failure exit \"%s\", which is not a later event",
	                      event_label(event->interface, event->name), event->on_failure);
}

/* Runs the event's validations of one timing. */
static bool
pass_gates(Try *try, Timing timing)
{
	return gates_pass(&try->gates, &try->run,
	                  validations_of_event(try->event->interface, try->event->name, timing));
}

/* Do the event's condition and its pre validations let it happen? */
static bool
may_happen(Try *try)
{
	const Event *event = try->event;

	if (event->action == ACTION_REVIEW &&
	    (approach_is_repeat(try->approach) || review_is_accepted(&try->run, event)))
		return true;
	if (event->condition != NULL && try->approach == APPROACH_IN_TURN &&
	    variables_run(event_condition_query(event), event_log_variables, &try->run).rows == 0)
		return false;
	return pass_gates(try, TIMING_PRE);
}

/* Runs or validates the event's scope, as a run inside the interface's. */
static void
run_scope_of(Try *try)
{
	const Event *event = try->event;
	Run *run = &try->run;
	Entry *entry = &try->result.entry;
	RunOptions options = {.dry_run = run->options.dry_run,
	                      .skip_rules = event->skip_rules,
	                      .continue_on_error =
	                          event->continue_on_error && run->options.continue_on_error,
	                      .skip_if_no_rules = event->skip_if_no_rules};
	bool is_reviewed = review_is_among(try->events);
	const Run *child;

	if (is_reviewed && event->action == ACTION_VALIDATE)
		entry->inputs = review_mark_batches(event);
	child = run_scope(event_scope(event)->text, &options, run);
	entry->child_id = child->record.id;
	entry->status = child->record.status;
	if (is_reviewed && event->action == ACTION_VALIDATE)
		entry->inputs = list_concat(entry->inputs, review_mark_read(run));
	if (child->record.error != NULL)
		run_fail(run, &(LogPlace){0}, child->record.error);
	else if (is_reviewed && !options.dry_run && !review_allows_read(run))
	{
		try->result.input_changed = true;
		ereport(ERROR, errcode(ERRCODE_RUN_STOPPED), errmsg("the input has changed"));
	}
}

/* Runs a call event's statement. */
static void
call_statement(Try *try)
{
	StatementResult result = variables_run(try->event->argument, event_log_variables, &try->run);

	try->result.entry.rows = result.rows;
	try->result.entry.output = result.first_row;
}

/* Runs an external event's plugin. */
static void
call_plugin(Try *try)
{
	const Event *event = try->event;
	SqlResult *more = store_run(
		"SELECT jsonb_build_object('settings', coalesce($1, '{}'), 'workflow_context', $2) AS more",
		ARGS(event->as_given, event_log_context(&try->run)));
	char *value = external_run(&try->run, event->argument, event->interface, event->name,
	                           arg_stored(more, "more"));

	try->result.entry.output = arg_stored(
		store_run("SELECT jsonb_build_object('value', nullif($1, ''))", ARGS(arg_text(value))),
		"jsonb_build_object");
}

/*
 * Does what the event is for. A rehearsal could take back neither a plugin's work nor a person's.
 */
static void
act(Try *try)
{
	const Event *event = try->event;
	SavedUserContext saved_user;

	progress_step(0, "event %s", event->name);
	if (event_runs_scope(event))
		run_scope_of(try);
	else if (event->action != ACTION_CALL && try->run.options.dry_run)
		try->result.entry.status = RUN_SKIPPED;
	else if (event->action == ACTION_REVIEW)
		review_perform(&try->run, try->events, event, try->approach, &try->result);
	else
	{
		saved_user = owner_enter(event->interface, &event->settings);
		(event->action == ACTION_CALL ? call_statement : call_plugin)(try);
		user_context_leave(saved_user);
	}
}

/* The whole of an event's try, inside its atomic group. */
static void
event_work(Run *run)
{
	Try *try = (Try *) run;
	const Event *event = try->event;
	SavedUserContext saved_user;
	bool happens;

	deferred_settle_for(event->interface);
	saved_user = owner_enter(event->interface, &event->settings);
	happens = may_happen(try);
	user_context_leave(saved_user);
	try->result.entry.status = happens ? RUN_SUCCEEDED : RUN_SKIPPED;
	if (happens)
		act(try);
	if (!run_is_going(run))
		return;
	saved_user = owner_enter(event->interface, &event->settings);
	if (happens && try->result.entry.status != RUN_WAITING && !try->result.input_changed)
		pass_gates(try, TIMING_POST);
	deferred_force(try->commits);
	user_context_leave(saved_user);
	deferred_restore_for(event->interface);
}

/* A try of the interface's own validations. */
static void
gates_work(Run *run)
{
	Try *try = (Try *) run;
	SqlResult *row = store_run("SELECT * FROM winnow._interface WHERE name = $1",
	                           ARGS(arg_text(run->scope->name)));
	Settings settings = settings_of(row, 0);
	SavedUserContext saved_user;

	deferred_settle_for(run->scope);
	saved_user = owner_enter(run->scope, &settings);
	try->result.entry.status =
		gates_pass(&try->gates, run, validations_get(run->scope, try->timing)) ? RUN_SUCCEEDED
																			   : RUN_SKIPPED;
	deferred_force(try->commits);
	user_context_leave(saved_user);
	deferred_restore_for(run->scope);
}

/* Tells an error with the event and the validation that it came from. */
static ErrorData *
locate_error(const Try *try, ErrorData *cause)
{
	const Scope *scope = try->run.scope;
	const char *where = try->event ? event_label(scope, try->event->name)
	                               : psprintf("interface \"%s\"", scope->name);
	ErrorData *error;

	if (cause->sqlerrcode == ERRCODE_RUN_STOPPED || cause->sqlerrcode == ERRCODE_QUERY_CANCELED)
		return cause;
	if (current_place.kind != NULL)
		where = psprintf("%s \"%s\" of %s", current_place.kind, current_place.name, where);
	error = message_create(cause->sqlerrcode, "%s failed", where);
	error->detail = unconstify(char *, record_error_text(cause));
	error->hint = cause->hint;
	return error;
}

/* Makes one try, and returns its error. */
static ErrorData *
try_once(Run *run, Try *try, void (*work)(Run *run))
{
	Place outer_place = current_place;
	ErrorData *error = NULL;

	try->run = *run;
	try->run.record.counts = (Counts){0};
	try->run.options.dry_run |= try->event != NULL && try->event->action == ACTION_VALIDATE;
	try->commits = run_may_commit(run);
	try->gates = (Gates){CurrentMemoryContext, NIL};
	try->result = (Performance){.entry.output = {JSONBOID, 0, true}};
	place_leave();
	run_atomically(&try->run, work);
	if (!run_is_going(&try->run))
		error = locate_error(try, run_take_error(&try->run));
	current_place = outer_place;
	if (try->result.entry.child_id != 0)
		try->result.entry.rows = try->event->action == ACTION_RUN ? try->run.record.counts.loaded
		                                                          : try->run.record.counts.read;
	run->notes.pending_log = try->run.notes.pending_log;
	run->result.halt = try->run.result.halt;
	gates_record(&try->gates, run);
	return error;
}

/* Tries until no validation asks for a retry. Only the last try's memory is kept. */
static Performance
try_until_settled(Run *run, Try *try, void (*work)(Run *run))
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow event", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	LogPlace place = {.step = try->event ? try->event->name : NULL};
	TimestampTz started_at = GetCurrentTimestamp();
	Entry *entry = &try->result.entry;
	int tries = 0;
	ErrorData *error;

	do
	{
		MemoryContextReset(memory);
		tries++;
		error = try_once(run, try, work);
	} while (error != NULL && gates_await_retry(run, &place, &error));
	MemoryContextSwitchTo(caller);
	entry->tries = tries;
	entry->started_at = started_at;
	entry->error = error;
	if (error != NULL)
	{
		entry->status = run_status_of(error);
		entry->rows = 0;
		entry->output.isnull = true;
	}
	return try->result;
}

/* Performs an event. */
Performance
event_perform(Run *run, const List *events, const Event *event, Approach approach)
{
	return try_until_settled(run, &(Try){.events = events, .event = event, .approach = approach},
	                         event_work);
}

/* Passes the interface's own validations, or fails the run. */
bool
interface_pass_gates(Run *run, Timing timing)
{
	Entry entry;

	if (validations_get(run->scope, timing) == NIL)
		return true;
	entry = try_until_settled(run, &(Try){.timing = timing}, gates_work).entry;
	if (entry.error != NULL)
		run_fail(run, &(LogPlace){0}, entry.error);
	return entry.status == RUN_SUCCEEDED;
}
