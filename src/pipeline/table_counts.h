/* The table's side of an input's counts: the rows inserted, updated and removed, by any step. */
#ifndef WINNOW_TABLE_COUNTS_H
#define WINNOW_TABLE_COUNTS_H

#include "pg/row_counts.h"
#include "pipeline/input.h"

/* The counter was started before the input. */
extern void table_counts_fill(Input *input, const RowCounter *counter);

#endif
