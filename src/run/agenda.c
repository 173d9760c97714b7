/* What a run of a target, or of one of its sources, would read now. */
#include "postgres.h"

#include "pg/text.h"
#include "pipeline/handover/handover.h"
#include "run/agenda.h"
#include "run/idle.h"

/* The sources that may run, placeholders too: all of the target's, or the one of the scope. */
List *
agenda_sources(const Target *target, Source *only)
{
	List *active = NIL;
	ListCell *cell;

	foreach (cell, only ? list_make1(only) : target_sources(target))
		if (status_runs(target->scope->status) && status_runs(((Source *) lfirst(cell))->status))
			active = lappend(active, lfirst(cell));
	return active;
}

/* A batch's source, or NULL if that is not to run. */
Source *
batch_source_among(const List *sources, const Batch *batch)
{
	ListCell *cell;

	foreach (cell, sources)
		if (strcmp(((Source *) lfirst(cell))->name, batch->source) == 0)
			return lfirst(cell);
	return NULL;
}

/* Adds the batches that wait. */
static void
add_batches(Agenda *agenda)
{
	List *waiting = batches_waiting(agenda->target->name);
	List *free_sources = list_copy(agenda->sources);
	ListCell *cell;

	foreach (cell, waiting)
	{
		const Batch *batch = lfirst(cell);
		Source *source = batch_source_among(agenda->sources, batch);

		if (source == NULL || batch->state != BATCH_BLOCKED)
			continue;
		free_sources = list_delete_ptr(free_sources, source);
		agenda->blocked = agenda->blocked ? agenda->blocked : batch;
	}
	foreach (cell, waiting)
		if (batch_source_among(free_sources, lfirst(cell)) != NULL)
			agenda->batches = lappend(agenda->batches, lfirst(cell));
}

/*
 * Adds the next delivery of a source that reads another. If it has none, returns its last, which a
 * snapshot of the target's other sources needs again.
 */
static List *
add_child(Agenda *agenda, const Source *child)
{
	List *unread = child_readers_unread(child);
	List *readers = unread ? unread : child_readers_latest(child, true);

	agenda->unread = list_concat(agenda->unread, unread);
	agenda->origins = list_concat(agenda->origins, readers);
	return readers ? NIL : child_readers_latest(child, false);
}

/* What a run of a scope would read now. */
Agenda
agenda_of(const char *scope)
{
	Source *only;
	Agenda agenda = {.target = target_of_scope(scope, false, &only)};
	List *resting = NIL;
	bool takes_files = false;
	ListCell *cell;

	agenda.sources = agenda_sources(agenda.target, only);
	foreach (cell, agenda.sources)
	{
		const Source *source = lfirst(cell);

		if (source->origin != NULL)
			agenda.origins = lappend(agenda.origins, source_reader_of_origin(source));
		else if (source->from_source != NULL)
			resting = list_concat(resting, add_child(&agenda, source));
		else
			takes_files = true;
	}
	if (takes_files)
		add_batches(&agenda);
	if (mode_takes_snapshots(agenda.target->mode) &&
	    (agenda.origins != NIL || agenda.batches != NIL))
		agenda.origins = list_concat(agenda.origins, resting);
	if (origins_are_idle(agenda.target, agenda.origins))
		agenda.origins = NIL;
	return agenda;
}

/* Would a run have anything to read, or to be stopped by? */
bool
target_has_work(const char *scope)
{
	Agenda agenda = agenda_of(scope);

	return agenda.origins != NIL || agenda.batches != NIL || agenda.blocked != NULL;
}

TargetMode
batch_mode(const Target *target, const Batch *batch)
{
	return batch->mode ? (TargetMode) choice_find(batch->mode, mode_names) : target->mode;
}

/* Would a run of a target empty it, and load it anew? */
bool
target_is_to_be_replaced(const char *name)
{
	Agenda agenda = agenda_of(name);
	ListCell *cell;

	if (agenda.target->mode != MODE_REPLACE)
		return false;
	foreach (cell, agenda.batches)
		if (batch_mode(agenda.target, lfirst(cell)) == MODE_REPLACE)
			return true;
	foreach (cell, agenda.sources)
		if (((Source *) lfirst(cell))->from_source != NULL &&
		    target_has_work(((Source *) lfirst(cell))->from_source))
			return true;
	return agenda.origins != NIL || agenda.blocked != NULL;
}
