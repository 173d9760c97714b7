/*
 * Reprocessing: a run whose inputs are the open rejects. Those from the origins are one unit, and
 * each batch's are another. Where the target refers to itself, a row's parent may be in a later
 * one, so a unit with rejects is taken back, and tried again once others have loaded.
 */
#include "postgres.h"

#include "correction/reprocess.h"
#include "run/reprocess_order.h"
#include "run/request.h"
#include "run/unit_record.h"
#include "run/waiter.h"
#include "source/rejected.h"

/* The source readers of the rejects in a scope, a target or a source. */
static List *
scope_readers(const char *scope, Target **target)
{
	Source *only;
	List *readers = NIL;
	ListCell *cell;

	*target = target_of_scope(scope, false, &only);
	foreach (cell, only ? list_make1(only) : target_sources(*target))
		if (status_runs((*target)->scope->status) && source_runs(lfirst(cell)))
			readers = list_concat(readers, readers_of_rejects(lfirst(cell)));
	return readers;
}

/* Is there a reject to read? */
bool
reprocess_has_work(const char *scope)
{
	Target *target;

	return scope_readers(scope, &target) != NIL;
}

/* The source readers of the rejects that are open now in some source readers' origins or batch. */
static List *
readers_again(const List *readers)
{
	List *again = NIL;
	ListCell *old;
	ListCell *new;

	foreach (old, readers)
		foreach (new, readers_of_rejects(((SourceReader *) lfirst(old))->source))
			if (((SourceReader *) lfirst(new))->batch_id ==
			    ((SourceReader *) lfirst(old))->batch_id)
				again = lappend(again, lfirst(new));
	return again;
}

/*
 * Tries a unit, and leaves in the waiter what is to be tried again. Returns whether it loaded rows.
 */
static bool
try_waiter(Run *run, const Target *target, Waiter *waiter)
{
	Unit *unit = unit_create(run, target, waiter->readers);
	bool loaded;

	unit->context.waiter = waiter;
	waiter->may_gain = waiter->waits = false;
	unit_execute(unit);
	if (waiter->waits)
	{
		unit_free(unit);
		return false;
	}
	loaded = unit->result.error == NULL && unit->result.counts.loaded > 0;
	if (unit->result.error != NULL)
		run_fail(run, &unit->result.place, unit->result.error);
	unit_end(unit);
	waiter->is_recorded = true;
	waiter->readers = waiter->may_gain && loaded ? readers_again(waiter->readers) : NIL;
	return loaded;
}

/* Tries each unit that is left. Returns whether any loaded rows. */
static bool
try_round(Run *run, const Target *target, const List *waiters, Patience patience)
{
	bool loaded = false;
	ListCell *cell;

	foreach (cell, waiters)
	{
		Waiter *waiter = lfirst(cell);

		waiter->patience = patience;
		if (waiter->readers != NIL && run_is_going(run) &&
		    !(patience == WAITS_NEVER && waiter->is_recorded))
			loaded = try_waiter(run, target, waiter) || loaded;
	}
	return loaded;
}

/* The units of some source readers: the origins', and then each batch's. */
static List *
waiters_of(const List *readers)
{
	List *waiters = list_make1(palloc0(sizeof(Waiter)));
	ListCell *cell;

	foreach (cell, readers)
	{
		SourceReader *reader = lfirst(cell);
		Waiter *waiter = reader->is_origin ? linitial(waiters) : palloc0(sizeof(Waiter));

		waiter->readers = lappend(waiter->readers, reader);
		if (!reader->is_origin)
			waiters = lappend(waiters, waiter);
	}
	return waiters;
}

/* Reprocesses the rejects. The units that have no need to wait go first. */
void
reprocess_work(Run *run)
{
	Target *target;
	List *readers = scope_readers(run->scope->text, &target);
	List *waiters = waiters_of(readers);

	/* That limit is for a delivery. Here, every row has been rejected once already. */
	target->max_rejects = NULL;
	if (list_length(readers) == 1)
	{
		unit_run(unit_create(run, target, readers));
		return;
	}
	while (try_round(run, target, waiters, WAITS_ALWAYS) ||
	       try_round(run, target, waiters, WAITS_UNLESS_IT_LOADS))
		continue;
	try_round(run, target, waiters, WAITS_NEVER);
}
