/* Questions that any step may ask about its unit.  */
#include "postgres.h"

#include "pipeline/input.h"

static InputContext *innermost;

void
context_set_current(InputContext *context)
{
	innermost = context;
}

InputContext *
context_current(void)
{
	return innermost;
}

/* Is this session in the middle of a unit of a target? Its own lock would not stop it. */
bool
target_is_running(const char *target)
{
	for (const InputContext *context = innermost; context != NULL; context = context->outer)
		if (strcmp(context->target->name, target) == 0)
			return true;
	return false;
}

/* The hint of a unit's error, less what it says was saved; NULL if that leaves nothing. */
const char *
error_advice(const ErrorData *error)
{
	const char *advice = error->hint ? error->hint : "";

	if (strncmp(advice, NOTHING_SAVED, strlen(NOTHING_SAVED)) == 0)
		advice += strlen(NOTHING_SAVED);
	advice += *advice == ' ';
	return *advice != '\0' ? advice : NULL;
}

/* Ends a try that has sent rows direct which should not have loaded. The next one defers them. */
void
context_give_up_direct(InputContext *context)
{
	context->must_spool = true;
	elog(ERROR, "rows were loaded before their column had been judged");
}

/* The sums of the inputs so far. */
Counts
context_sum_inputs(const InputContext *context)
{
	Counts sum = {0};
	ListCell *cell;

	foreach (cell, context->inputs)
		counts_add(&sum, &((Input *) lfirst(cell))->record.counts);
	return sum;
}

/* Why a unit cannot go on with the rejects that it has, or NULL. */
const char *
context_why_stop(const InputContext *context, bool inputs_remain)
{
	const Target *target = context->target;
	Counts sum = context_sum_inputs(context);

	if (sum.rejected > 0 && !context->run.continue_on_error)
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

void
context_log(const InputContext *context, const char *level, const LogPlace *place,
            const ErrorData *message)
{
	RunNotes *notes = context->run.notes;

	notes->pending_log = log_append(notes->pending_log, context->run.memory, level, place, message);
}
