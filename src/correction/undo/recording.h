/* Keeping the journal of a unit. */
#ifndef WINNOW_RECORDING_H
#define WINNOW_RECORDING_H

#include "pipeline/input.h"

typedef struct Recorder Recorder;

/* Both are called as the owner, inside the unit's try. A unit that keeps no journal has NULL. */
extern Recorder *recording_begin(InputContext *context);
extern void recording_end(Recorder *recorder, const InputContext *context, bool was_emptied_ahead);

#endif
