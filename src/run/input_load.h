/* The end of an input's way: its rows are compared with each other, and written to the target. */
#ifndef WINNOW_INPUT_LOAD_H
#define WINNOW_INPUT_LOAD_H

#include "pipeline/input.h"

extern void input_load_begin(Input *input);

/* Runs the set checks, and loads the rows that have waited for them. */
extern void input_load_finish(Input *input, bool inputs_remain);

#endif
