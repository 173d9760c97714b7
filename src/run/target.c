/* What a run of a target, or of one of its sources, consists of. */
#include "postgres.h"

#include "run/target.h"
#include "run/unit.h"

/* The sources that run: all of the target's, or the one that the scope names. */
static List *
running_sources(const Target *target, Source *only)
{
	List *running = NIL;
	ListCell *cell;

	foreach (cell, only ? list_make1(only) : target_sources(target))
		if (status_runs(target->scope->status) && source_runs(lfirst(cell)))
			running = lappend(running, lfirst(cell));
	return running;
}

/* An intake for each of the sources' origins. */
static List *
origin_intakes(const List *sources)
{
	List *intakes = NIL;
	ListCell *cell;

	foreach (cell, sources)
		if (((Source *) lfirst(cell))->origin != NULL)
			intakes = lappend(intakes, intake_of_origin(lfirst(cell)));
	return intakes;
}

/* Would a run have anything to read? */
bool
target_has_work(const char *scope)
{
	Source *only;
	Target *target = target_of_scope(scope, false, &only);

	return origin_intakes(running_sources(target, only)) != NIL;
}

/* Fails a run that would empty a target for the sake of one source among several. */
static void
require_all_sources(Run *run, const Target *target, const Source *only)
{
	ErrorData *error;

	if (only == NULL || list_length(running_sources(target, NULL)) <= 1)
		return;
	error = message_create(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"source \"%s\" cannot run alone, because its target is replaced and has other sources",
		only->scope);
	error->hint = "Run the whole target.";
	run_fail(run, &(LogPlace){.target = target->name, .source = only->name}, error);
}

/* Loads the target from its origins, as one unit. */
void
target_work(Run *run)
{
	Source *only;
	Target *target = target_of_scope(run->scope->text, false, &only);
	List *intakes = origin_intakes(running_sources(target, only));
	Unit *unit;

	if (target->mode == MODE_REPLACE)
		require_all_sources(run, target, only);
	if (intakes == NIL || !run_is_going(run))
		return;
	unit = unit_create(run, target, intakes);
	unit->empties = target->mode == MODE_REPLACE;
	unit_run(unit);
}
