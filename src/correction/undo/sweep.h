/* Deleting many rows, known by their hashes, as a table is read from end to end. */
#ifndef WINNOW_SWEEP_H
#define WINNOW_SWEEP_H

#include "pg/spool.h"

/*
 * Deletes one row, t, for each hash in a spool's first column, and returns how many it found. It
 * may take several statements.
 */
extern int64 sweep_rows(const char *table, const char *hash, Spool *hashes);

#endif
