/* Keeping the journal of a unit. */
#ifndef WINNOW_RECORDING_H
#define WINNOW_RECORDING_H

#include "run/unit.h"

typedef struct Recorder Recorder;

/* Both are called as the owner, inside the unit's try. A unit that keeps no journal has NULL. */
extern Recorder *recording_begin(Unit *unit);
extern void recording_end(Recorder *recorder, const Unit *unit);

#endif
