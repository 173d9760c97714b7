/*
 * Which of a target's rows count. With history, those are the current versions. With on_remove, a
 * row that has its values is still found by its key, but is removed. The SQL is about a row t.
 */
#ifndef WINNOW_LIVE_ROWS_H
#define WINNOW_LIVE_ROWS_H

#include "catalog/binding.h"

/* "true" for a target with no history. */
extern const char *target_current_version(const Target *target);

/* The condition that a row is current, and not removed. */
extern const char *target_live_row(const Target *target);

/* on_remove as a SET list that means the same under any search path. */
extern char *target_removal_assignments(const Target *target);

/* The condition that t is the row, or the current version, with the key of a typed row, r. */
extern char *binding_same_row(const Binding *binding, TupleDesc typed, bool with_nulls);

/*
 * The assignments that bring a removed row back, for the columns that the source does not fill.
 * It raises if one has no default.
 */
extern List *binding_return_assignments(const Binding *binding);

#endif
