/* After the load: leading the merged rows' keys to their survivors, and recording the pairs. */
#ifndef WINNOW_SETTLE_H
#define WINNOW_SETTLE_H

#include "pipeline/match/state.h"

/* Has a part's load tell which keys its survivors are given. */
extern void survivors_listen(Part *part);

/* A merged row falls with its survivor, or if the table refuses the values that it fills. */
extern void merges_settle(Matching *matching);

#endif
