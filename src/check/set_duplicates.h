/* Duplicates: rows of one input with the same unique values. */
#ifndef WINNOW_SET_DUPLICATES_H
#define WINNOW_SET_DUPLICATES_H

#include "check/set_check.h"

/* Rejects each row whose values an earlier valid one has, and frees the key sets. */
extern void set_duplicates_check(SetChecks *checks);

#endif
