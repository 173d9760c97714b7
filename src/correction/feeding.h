/* Which columns of a row as read can decide a field of the push view, whatever the rules do. */
#ifndef WINNOW_FEEDING_H
#define WINNOW_FEEDING_H

#include "pipeline/input.h"

/* Columns are positions in the stage's row. Where it is unproven that one cannot, it is counted. */
extern Bitmapset *columns_feeding(const Input *input, int field);
extern Bitmapset *columns_all(const Input *input);

/*
 * Adds the fields that a finding's path names. Returns false if there is one that it cannot find.
 */
extern bool fields_of_path(const Binding *binding, const char *path, Bitmapset **fields);

/* The fields that fill the key, in its order. */
extern List *fields_of_key(const Binding *binding);

#endif
