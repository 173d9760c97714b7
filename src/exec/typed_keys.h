/* Spools of keys, between their types and the text in which they are kept. */
#ifndef WINNOW_TYPED_KEYS_H
#define WINNOW_TYPED_KEYS_H

#include "pg/spool.h"

/*
 * Takes a spool whose first column has keys of a row type, as in key_text.h, and frees it. Returns
 * one with each key's values, as k1, k2 and so on, before those columns.
 */
extern Spool *typed_keys_read(const char *name, TupleDesc key, Spool *texts);

/*
 * The other way: a spool's rows with some adjacent columns as one text, target_key, and then the
 * later ones.
 */
extern Spool *keys_written(const char *name, Spool *rows, int first, int count);

#endif
