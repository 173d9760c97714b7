/* The fields that a source has loaded. */
#ifndef WINNOW_FED_H
#define WINNOW_FED_H

#include "pipeline/input.h"

/* Once an input is compiled: fails if one of them has lost its column or its name, and remembers
 * today's. */
extern void fed_keep(const Input *input);

#endif
