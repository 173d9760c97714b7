/* Deciding, inside a unit of rejects, whether others should go first. */
#include "postgres.h"

#include "run/waiter.h"

/* Can one of the target's rows be another's parent? */
static bool
refers_to_itself(const Input *input)
{
	Oid relid = input->binding->relid;
	ListCell *cell;

	foreach (cell, input->push->checks->references)
		if (((Reference *) lfirst(cell))->parent == relid)
			return true;
	return table_references(relid, relid);
}

/* After a unit's last input, takes the unit back if it is to wait. */
void
waiter_consider(Waiter *waiter, const Input *input)
{
	const InputContext *context = input->context;
	Counts sum = {0};
	ListCell *cell;

	if (waiter == NULL || input->reader != llast(context->readers))
		return;
	foreach (cell, context->inputs)
		counts_add(&sum, &((Input *) lfirst(cell))->record.counts);
	waiter->may_gain = sum.rejected > 0 && refers_to_itself(input);
	waiter->waits = waiter->may_gain && waiter->patience != WAITS_NEVER &&
	                (waiter->patience == WAITS_ALWAYS || sum.loaded == 0);
	if (waiter->waits)
		ereport(ERROR, errcode(ERRCODE_RUN_STOPPED), errmsg("other rejects go first"));
}
