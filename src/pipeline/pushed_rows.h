/* Reading an input's pushed rows again, once its stage table is final. */
#ifndef WINNOW_PUSHED_ROWS_H
#define WINNOW_PUSHED_ROWS_H

#include "pipeline/input.h"
#include "pipeline/rendering.h"

extern Spool *input_spool_pushed(const Input *input);
extern RowStream *input_pushed_rows(const Input *input, const RowSet *only);
extern void rendering_walk_pushed(const Input *input, const RowSet *only, ChunkFunction function,
                                  void *arg);

#endif
