/* The columns of a source that nothing reads. */
#ifndef WINNOW_UNUSED_H
#define WINNOW_UNUSED_H

#include "pipeline/input.h"

extern List *input_unused(const Input *input);
extern void input_notice_unused(Input *input);

#endif
