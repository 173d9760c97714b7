/*
 * The values that cross-row rules gave to rejected rows. Such a rule would give other values on a
 * stage of rejects alone, so reprocessing applies what it did to them within their delivery.
 */
#ifndef WINNOW_CROSS_ROW_VALUES_H
#define WINNOW_CROSS_ROW_VALUES_H

#include "pipeline/feed.h"
#include "run/unit.h"

/*
 * Has the input's cross-row rules note their changes in a spool, which outlasts the unit's try.
 * Given some rows, it notes only those, and their removal too. NULL if there is no such rule.
 */
extern Spool *cross_row_values_watch(const Input *input, const RowSet *only);

/* Stores the changes to some rows of a delivery, in place of any that were stored before. */
extern void cross_row_values_store(Spool *values, int64 input_id, const RowSet *rows);

/* For an input of rejects that has been read: makes the stored changes of one rule. */
extern Editor *cross_row_values_editor(Input *input, PlannedRule *planned);

#endif
