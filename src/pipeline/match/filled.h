/* Survivors that come again, without the values that other rows have filled in. */
#ifndef WINNOW_FILLED_H
#define WINNOW_FILLED_H

#include "pipeline/match/state.h"

/* Before the set checks: a row that has no value where one was filled takes the table's. */
extern void filled_values_keep(const Part *part);

#endif
