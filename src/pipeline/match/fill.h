/* Filling the NULLs of the table's rows from the rows that are merged into them. */
#ifndef WINNOW_FILL_H
#define WINNOW_FILL_H

#include "pipeline/match/state.h"

/* Adds the values in the slot of matching->gifts, for a new survivor or else for a home. */
extern void gift_put(const Matching *matching, int64 id, int64 survivor, const text *home,
                     bool is_given);

/*
 * After the load: writes the gifts, remembers which values they filled, and forgets them. Where the
 * table refuses a merged row's values, that row is rejected.
 */
extern void gifts_give(Matching *matching);

/* Before a part loses its merged rows: notes the time that a history gives their values. */
extern void gifts_take_time(Part *part);

#endif
