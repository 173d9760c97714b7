/* The rows that have their place already: in the table, merged into a row of it, or kept apart. */
#ifndef WINNOW_PLACED_H
#define WINNOW_PLACED_H

#include "pipeline/match/state.h"

/* Fills matching->placed, and each part's apart, placed and remembered. */
extern void placed_find(Matching *matching);

/* The homes of the rows that are kept apart, as _home. */
extern Spool *placed_apart(const Matching *matching);

#endif
