/*
 * Where a source names no marks, 2.500 is two and a half; but not among 7,25 and 1.100,00, which
 * are rejected, and would leave it in the table a thousand times too small.
 */
#ifndef WINNOW_MARKS_H
#define WINNOW_MARKS_H

#include "pipeline/input.h"

/*
 * After the validator: rejects the numbers that the rest of their column puts in doubt. The
 * shards of a Citus table see only parts of a column, so the coordinator does this for them. If it
 * has a doubt, the unit is tried again there.
 */
extern void marks_check(Input *input);

#endif
