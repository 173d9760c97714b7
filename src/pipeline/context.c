/* Questions that any step may ask about its unit. Nothing here calls another part of a run. */
#include "postgres.h"

#include "run/unit.h"

static Unit *innermost;

void
unit_set_current(Unit *unit)
{
	innermost = unit;
}

Unit *
unit_current(void)
{
	return innermost;
}

/* Is this session in the middle of a unit of a target? Its own lock would not stop it. */
bool
unit_is_running(const char *target)
{
	for (const Unit *unit = innermost; unit != NULL; unit = unit->outer)
		if (strcmp(unit->target->name, target) == 0)
			return true;
	return false;
}

/* The hint of a unit's error, less what it says was saved; NULL if that leaves nothing. */
const char *
unit_advice(const ErrorData *error)
{
	const char *advice = error->hint ? error->hint : "";

	if (strncmp(advice, NOTHING_SAVED, strlen(NOTHING_SAVED)) == 0)
		advice += strlen(NOTHING_SAVED);
	advice += *advice == ' ';
	return *advice != '\0' ? advice : NULL;
}

/* Ends a try that has streamed rows which should not have loaded. The next one spools them. */
void
unit_give_up_streaming(Unit *unit)
{
	unit->must_spool = true;
	elog(ERROR, "rows were loaded before their column had been judged");
}

/* The sums of the inputs so far. */
Counts
unit_sum_inputs(const Unit *unit)
{
	Counts sum = {0};
	ListCell *cell;

	foreach (cell, unit->inputs)
		counts_add(&sum, &((Input *) lfirst(cell))->record.counts);
	return sum;
}

/* Why a unit cannot go on with the rejects that it has, or NULL. */
const char *
unit_why_stop(const Unit *unit, bool inputs_remain)
{
	const Target *target = unit->target;
	Counts sum = unit_sum_inputs(unit);

	if (sum.rejected > 0 && !unit->run->options.continue_on_error)
		return psprintf("target \"%s\" has errors in " INT64_FORMAT " of " INT64_FORMAT
		                " rows, and continue_on_error is off",
		                target->name, sum.rejected, sum.read + sum.added);
	if (target->max_rejects != NULL &&
	    !(inputs_remain && strchr(target->max_rejects, '%') != NULL) &&
	    target_rejects_too_many(target, sum.rejected, sum.read + sum.added))
		return psprintf("target \"%s\" rejected " INT64_FORMAT " of " INT64_FORMAT
		                " rows, which is past its max_rejects of %s",
		                target->name, sum.rejected, sum.read + sum.added, target->max_rejects);
	return NULL;
}
