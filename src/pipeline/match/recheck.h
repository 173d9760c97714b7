/*
 * The registered checks that read several columns or rows. Two valid rows may fail one together, so
 * they check each row again as a gift would leave it.
 */
#ifndef WINNOW_RECHECK_H
#define WINNOW_RECHECK_H

#include "pipeline/match/state.h"

/* Notes those checks, less the skipped ones, and the columns that they or a constraint read
 * together. */
extern void rechecks_find(Matching *matching, const List *skipped);

/*
 * Rejects the merged rows whose gifts fail them. The gifts are a part's, with their homes read and
 * the value of column n as vn.
 */
extern void recheck_gifts(const Part *part, Spool *gifts);

#endif
