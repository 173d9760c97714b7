/*
 * winnow.trace. A run keeps no history of a row, so it is rebuilt by replaying the input. That is
 * believed only as far as it agrees with what the run did record.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "pg/args.h"
#include "pg/citus.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/handover/handover.h"
#include "report/definitions.h"
#include "report/evidence/replay.h"
#include "report/report.h"
#include "run/replay_unit.h"
#include "source/batch_reader.h"
#include "source/watermark.h"

typedef struct Trace
{
	FunctionCallInfo fcinfo;
	int64 row;
	const SqlResult *input;  /* its row of winnow.inputs, with some of its run's */
	const SqlResult *record; /* of winnow._row_record */
	bool maps_changed;
	const char *target_changed; /* why its own rules are not what they were */
	Replay replay;
	const char *why_not; /* it cannot be rebuilt */
	const char *doubt;   /* it was, but not all of it could be confirmed */
} Trace;

/* A jsonb column of the record, or 0. */
static Datum
recorded(const Trace *trace, const char *column)
{
	bool isnull;
	Datum value = sql_datum(trace->record, 0, column, &isnull);

	return isnull ? 0 : value;
}

/* Are two jsonb values, either of which may be 0, the same? */
static bool
same_json(Datum a, Datum b)
{
	return a != 0 && b != 0 ? DatumGetBool(DirectFunctionCall2(jsonb_eq, a, b)) : a == b;
}

/* Returns a line of the trace. */
static void
tell(const Trace *trace, const char *step, const char *name, Datum old, Datum new,
     const char *detail)
{
	call_return_row(trace->fcinfo, ARGS(arg_text(step), arg_text(name), {JSONBOID, old, old == 0},
	                                    {JSONBOID, new, new == 0}, arg_text(detail)));
}

/* The one input that a call names, among those of the caller's runs. */
static SqlResult *
find_input(FunctionCallInfo fcinfo)
{
	int64 run_id = PG_GETARG_INT64(0);
	char *scope = call_required_text(fcinfo, 1);
	SqlArg seen = report_inputs(run_id);
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");
	SqlResult *inputs = sql_run_kept(
		"SELECT i.*, target || '.' || source AS scope, r.kind, r.dry_run FROM winnow.inputs AS i "
		"JOIN winnow.runs AS r USING (run_id) WHERE input_id = ANY ($1) "
		"AND source IS NOT NULL AND $2 IN (target, target || '.' || source) "
		"AND ($3 IS NULL OR batch_id = $3) ORDER BY input_id",
		ARGS(seen, arg_text(scope), arg_passed(fcinfo, 3, INT8OID)));

	user_context_leave(saved_user);
	if (inputs->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("run " INT64_FORMAT " read nothing for \"%s\"", run_id, scope),
		        errhint("winnow.inputs shows what each run read."));
	if (inputs->nrows > 1)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
		        errmsg("run " INT64_FORMAT
		               " read %d inputs for \"%s\", each with its own row numbers",
		               run_id, inputs->nrows, scope),
		        errhint("Name the source as 'target.source', and a batch with batch_id => ..."));
	return inputs;
}

/* The definitions on which a scope's rules depend, and that have changed since the run. */
static SqlResult *
changes_of(const Trace *trace, const char *scope, const Definitions *now)
{
	return store_run(
		"SELECT * FROM winnow._flow_changes($1, $2, $3)",
		ARGS(arg_text(scope), arg_stored(trace->record, "items"), arg_datum(JSONBOID, now->items)));
}

/* The first of those in words; NULL if only value maps have changed, which come last. */
static const char *
first_change(const SqlResult *changes)
{
	if (changes->nrows == 0 || strcmp(sql_text(changes, 0, "kind"), "value_map") == 0)
		return NULL;
	return psprintf("%s \"%s\" has changed since the run", sql_text(changes, 0, "kind"),
	                sql_text(changes, 0, "name"));
}

/* Why today's definitions are not those that the source's rows met, or NULL. */
static const char *
why_redefined(Trace *trace, const Source *source)
{
	SavedUserContext saved_user = unit_enter_source(source->target, source);
	const Definitions *now = definitions_gather(source->target, CurrentMemoryContext);
	SqlResult *changes;

	user_context_leave(saved_user);
	changes = changes_of(trace, source->scope, now);
	trace->maps_changed = changes->nrows > 0;
	trace->target_changed = first_change(changes_of(trace, source->target->name, now));
	return first_change(changes);
}

