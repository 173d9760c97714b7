/*
 * The values that cross-row rules gave to rejected rows. Such a rule would give other values on a
 * stage of rejects alone, so reprocessing applies what it did to them within their delivery.
 */
#ifndef WINNOW_CROSS_ROW_VALUES_H
#define WINNOW_CROSS_ROW_VALUES_H

#include "exec/chunk_store.h"
#include "pipeline/feed.h"
#include "pipeline/input.h"

/* A delivery that has been read again; see whole_delivery.h. */
typedef struct WholeDelivery
{
	int64 input_id;    /* of the input that first read it */
	ChunkStore *stage; /* its rows as the rules left them, until a target rule needs them */
	bool is_kept;      /* otherwise it gave values, but what its procedures wrote was taken back */
} WholeDelivery;

/*
 * Has the input's cross-row rules note their changes in a spool, which outlasts the unit's try.
 * Given some rows, it notes only those, and their removal too. NULL if there is no such rule.
 */
extern Spool *cross_row_values_watch(const Input *input, const RowSet *only);

/* Stores the changes to some rows of a delivery, in place of any that were stored before. */
extern void cross_row_values_store(Spool *values, int64 input_id, const RowSet *rows);

/* For an input of rejects that has been read: makes the stored changes of one rule. */
extern Editor *cross_row_values_editor(Input *input, PlannedRule *planned);

extern void cross_row_warn_skipped(const Input *input, const Rule *rule, const char *detail);

#endif
