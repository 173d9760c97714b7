/*
 * The maps that a target has beside those of its sources. They remember the rows that are not in
 * the table as they were pushed, by hashes (pg/digest.h). A row's identity is the hash of its key
 * or, where that has a null, of all the values that were pushed.
 */
#ifndef WINNOW_KEY_HASHES_H
#define WINNOW_KEY_HASHES_H

#include "ledger/key_map.h"

/* SQL: an entry, k, is in the map $1 under a hash. */
#define KEY_IS_UNDER(digest) "(k.map_id, k.source_key) = ($1, (" digest ")::text)"

/* The id of such a map, as a parameter; null if it has no entries. */
extern SqlArg key_hashes_find(const char *target, KeyKind kind);

/*
 * Stores what a query gives: a hash, a target key, pushed and stored. Of the two kinds that may
 * have several entries under a hash, they are added; otherwise each replaces the one that is there.
 */
extern void key_hashes_write(const char *target, KeyKind kind, const char *query,
                             const SqlArg *args, const List *spools);

#endif
