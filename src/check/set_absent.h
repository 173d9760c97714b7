/* Keeping a value that a record lacks from erasing a stored one. */
#ifndef WINNOW_SET_ABSENT_H
#define WINNOW_SET_ABSENT_H

#include "check/set_rows.h"

/* Rejects the changed rows that would do so. */
extern void set_absent_check(SetChecks *checks);

#endif
