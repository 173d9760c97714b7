/* Telling when reading a target's origins would do nothing. */
#ifndef WINNOW_IDLE_H
#define WINNOW_IDLE_H

#include "catalog/target.h"

/* Are all these origins empty, as they were at their last reading? */
extern bool origins_are_idle(const Target *target, const List *readers);

#endif
