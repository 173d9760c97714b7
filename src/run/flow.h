/* The rows' way from the source to the sink. */
#ifndef WINNOW_FLOW_H
#define WINNOW_FLOW_H

#include "pipeline/input.h"

/* Takes the rows through the rules: to the sink, or only as far as the stage table. */
extern void input_flow(Input *input);
extern void input_flow_to_stage(Input *input);

#endif
