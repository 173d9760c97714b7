/* Dividing a target's agenda into units, and running them: its origins, then its batches. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/read_options.h"
#include "pipeline/handover/handover.h"
#include "run/atomic_group.h"
#include "run/target.h"
#include "run/verdict.h"
#include "run/agenda.h"

/* Fails a run that would empty a target for the sake of one source among several. */
static bool
refuse_alone(Run *run, const Target *target, const char *only)
{
	ErrorData *error;
	ListCell *cell;

	foreach (cell, agenda_sources(target, NULL))
	{
		const Source *other = lfirst(cell);

		if (!source_runs(other) || strcmp(other->name, only) == 0)
			continue;
		error = message_create(
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"source \"%s.%s\" cannot run alone, because its target is replaced and has other sources",
			target->name, only);
		error->hint = mode_takes_snapshots(target->mode)
		                  ? "Run the whole target."
		                  : "Discard the batch, or give the target itself the mode replace.";
		run_fail(run, &(LogPlace){.target = target->name, .source = only}, error);
		return true;
	}
	return false;
}

static bool
is_snapshot(const Target *target, const Batch *batch)
{
	return mode_takes_snapshots(batch_mode(target, batch));
}

/*
 * The source reader for a batch; NULL if a placeholder could get no columns from it, which settles
 * it.
 */
static BatchReader *
prepare_batch(Run *run, const Agenda *agenda, const Batch *batch)
{
	Source *source = batch_source_among(agenda->sources, batch);
	ErrorData *error = NULL;
	BatchReader *reader;
	MemoryContext caller;

	caller = MemoryContextSwitchTo(run->memory);
	if (source->stage == NULL)
		error = batch_give_columns(source, batch);
	else
		batch_add_columns(source, batch);
	MemoryContextSwitchTo(caller);
	reader = source_reader_of_batch(source, batch);
	if (source->stage != NULL)
		return reader;
	if (error == NULL)
		verdict_loaded(run, reader);
	else if (fault_of_error(error) != NULL)
		verdict_cancelled(run, reader, fault_of_error(error));
	else
		run_fail(run, &(LogPlace){batch->target, batch->source, batch->id, NULL, 0}, error);
	return NULL;
}

/*
 * Cancels the batch that a unit failed on, and returns the source readers to try again. Where no
 * one batch is to blame, or they were sent as one replacement, all are cancelled.
 */
static List *
cancel_batches(Unit *unit, const Fault *fault, bool together)
{
	const SourceReader *culprit =
		unit->context.state.current ? unit->context.state.current->reader : NULL;
	/*
	 * The other parts of a snapshot must not go on alone, and remove the rows that this one saves.
	 */
	bool saves_rows = unit->context.empties && unit->target->max_rejects == NULL &&
	                  strcmp(fault->code, CODE_TOO_MANY_REJECTS) == 0;
	bool has_origin = false;
	ListCell *cell;

	together = together || saves_rows;
	unit->result.uncounted = true;
	foreach (cell, unit->context.readers)
	{
		const SourceReader *reader = lfirst(cell);

		has_origin = has_origin || reader->is_origin;
		if (!reader->is_origin && run_is_going(unit->run) &&
		    (culprit == NULL || together || reader == culprit) &&
		    verdict_cancelled(unit->run, (const BatchReader *) reader, fault))
			verdict_note_blocking(unit, (const BatchReader *) reader, fault);
	}
	if (culprit != NULL && !together)
		return list_delete_ptr(list_copy(unit->context.readers),
		                       unconstify(SourceReader *, culprit));
	if ((has_origin || saves_rows) && run_is_going(unit->run))
		run_fail(unit->run, &unit->result.place, unit->result.error);
	return NIL;
}

/*
 * Runs the inputs of some readers as one unit, and settles its batches. Returns those to try again.
 */
static List *
run_readers(Run *run, Agenda *agenda, List *readers)
{
	const Target *target = ((const SourceReader *) linitial(readers))->source->target;
	Unit *unit = unit_create(run, target, readers);
	const SourceReader *culprit;
	const Fault *fault;
	List *rest = NIL;
	ListCell *cell;

	if (run->group != NULL)
		atomic_group_shelve(run->group);
	unit->context.empties = target->mode == MODE_REPLACE;
	unit_execute(unit);
	culprit = unit->context.state.current && unit->context.state.current->reader
	              ? unit->context.state.current->reader
	              : llast(readers);
	fault = unit->result.error != NULL && !culprit->is_origin ? verdict_fault(unit) : NULL;
	if (fault != NULL)
		rest = cancel_batches(unit, fault, agenda->target->mode != MODE_REPLACE);
	else if (unit->result.error != NULL)
		run_fail(run, &unit->result.place, unit->result.error);
	else if (unit->context.inputs != NIL)
	{
		agenda->saved++;
		foreach (cell, readers)
			if (!((const SourceReader *) lfirst(cell))->is_origin)
				verdict_loaded(run, lfirst(cell));
	}
	unit_end(unit);
	return rest;
}

