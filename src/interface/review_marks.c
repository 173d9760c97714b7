/*
 * Telling whether a review's input has changed. It is looked at twice: as it stands when the run
 * goes on, and as each load has read it, for it may change at any moment in between.
 */
#include "postgres.h"

#include "interface/event_scope.h"
#include "interface/review.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/rendering.h"
#include "run/request.h"
#include "run/unit.h"

/* The sources that an event runs or validates. */
static List *
sources_of(const Event *event)
{
	const Scope *scope;
	List *sources = NIL;
	ListCell *target;
	ListCell *source;

	if (!event_runs_scope(event) || !status_runs(event->status))
		return NIL;
	scope = event_scope(event);
	foreach (target, scope_targets(scope))
		foreach (source, request_sources(scope, lfirst(target)))
			if (status_runs(((Source *) lfirst(source))->status))
				sources = lappend(sources, lfirst(source));
	return sources;
}

/* The marks of a source's pending batches, with or without all that decides what they load. */
static List *
mark_batches(const Source *source, bool with_content)
{
	return sql_list(
		store_run(
			"SELECT ARRAY(SELECT concat_ws(' ', 'batch', batch_id, CASE WHEN $3 THEN "
			"                 concat_ws(' ', checksum, mode, options, metadata) END) "
			"             FROM winnow.batches WHERE target = $1 AND source = $2 "
			"             AND state IN ('pending', 'blocked') ORDER BY batch_id) AS marks",
			ARGS(arg_text(source->target->name), arg_text(source->name), arg_bool(with_content))),
		0, "marks");
}

/* The mark of a source's origin, whatever the order of its rows. */
static char *
mark_origin(const Source *source)
{
	SavedUserContext saved_user = rendering_enter(source);
	SqlResult *sum = sql_run(
		psprintf("SELECT pg_catalog.sum(pg_catalog.hashtextextended(ROW(o.*)::pg_catalog.text "
	             "COLLATE pg_catalog.\"C\", 0)) FROM %s AS o",
	             source->origin),
		NULL);

	user_context_leave(saved_user);
	return psprintf("%s %s", source->scope,
	                sql_is_null(sum, 0, "sum") ? "empty" : sql_text(sum, 0, "sum"));
}

/* The marks of the batches that wait for an event. */
List *
review_mark_batches(const Event *event)
{
	List *marks = NIL;
	ListCell *cell;

	foreach (cell, sources_of(event))
		marks = list_concat(marks, mark_batches(lfirst(cell), false));
	return marks;
}

/* The marks of what an atomic group's units read. */
List *
review_mark_read(const Run *run)
{
	List *marks = NIL;
	ListCell *unit;
	ListCell *cell;

	foreach (unit, run->group->units)
		foreach (cell, ((Unit *) lfirst(unit))->context.inputs)
		{
			const Input *input = lfirst(cell);

			if (input->record.batch_id != 0)
				marks = lappend(marks, psprintf("batch " INT64_FORMAT, input->record.batch_id));
			else if (input->result.digest_is_whole)
				marks = lappend(marks, psprintf("%s.%s " UINT64_FORMAT, input->record.target,
				                                input->record.source, input->result.digest));
		}
	return marks;
}

/* Adds those of an event's sources that are not yet among the scopes seen. */
static List *
add_new_sources(List *sources, List **seen, const Event *event)
{
	ListCell *cell;

	foreach (cell, sources_of(event))
	{
		Source *source = lfirst(cell);

		if (strings_find(*seen, source->scope) >= 0)
			continue;
		*seen = lappend(*seen, unconstify(char *, source->scope));
		sources = lappend(sources, source);
	}
	return sources;
}

/* A review's inputs are those that are validated before it, or loaded after it. */
List *
review_mark_standing(const List *events, const Event *review)
{
	List *sources = NIL;
	List *seen = NIL;
	List *marks = NIL;
	bool is_after = false;
	ListCell *cell;

	foreach (cell, events)
	{
		const Event *event = lfirst(cell);

		if (event->action == (is_after ? ACTION_RUN : ACTION_VALIDATE))
			sources = add_new_sources(sources, &seen, event);
		is_after = is_after || event == review;
	}
	foreach (cell, sources)
	{
		const Source *source = lfirst(cell);

		if (source->origin != NULL && OidIsValid(relation_peek(source->origin)))
			marks = lappend(marks, mark_origin(source));
		marks = list_concat(marks, mark_batches(source, true));
	}
	return marks;
}

/*
 * The marks of the batches that will be loaded after a review, of sources that were not validated.
 */
List *
review_mark_unvalidated(const Run *run, const List *events, const Event *review)
{
	List *sources = NIL;
	List *seen = NIL;
	List *marks = NIL;
	bool is_after = false;
	ListCell *cell;

	foreach (cell, events)
	{
		const Event *event = lfirst(cell);

		if (is_after && event->action == ACTION_RUN)
			sources = add_new_sources(sources, &seen, event);
		else if (!is_after && event->action == ACTION_VALIDATE &&
		         event_log_read(run, event).child_id != 0)
			add_new_sources(NIL, &seen, event);
		is_after = is_after || event == review;
	}
	foreach (cell, sources)
		marks = list_concat(marks, mark_batches(lfirst(cell), false));
	return marks;
}
