/* Running the inputs of a target whose rows may be merged into each other. */
#ifndef WINNOW_MATCHING_H
#define WINNOW_MATCHING_H

#include "run/unit.h"

/*
 * Reads as many of the unit's remaining intakes as can be matched together, one at least. Then it
 * matches their rows, and loads them in turn. Returns their inputs.
 */
extern List *matching_run(Unit *unit, const List *intakes);

#endif