/*
 * Runs origins and batches as one unit. An atomic group still needs their source readers at its
 * end.
 */
static void
run_together(Run *run, Agenda *agenda, const List *origins, const List *batches)
{
	MemoryContext memory = AllocSetContextCreate(run->memory, "winnow batch", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	List *readers = list_copy(origins);
	bool whole = true;
	ListCell *cell;

	foreach (cell, batches)
	{
		BatchReader *reader = run_is_going(run) ? prepare_batch(run, agenda, lfirst(cell)) : NULL;

		readers = reader ? lappend(readers, reader) : readers;
		whole = whole && (reader != NULL || agenda->target->mode == MODE_REPLACE);
	}
	foreach (cell, whole ? NIL : readers)
		verdict_cancelled(
			run, lfirst(cell),
			&(Fault){CODE_UNREADABLE, 0, "a file that was sent with it has no columns", NULL});
	while (whole && readers != NIL && run_is_going(run))
		readers = run_readers(run, agenda, readers);
	if (run_is_going(run))
		run_checkpoint(run);
	MemoryContextSwitchTo(caller);
	if (run->group == NULL)
		MemoryContextDelete(memory);
}

static Parts
parts_of(const Agenda *agenda, const Batch *batch)
{
	return read_options(
			   batch_source(batch_source_among(agenda->sources, batch), batch->id)->options)
	    ->parts;
}

/* A source's batches among some, in lists that are one snapshot each. */
static List *
snapshots_of(const Agenda *agenda, const Source *source, const List *batches)
{
	List *snapshots = NIL;
	bool last_was_whole = true;
	ListCell *cell;

	foreach (cell, batches)
	{
		Batch *batch = lfirst(cell);
		bool is_whole;

		if (strcmp(batch->source, source->name) != 0)
			continue;
		is_whole = parts_of(agenda, batch) == PARTS_FALSE;
		if (is_whole || last_was_whole)
			snapshots = lappend(snapshots, NIL);
		llast(snapshots) = lappend(llast(snapshots), batch);
		last_was_whole = is_whole;
	}
	return snapshots;
}

static int
compare_arrival(const ListCell *a, const ListCell *b)
{
	int64 first = ((const Batch *) lfirst(a))->id;
	int64 second = ((const Batch *) lfirst(b))->id;

	return (first > second) - (first < second);
}

static void
refuse_uneven(Run *run, const Target *target)
{
	ErrorData *error = message_create(
		ERRCODE_RUN_STOPPED,
		"the sources of target \"%s\" have different numbers of snapshots waiting", target->name);

	error->detail =
		"With the option \"parts\" false each file is a snapshot, and a replacement takes one from every source.";
	error->hint = "Send the missing files, or discard the older ones with winnow.discard_batch.";
	run_fail(run, &(LogPlace){.target = target->name}, error);
}

/*
 * Loads each waiting snapshot, the oldest first. A snapshot has the
 * origins and the next files of every source, so the sources must have as many as each other.
 */
static void
run_snapshots(Run *run, Agenda *agenda, const List *origins, const List *batches)
{
	List *by_source = NIL;
	int count = 1;
	ListCell *cell;

	foreach (cell, agenda->sources)
	{
		List *snapshots = snapshots_of(agenda, lfirst(cell), batches);

		if (snapshots == NIL)
			continue;
		if (by_source != NIL && list_length(snapshots) != count)
		{
			refuse_uneven(run, agenda->target);
			return;
		}
		count = list_length(snapshots);
		by_source = lappend(by_source, snapshots);
	}
	for (int i = 0; i < count && run_is_going(run); i++)
	{
		List *together = NIL;

		foreach (cell, by_source)
			together = list_concat(together, list_nth(lfirst(cell), i));
		list_sort(together, compare_arrival);
		run_together(run, agenda, origins, together);
	}
}

/* Fails a snapshot that would lack a child's rows, as an undo has taken back its hand-over. */
static bool
refuse_without_child(Run *run, const Agenda *agenda)
{
	ListCell *cell;

	foreach (cell, agenda->sources)
	{
		const Source *child = lfirst(cell);
		ErrorData *error;

		if (child->from_source == NULL || child_readers_latest(child, false) != NIL ||
		    !child_has_loaded(child))
			continue;
		error = message_create(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		                       "the snapshot would lack the rows of source \"%s\"", child->scope);
		error->hint = psprintf("Run source \"%s\" first.", child->from_source);
		run_fail(run, &(LogPlace){.target = child->target->name, .source = child->name}, error);
		return true;
	}
	return false;
}

/*
 * Loads the origins and the batches that have the target's own mode as snapshots, and leaves the
 * other batches on the agenda.
 */
static void
take_snapshots(Run *run, Agenda *agenda)
{
	List *replacing = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, agenda->batches)
	{
		List **list =
			batch_mode(agenda->target, lfirst(cell)) == agenda->target->mode ? &replacing : &others;

		*list = lappend(*list, lfirst(cell));
	}
	agenda->batches = others;
	if (replacing == NIL && agenda->origins == NIL)
		return;
	if (agenda->blocked != NULL)
		verdict_still_blocked(run, agenda->blocked);
	else if ((run->scope->part == NULL || !refuse_alone(run, agenda->target, run->scope->part)) &&
	         !refuse_without_child(run, agenda))
		run_snapshots(run, agenda, agenda->origins, replacing);
}

