/* What a background worker does. */
#ifndef WINNOW_WORKER_H
#define WINNOW_WORKER_H

#include "worker/queue.h"

/* Runs a job that has been taken, and ends it. An area's worker passes its own run. */
extern void job_run(Job *job, Run *area);

/* Runs an area's targets, those that have nothing to do with each other side by side. */
extern void area_run_side_by_side(Run *area);

/* An area's targets as a list of waves: lists of targets that may run at once. */
extern List *area_waves(const Scope *area);

#endif
