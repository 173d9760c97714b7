/* Saying what is wrong with a delivery as a whole. */
#ifndef WINNOW_DELIVERY_FAULT_H
#define WINNOW_DELIVERY_FAULT_H

#include "pipeline/input.h"
#include "source/fault.h"

extern void delivery_refuse(const Input *input, Fault fault);
extern void delivery_warn(const Input *input, const char *message, const char *hint);

#endif
