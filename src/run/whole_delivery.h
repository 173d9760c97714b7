/*
 * Reading a delivery again during reprocessing, for the rules that must see all of it: a source's
 * cross-row rules, and a target's rules that read the stage table. It must be unchanged. None of
 * its rows is loaded, moved or counted again.
 */
#ifndef WINNOW_WHOLE_DELIVERY_H
#define WINNOW_WHOLE_DELIVERY_H

#include "correction/cross_row_values.h"

/* For an input of rejects, before it is read. NULL if no rule needs that, or it cannot be done. */
extern WholeDelivery *whole_delivery_read(Input *input);

/*
 * Runs one of the target's rules in reprocessing, or skips it if it needs a delivery that is gone.
 */
extern void whole_delivery_run_target_rule(Input *input, PlannedRule *planned, Stage *stage);

#endif
