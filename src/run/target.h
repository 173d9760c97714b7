/* What a run of a target, or of one of its sources, consists of. */
#ifndef WINNOW_RUN_TARGET_H
#define WINNOW_RUN_TARGET_H

#include "run/run.h"

/* Would a run of this scope, a target or a source, have anything to read? */
extern bool target_has_work(const char *scope);
extern bool target_is_to_be_replaced(const char *name);

/* Are all these origins empty, as they were at their last reading? */
extern bool origins_are_idle(const Target *target, const List *readers);

/* Does the work of a run that has begun. */
extern void target_work(Run *run);

#endif
