/*
 * The key set: the hashes of the keys that an input's rows have had so far, in bounded memory. It
 * only says which rows may be duplicates. Their values are compared afterwards, so it also keeps,
 * in a spool, the keys of the rows that were not deferred.
 */
#ifndef WINNOW_KEY_SET_H
#define WINNOW_KEY_SET_H

#include "pg/spool.h"

typedef struct KeySet KeySet;

/* A key is some columns of a typed row. With no guess at the number of keys, give 0. */
extern KeySet *key_set_create(TupleDesc typed, const List *columns, double expected_keys,
                              Size bytes);
extern void key_set_free(KeySet *set);

extern void key_set_prefetch(const KeySet *set, uint64 hash);

/* Says whether a hash may have been added before. If so, it is remembered as one that repeats. */
extern bool key_set_probe(KeySet *set, uint64 hash, bool add);

/* Past its memory, a set is a Bloom filter, which takes a few new hashes for repeats. */
extern bool key_set_is_exact(const KeySet *set);

/* Keeps the key and the number of a row that has its fate already. */
extern void key_set_keep(KeySet *set, uint64 hash, const Chunk *typed, int row);

/* After the last row. */
extern bool key_set_has_repeats(const KeySet *set);
extern bool key_set_repeats(const KeySet *set, uint64 hash);

/* Adds the kept rows whose hashes repeat to a spool of typed rows, with nulls outside the key. */
extern void key_set_spool_repeats(KeySet *set, Spool *rows);

#endif
