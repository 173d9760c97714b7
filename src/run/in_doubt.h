/* Keeping rows from arriving twice on another server, after a commit that may have been partial. */
#ifndef WINNOW_IN_DOUBT_H
#define WINNOW_IN_DOUBT_H

#include "run/unit.h"

/*
 * Around all the tries of a unit. The first says whether it has made marks, which must be
 * committed.
 */
extern bool in_doubt_begin(const Unit *unit);
extern void in_doubt_end(const Unit *unit);

/* Refuses an input whose rows may have arrived already, unless loading them again does no harm. */
extern void in_doubt_check(const Input *input);

/*
 * After a failed commit. If the unit before it had failed, as by a lost connection, nothing is in
 * doubt.
 */
extern void in_doubt_forget(const Run *run);

#endif
