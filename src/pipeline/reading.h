/* Reading an input's rows from its source. */
#ifndef WINNOW_PIPELINE_READING_H
#define WINNOW_PIPELINE_READING_H

#include "pipeline/input.h"

typedef void (*ReadFunction)(const Input *input, const Chunk *chunk);

/*
 * Opens the source reader, and sets state.again. Each chunk is counted, and shown to observe if
 * given.
 */
extern RowStream *reading_open(Input *input, ReadFunction observe);

/* Notes that the source has a row with this number, so that no rule takes it for a new one. */
extern void input_note_row(Input *input, int64 row);

#endif
