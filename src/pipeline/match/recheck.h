/*
 * The registered checks that read several columns. Two valid rows may fail one together, so they
 * check each row again as a gift would leave it.
 */
#ifndef WINNOW_RECHECK_H
#define WINNOW_RECHECK_H

#include "pipeline/match/state.h"

/* The names of those checks, less the skipped ones. */
extern List *rechecks_find(const Target *target, const List *skipped);

/*
 * Rejects the merged rows whose gifts fail them, or a unique check that no index enforces. The
 * gifts are a part's, with their homes read and the value of column n as vn.
 */
extern void recheck_gifts(const Part *part, Spool *gifts);

#endif
