/* Rows that their pushed key does not find in the target. */
#ifndef WINNOW_SET_STRAY_H
#define WINNOW_SET_STRAY_H

#include "check/set_rows.h"

extern void set_match_forget(const SetChecks *checks);
extern void set_strays_rekey(SetChecks *checks);
extern void set_strays_remember(SetChecks *checks, Spool *strays);
extern void set_strays_remember_lost(const SetChecks *checks, bool keyed_too);
extern void set_find_unkeyed(const SetChecks *checks, RowSet *found);
extern RowSet *set_find_lost(const SetChecks *checks);

#endif
