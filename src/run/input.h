/* Taking one input through all its steps. */
#ifndef WINNOW_RUN_INPUT_H
#define WINNOW_RUN_INPUT_H

#include "pipeline/input.h"

extern Input *input_create(InputContext *context, const Source *source, SourceReader *reader);

/* An input runs in three steps: its pass, its set checks and load, and keeping its rejects. */
extern void input_read(Input *input);
extern void input_write(Input *input, bool inputs_remain);
extern void input_end(Input *input);

extern void input_replay(Input *input);

#endif
