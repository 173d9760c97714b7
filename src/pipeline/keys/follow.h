/*
 * Following a unit's rows through the table's triggers and the target's rules, so that they are
 * known when they come again. What our own statements report is followed. A key that a procedure or
 * an AFTER trigger changes is not: that row is only remembered as loaded before.
 */
#ifndef WINNOW_FOLLOW_H
#define WINNOW_FOLLOW_H

#include "check/set_check.h"
#include "load/load.h"
#include "rule/stage.h"

typedef struct Following Following;

/* NULL if the target's rows are never matched; the others take that too. */
extern Following *following_begin(const Target *target, Stage *stage);

/* Around an input, from before its first row to after its load. */
extern void following_begin_input(Following *following, SetChecks *checks, Load *load,
                                  bool has_procedures);
extern void following_end_input(Following *following);

/* Between an input's pass and its load, while others are read. */
extern void following_pause(Following *following);
extern void following_resume(Following *following, const SetChecks *checks);

/* Around each of the target's rules. */
extern void following_begin_rule(Following *following, bool is_generated);
extern void following_end_rule(Following *following);

/* Remembers what has become of an input's deferred rows, once nothing more will change them. */
extern void following_finish(Following *following, SetChecks *checks);

#endif
