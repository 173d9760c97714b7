/* Values that must be in a table: foreign keys, and references checks. */
#ifndef WINNOW_SET_REFERENCE_H
#define WINNOW_SET_REFERENCE_H

#include "check/set_rows.h"

/* The condition that a row of the parent, p, is the one that a typed row, r, refers to. */
extern char *set_reference_equal(const SetChecks *checks, const Reference *reference);

extern void set_report_orphan(const SetChecks *checks, const Reference *reference, int64 row,
                              const char *value);

/* Finds the deferred rows that refer to nothing. */
extern void set_reference_check(SetChecks *checks, const Reference *reference);

#endif
