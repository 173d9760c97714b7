/* The units of a run whose inputs are the open rejects, and their order. */
#ifndef WINNOW_REPROCESS_ORDER_H
#define WINNOW_REPROCESS_ORDER_H

#include "run/run.h"

/* As target_has_work and target_work are for a load. */
extern bool reprocess_has_work(const char *scope);
extern void reprocess_work(Run *run);

#endif