/* The target's rules that changed or removed rows in the run, if this row was written. */
static List *
target_rules(const Trace *trace)
{
	return sql_is_null(trace->record, 0, "reject_id") && !sql_bool(trace->record, 0, "is_delete") &&
	               strcmp(sql_text(trace->record, 0, "fate"), "loaded") == 0
	           ? sql_list(trace->record, 0, "target_rules")
	           : NIL;
}

/* Replays a reader's input. */
static void
replay(Trace *trace, SourceReader *reader, bool corrected)
{
	trace->replay = (Replay){.source = reader->source,
	                         .reader = reader,
	                         .row = trace->row,
	                         .skip_rules = sql_list(trace->record, 0, "skipped"),
	                         .corrected = corrected,
	                         .sequel = {.rules = trace->maps_changed ? NIL : target_rules(trace),
	                                    .changed = trace->target_changed,
	                                    .was_saved = sql_bool(trace->input, 0, "saved")}};
	replay_run(&trace->replay);
}

/* Rebuilds a reject from the row that it kept, if its rules see nothing else and end as it did. */
static bool
rebuild_alone(Trace *trace, const Source *source)
{
	const Replay *result = &trace->replay;

	if (recorded(trace, "kept") == 0 || recorded(trace, "pushed") == 0)
		return false;
	replay(trace,
	       source_reader_of_kept_row(source, sql_int(trace->input, 0, "batch_id"), trace->row,
	                                 recorded(trace, "columns"), recorded(trace, "kept")),
	       false);
	if (result->error != NULL || !result->is_local)
		return false;
	return same_json(result->pushed, recorded(trace, "pushed")) ||
	       (trace->maps_changed && result->open_rule == NULL &&
	        !sql_bool(trace->record, 0, "corrected"));
}

/* Have two lists of strings the same ones? */
static bool
same_strings(const List *a, const List *b)
{
	return strcmp(strings_join(a, ","), strings_join(b, ",")) == 0;
}

/* Holds a replay of the whole input to the record. Returns why it differs, or NULL. */
static const char *
why_different(Trace *trace)
{
	const Replay *result = &trace->replay;
	bool has_push = recorded(trace, "pushed") != 0 && !trace->maps_changed;
	bool has_stage = sql_bool(trace->record, 0, "is_last") && result->kept != 0;

	if (result->error != NULL)
		return result->error;
	if (strcmp(result->checksum, sql_text(trace->record, 0, "checksum")) != 0)
		return "the input has changed since the run";
	if (!same_strings(result->step_names, sql_list(trace->record, 0, "step_names")) ||
	    !same_strings(result->step_rows, sql_list(trace->record, 0, "step_rows")) ||
	    (has_push && !same_json(result->pushed, recorded(trace, "pushed"))) ||
	    (has_stage && !same_json(result->staged, result->kept)))
		return "the rules give another result now, as they depend on the time or on other data";
	if (!has_push && !has_stage && result->open_rule != NULL)
		trace->doubt = replay_doubt(result->open_rule);
	return NULL;
}

static const char *
rebuild_child(Trace *trace, const Source *source, bool corrected)
{
	SourceReader *reader = child_reader_again(source);

	if (reader == NULL)
		return "the rows that its from_source gave it are no longer kept";
	replay(trace, reader, corrected);
	return why_different(trace);
}

/* Rebuilds the row's history. Returns why it cannot be, or NULL. */
static const char *
rebuild(Trace *trace)
{
	const char *kind = sql_text(trace->input, 0, "kind");
	const Scope *scope = scope_find(sql_text(trace->input, 0, "target"));
	const Source *source = NULL;
	bool corrected = sql_bool(trace->record, 0, "corrected");
	int64 batch_id = sql_int(trace->input, 0, "batch_id");
	const Batch *batch = batch_id != 0 ? batch_get(batch_id) : NULL;
	const char *why;

	if (scope != NULL && scope->kind == SCOPE_TARGET)
		source = target_find_source(target_get(scope->name), sql_text(trace->input, 0, "source"));
	if (source == NULL || source->stage == NULL)
		return "its source is no longer registered";
	if (!duty_held(scope->owner, DUTY_OWNER))
		return "only members of the role that owns it may read its source again";
	if (sql_is_null(trace->record, 0, "items"))
		return "the run's definitions are not on record";
	if (sql_is_null(trace->record, 0, "checksum"))
		return "the run did not take this input from its source to its end";
	why = why_redefined(trace, source);
	if (why != NULL || rebuild_alone(trace, batch_source(source, batch_id)))
		return why;
	if (strcmp(kind, "reprocess") == 0)
		return "the run read rejects, not a delivery; trace the run that first rejected the row";
	if (corrected && sql_bool(trace->record, 0, "corrected_since"))
		return "its source's fixes and write-offs have changed since the run";
	if (batch != NULL && batch->purged)
		return "its file has been purged";
	if (batch == NULL && source->from_source != NULL)
		return rebuild_child(trace, source, corrected);
	if (batch == NULL && source->origin == NULL)
		return "its source no longer has an origin";
	if (batch == NULL && citus_has_table(relation_find(source->origin, AccessShareLock)))
		return "its origin is on Citus's workers, which give their rows in no fixed order";
	replay(trace,
	       batch ? &source_reader_of_batch(source, batch)->reader
	             : watermark_reader(source, sql_int(trace->input, 0, "run_id")),
	       corrected);
	return why_different(trace);
}

