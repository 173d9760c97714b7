/* Matching rows with the target's by key: which are there already, and with which values. */
#ifndef WINNOW_SET_MATCH_H
#define WINNOW_SET_MATCH_H

#include "check/set_rows.h"

extern void set_match(SetChecks *checks);
extern void set_store_altered(const Target *target, Spool *digests);

/* Does a target have rows that are not known by the key and the values that they have? */
extern bool set_remembers_rows(const Target *target);

#endif