/* Are two batches that ask to be a snapshot declared parts, or were they sent as one? */
static bool
replace_as_one(const Agenda *agenda, const Batch *first, const Batch *other)
{
	return is_snapshot(agenda->target, first) &&
	       batch_mode(agenda->target, first) == batch_mode(agenda->target, other) &&
	       (first->received_at == other->received_at ||
	        (parts_of(agenda, first) == PARTS_TRUE && parts_of(agenda, other) == PARTS_TRUE));
}

/* Runs each batch in its turn. */
static void
run_batches(Run *run, Agenda *agenda)
{
	for (int next = 0; next < list_length(agenda->batches) && run_is_going(run);)
	{
		Batch *first = list_nth(agenda->batches, next++);
		List *group = list_make1(first);

		while (next < list_length(agenda->batches) &&
		       replace_as_one(agenda, first, list_nth(agenda->batches, next)))
			group = lappend(group, list_nth(agenda->batches, next++));
		if (!is_snapshot(agenda->target, first))
			run_together(run, agenda, NIL, group);
		else if (!refuse_alone(run, agenda->target, first->source))
			run_snapshots(run, agenda, NIL, group);
		list_free(group);
	}
}

/* Adds to a run's error that the units before it stay. */
static void
tell_saved(Run *run, int saved)
{
	ErrorData *error = run->record.error;
	const char *rest = error_advice(error);

	error->hint = psprintf(
		"Nothing of it was saved, but the %d input%s that loaded before it stay%s.%s%s", saved,
		saved == 1 ? "" : "s", saved == 1 ? "s" : "", rest ? " " : "", rest ? rest : "");
}

/* Did a worker save the run's origins before it died? */
static bool
has_saved_origins(const Run *run)
{
	return run->options.run_id != 0 &&
	       store_run("SELECT FROM winnow._input WHERE run_id = $1 AND saved AND batch_id IS NULL "
	                 "AND source <> '' LIMIT 1",
	                 ARGS(arg_int(run->record.id)))
	               ->nrows > 0;
}

/* A from_source may have loaded several deliveries. Each is a unit here too. */
static void
run_further_handovers(Run *run, Agenda *agenda)
{
	for (int saved = -1; run_is_going(run) && agenda->saved > saved;)
	{
		Agenda next = agenda_of(run->scope->text);

		if (next.unread == NIL)
			return;
		saved = agenda->saved;
		run_together(run, agenda,
		             mode_takes_snapshots(next.target->mode) ? next.origins : next.unread, NIL);
	}
}

/* Loads the target: its origins as one unit, and then each batch as one. */
void
target_work(Run *run)
{
	Agenda agenda = agenda_of(run->scope->text);

	if (has_saved_origins(run))
		agenda.origins = NIL;
	if (mode_takes_snapshots(agenda.target->mode))
		take_snapshots(run, &agenda);
	else if (agenda.origins != NIL)
		run_together(run, &agenda, agenda.origins, NIL);
	if (agenda.unread != NIL)
		run_further_handovers(run, &agenda);
	run_batches(run, &agenda);
	if (run_is_going(run) && agenda.blocked != NULL)
		verdict_still_blocked(run, agenda.blocked);
	if (run->record.error != NULL && agenda.saved > 0 && run->group == NULL)
		tell_saved(run, agenda.saved);
}