/* Tells what some steps did. */
static void
tell_events(const Trace *trace, const List *events)
{
	ListCell *cell;

	foreach (cell, events)
	{
		const Happening *event = lfirst(cell);

		tell(trace, "rule", event->name, event->before, event->after, event->type);
	}
}

/* Tells the row's way to the push: from the replay, or as far as a reject has it. */
static void
tell_steps(const Trace *trace)
{
	const Replay *result = &trace->replay;
	Datum read = trace->why_not ? recorded(trace, "read") : result->read;
	Datum pushed = recorded(trace, "pushed");

	if (read != 0)
		tell(trace, "read", sql_text(trace->input, 0, "scope"), 0, read, NULL);
	if (trace->why_not != NULL)
		tell(trace, "note", NULL, 0, 0,
		     psprintf("what the rules did to this row cannot be rebuilt: %s", trace->why_not));
	else
		tell_events(trace, result->events);
	if (trace->doubt != NULL)
		tell(trace, "note", NULL, 0, 0, trace->doubt);
	if (pushed != 0)
		tell(trace, "push", "push", 0, pushed, NULL);
	else if (trace->why_not == NULL && result->pushed != 0 &&
	         (trace->maps_changed || result->open_push))
		tell(trace, "note", NULL, 0, 0,
		     psprintf("the row as pushed cannot be rebuilt: %s",
		              trace->maps_changed ? "a value map has changed since the run"
		                                  : "a mapped field depends on the time or on other data"));
	else if (trace->why_not == NULL && result->pushed != 0)
		tell(trace, "push", "push", 0, result->pushed, NULL);
}

/* Tells the row's findings. */
static void
tell_findings(const Trace *trace)
{
	SqlResult *findings = store_run(
		"SELECT f.\"check\", f.severity || ': ' || f.message AS detail FROM ("
		"  SELECT findings FROM winnow._reject WHERE (input_id, row_number) = ($1, $2) UNION ALL "
		"  SELECT findings FROM winnow._warning WHERE (input_id, row_number) = ($1, $2)) AS judged, "
		"unnest(findings) AS f",
		ARGS(arg_int(sql_int(trace->input, 0, "input_id")), arg_int(trace->row)));

	for (int i = 0; i < findings->nrows; i++)
		tell(trace, "finding", sql_text(findings, i, "check"), 0, 0,
		     sql_text(findings, i, "detail"));
}

/* The step among some that removed the row, or NULL. */
static const Happening *
removal(const List *events)
{
	const Happening *last = events ? llast(events) : NULL;

	return last != NULL && last->after == 0 ? last : NULL;
}

/* Tells the fate of a row that a step removed. */
static void
tell_removed(const Trace *trace, const Happening *step)
{
	tell(trace, "fate", strcmp(step->type, "move") == 0 ? "moved" : "deleted", 0, 0,
	     psprintf("by %s", step->name));
}

/*
 * Has one of some of the target's rules removed rows, and the table not got this one from the run?
 */
static bool
may_be_removed(const Trace *trace, const Sequel *sequel, const List *rules)
{
	const List *removers = sql_list(trace->record, 0, "target_removers");
	ListCell *cell;

	if (sequel->held != 0 && !sql_bool(trace->record, 0, "loaded_since"))
		return false;
	foreach (cell, rules)
		if (strings_find(removers, lfirst(cell)) >= 0)
			return true;
	return false;
}

