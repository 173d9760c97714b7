/* Before the load: choosing each cluster's survivor, filling it, and taking the others out. */
#ifndef WINNOW_SURVIVORS_H
#define WINNOW_SURVIVORS_H

#include "pipeline/match/clusters.h"

/*
 * Fills matching->merges, gifts and links, and changes each part's deferred rows. It frees the
 * members.
 */
extern void survivors_choose(Matching *matching, Spool *members);

#endif
