/* The fields that a source has loaded. */
#ifndef WINNOW_LOADED_FIELDS_H
#define WINNOW_LOADED_FIELDS_H

#include "pipeline/input.h"

/*
 * Once an input is compiled: fails if one of them has lost its column or its name, and stores
 * today's.
 */
extern void loaded_fields_keep(const Input *input);

#endif
