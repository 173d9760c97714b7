/* Running the inputs of a target whose rows may be merged into each other. */
#ifndef WINNOW_MATCHING_H
#define WINNOW_MATCHING_H

#include "pipeline/input.h"

/*
 * Reads as many of the unit's remaining source readers as can be matched together, one at least.
 * Then it matches their rows, and loads them in turn. Returns their inputs.
 */
extern List *matching_run(InputContext *context, const List *readers);

#endif
