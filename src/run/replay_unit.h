/* Replaying an input, in a subtransaction that is rolled back. */
#ifndef WINNOW_REPLAY_UNIT_H
#define WINNOW_REPLAY_UNIT_H

#include "report/evidence/replay.h"

extern void replay_run(Replay *replay);

/* A source reader of one row, from a text[] of values under a text[] of the columns' names. */
extern SourceReader *source_reader_of_kept_row(const Source *source, int64 batch_id, int64 row,
                                               Datum names, Datum values);

#endif
