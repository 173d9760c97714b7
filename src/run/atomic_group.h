/*
 * Work over several units or runs that stands or falls as one; see AtomicGroup and run_atomically.
 */
#ifndef WINNOW_ATOMIC_GROUP_H
#define WINNOW_ATOMIC_GROUP_H

#include "run/run.h"

/* Before another unit: moves the last one's rejects out of memory, so that it does not pile up. */
extern void atomic_group_shelve(AtomicGroup *group);

#endif