/* What there is to add to a fate that the record has, or NULL. */
static const char *
fate_detail(const Trace *trace, const char *fate)
{
	if (!sql_bool(trace->input, 0, "saved"))
		return "the run saved nothing";
	if (!sql_bool(trace->record, 0, "is_delete") || strcmp(fate, "merged") == 0)
		return NULL;
	return strcmp(fate, "loaded") == 0 ? "by delete_when, it removed the row with its key"
	                                   : "by delete_when, but there was no row to remove";
}

/* Tells what the target's rules did to a row that was not rejected, and then its fate. */
static void
tell_accepted(const Trace *trace)
{
	const Sequel *sequel = trace->why_not ? &(Sequel){0} : &trace->replay.sequel;
	const List *rest = list_copy_tail(target_rules(trace), sequel->replayed);

	tell_events(trace, sequel->events);
	if (sequel->doubt != NULL)
		tell(trace, "note", NULL, 0, 0, sequel->doubt);
	if (rest != NIL)
		tell(trace, "note", NULL, 0, 0,
		     psprintf("what the target's rule%s \"%s\" did to this row cannot be rebuilt: %s",
		              list_length(rest) > 1 ? "s" : "", strings_join(rest, "\", \""),
		              sequel->why_not ? sequel->why_not : "the row as pushed is not known"));
	if (sequel->held != 0 && (rest != NIL || sequel->differing != 0))
		tell(trace, "now", sql_text(trace->input, 0, "target"), sequel->differing, sequel->held,
		     "the table's row with this key today");
	if (removal(sequel->events) != NULL)
		tell_removed(trace, removal(sequel->events));
	else if (may_be_removed(trace, sequel, rest))
		tell(trace, "fate", "unknown", 0, 0,
		     "it was loaded, but a rule of the target may have removed it");
	else
		tell(trace, "fate", sql_text(trace->record, 0, "fate"), 0, 0,
		     fate_detail(trace, sql_text(trace->record, 0, "fate")));
}

/* Tells the row's fate. */
static void
tell_fate(const Trace *trace)
{
	const Happening *last = trace->why_not ? NULL : removal(trace->replay.events);
	int64 removed =
		sql_int(trace->input, 0, "rows_deleted") + sql_int(trace->input, 0, "rows_moved");

	if (!sql_is_null(trace->record, 0, "reject_id"))
		tell(trace, "fate", "rejected", 0, 0,
		     psprintf("reject %s, now %s", sql_text(trace->record, 0, "reject_id"),
		              sql_text(trace->record, 0, "state")));
	else if (last != NULL && sql_int(trace->input, 0, "rows_rolled_back") == 0)
		tell_removed(trace, last);
	else if (trace->why_not != NULL && removed > 0)
		tell(trace, "fate", "unknown", 0, 0, "it was not rejected, but a rule may have removed it");
	else
		tell_accepted(trace);
}

/* Refuses a number that no row had. Reprocessing keeps the numbers that its rows came with. */
static void
require_row(const Trace *trace)
{
	bool exists = trace->replay.read != 0 || trace->replay.events != NIL;

	if (trace->why_not != NULL && strcmp(sql_text(trace->input, 0, "kind"), "reprocess") == 0)
		exists = sql_bool(trace->record, 0, "was_reject");
	else if (trace->why_not != NULL)
		exists = trace->row > 0 && trace->row <= sql_int(trace->input, 0, "rows_read") +
		                                             sql_int(trace->input, 0, "rows_added");
	if (!exists && sql_is_null(trace->record, 0, "reject_id"))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("run %s had no row " INT64_FORMAT " of source \"%s\"",
		               sql_text(trace->input, 0, "run_id"), trace->row,
		               sql_text(trace->input, 0, "scope")));
}

/* winnow.trace */
SQL_FUNCTION(winnow_trace)
{
	Trace trace = {.fcinfo = fcinfo};

	call_require(fcinfo, 0);
	call_require(fcinfo, 2);
	InitMaterializedSRF(fcinfo, 0);
	trace.row = PG_GETARG_INT64(2);
	trace.input = find_input(fcinfo);
	trace.record =
		store_run("SELECT * FROM winnow._row_record($1, $2)",
	              ARGS(arg_int(sql_int(trace.input, 0, "input_id")), arg_int(Max(trace.row, 0))));
	trace.why_not = rebuild(&trace);
	require_row(&trace);
	tell_steps(&trace);
	tell_findings(&trace);
	tell_fate(&trace);
	PG_RETURN_VOID();
}
