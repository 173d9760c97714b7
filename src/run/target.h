/* The work of a run of a target, or of one of its sources. */
#ifndef WINNOW_RUN_TARGET_H
#define WINNOW_RUN_TARGET_H

#include "run/run.h"

/* Does the work of a run that has begun. */
extern void target_work(Run *run);

#endif
