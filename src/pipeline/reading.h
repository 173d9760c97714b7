/* Reading an input's rows from its source. */
#ifndef WINNOW_READING_H
#define WINNOW_READING_H

#include "pipeline/input.h"

/* Opens the intake, and sets input->again. Each chunk is counted as it is read. */
extern RowStream *reading_open(Input *input);

#endif
