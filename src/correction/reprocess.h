/* Reprocessing: a run whose inputs are the open rejects. */
#ifndef WINNOW_REPROCESS_H
#define WINNOW_REPROCESS_H

#include "pipeline/input.h"

/* The names to skip among some rules. In reprocessing, those that add rows have done so already. */
extern List *rules_to_skip(const InputContext *context, const List *rules);

/*
 * Adds the rejects that a rule had added to the pushed rows, and returns them, still to be checked.
 */
extern Spool *reprocess_push_added(Input *input);

/* After the checks: rejects the rows that would be merged over newer ones. */
extern void reprocess_protect_newer(Input *input);

/* Once fates are known: closes the rejects that were read. */
extern void reprocess_settle(const Input *input);

#endif
