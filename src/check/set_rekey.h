/* Rows that their pushed key does not find in the target. */
#ifndef WINNOW_SET_REKEY_H
#define WINNOW_SET_REKEY_H

#include "check/set_rows.h"

/* Gives the rows that were loaded under other keys those keys, where the target still has them. */
extern void set_rekey(SetChecks *checks);

/* Adds to a set the rows that the target has under a key with a null, perhaps one that it made. */
extern void set_find_unkeyed(const SetChecks *checks, RowSet *found);

extern RowSet *set_find_lost(const SetChecks *checks);

/*
 * "Stored" has typed rows in the order of their numbers: the inserted ones, each with the key that
 * it has in the table or, if that has a null, with all its values. This remembers those that are
 * not as they were pushed, and gives the deferred rows their keys.
 */
extern void set_remember_keys(SetChecks *checks, Spool *stored);

/* Remembers as lost the valid rows that nothing finds: all, or those with a null in their key. */
extern void set_remember_missing(const SetChecks *checks, Spool *stored, bool keyed_too);

#endif
