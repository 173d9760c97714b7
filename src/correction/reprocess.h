/* Reprocessing: a run whose inputs are the open rejects. */
#ifndef WINNOW_REPROCESS_H
#define WINNOW_REPROCESS_H

#include "run/unit.h"

/* As target_has_work and target_work are for a load. */
extern bool reprocess_has_work(const char *scope);
extern void reprocess_work(Run *run);

/* The names to skip among some rules. In reprocessing, those that add rows have done so already. */
extern List *rules_to_skip(const Run *run, const List *rules);

/*
 * Adds the rejects that a rule had added to the pushed rows, and returns them, still to be judged.
 */
extern Spool *reprocess_push_added(Input *input);

/* After the checks: rejects the rows that would be merged over newer ones. */
extern void reprocess_protect_newer(Input *input);

/* Once fates are known: closes the rejects that were read. */
extern void reprocess_settle(const Input *input);

/* Between the reprocess*.c files. Raises if the input's unit should let others go first. */
extern void reprocess_consider_waiting(const Input *input);

#endif
