/* What becomes of a batch after its unit, under its source's policy. */
#ifndef WINNOW_RUN_VERDICT_H
#define WINNOW_RUN_VERDICT_H

#include "run/unit.h"
#include "source/batch_reader.h"
#include "source/fault.h"

/* The fault for which a unit's batches are cancelled; NULL if its error leaves them pending. */
extern const Fault *verdict_fault(const Unit *unit);

extern void verdict_loaded(Run *run, const BatchReader *reader);

/* Cancels a batch, or blocks it and stops the run. Returns whether it did that. */
extern bool verdict_cancelled(Run *run, const BatchReader *reader, const Fault *fault);

/* Remembers with a unit that it blocked a batch, and blocks that again after a rollback. */
extern void verdict_note_blocking(Unit *unit, const BatchReader *reader, const Fault *fault);
extern void verdict_block_again(const Run *run, const struct Blocking *blocking);

/* Stops a run at a source that an earlier run left blocked. */
extern void verdict_still_blocked(Run *run, const Batch *batch);

#endif
