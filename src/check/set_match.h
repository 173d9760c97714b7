/* Matching rows with the target's by key: which are there already, and with which values. */
#ifndef WINNOW_SET_MATCH_H
#define WINNOW_SET_MATCH_H

#include "check/set_rows.h"

extern void set_match(SetChecks *checks);

/* Does a target have rows that are not known by the key and the values that they have? */
extern bool set_remembers_rows(const Target *target);

/*
 * After the target's rules and triggers: remembers the rows that they left other than as pushed.
 * For "stored", which may be NULL, see set_rekey.h. If the keys of the updated rows are given, no
 * other row has changed.
 */
extern void set_remember_changed(SetChecks *checks, Spool *stored, Spool *updated);

/*
 * Where rows were not heard of: remembers those that are not to be found, so that they load once.
 */
extern void set_remember_lost(const SetChecks *checks, Spool *stored, bool keyed_too);

#endif
