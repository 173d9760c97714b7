/* Changing values of the deferred rows. */
#ifndef WINNOW_SET_REWRITE_H
#define WINNOW_SET_REWRITE_H

#include "check/set_check.h"

/* Calls a function that may change each row's values, in memory that lasts as long as the row. */
extern void set_rewrite(Spool *rows, SqlRowFunction function, void *arg);

/* Sets some positions of some rows. It frees the values: _row and one for each, in _row's order. */
extern void set_replace(Spool *rows, const List *positions, Spool *values);

/* A copy of the rows that a function picks. */
extern Spool *set_pick(Spool *rows, const char *name, bool (*picks)(int64 row, const void *arg),
                       const void *arg);
extern Spool *set_pick_others(Spool *rows, const char *name, const RowSet *left_out);

#endif
