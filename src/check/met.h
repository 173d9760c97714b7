/*
 * The hashes of the keys that have been met, in bounded memory. They are kept exactly while they
 * fit. Past that a sieve stands in, which takes a few new keys for old ones.
 */
#ifndef WINNOW_MET_H
#define WINNOW_MET_H

#include "pg/chunk.h"

typedef struct Met Met;

/* Where no sieve may stand in, all keys that come after the last that fits are taken for old ones.
 */
extern Met *met_create(double expected_keys, Size bytes, bool may_sieve);

/*
 * Meets the hashes of some rows, in order, and says of each whether it may have been met before.
 * A row with the number 0 only asks.
 */
extern void met_meet(Met *met, int count, const uint64 *hashes, const int64 *rows, bool *again);

/* In its place, for keys of no row. Between additions, a hash always gets the same answer. */
extern void met_add(Met *met, int count, const uint64 *hashes);
extern void met_ask(const Met *met, int count, const uint64 *hashes, bool *found);

/* Is every key taken for an old one by now? */
extern bool met_is_full(const Met *met);

/* After the last row. */
extern void met_end(Met *met);

/* Then, for a hash that came again: the first row that had it, or 0 if that is not known. */
extern int64 met_first_row(const Met *met, uint64 hash);

#endif
