/* Chunks packed as bytes, for another process of the same server. */
#ifndef WINNOW_PARCEL_H
#define WINNOW_PARCEL_H

#include "lib/stringinfo.h"

#include "pg/chunk.h"

/*
 * Appends some chunks. Each has some or all of the rows of the one before it, in a later form, and
 * a value that both point at is packed once.
 */
extern void parcel_pack(StringInfo parcel, Chunk *const *chunks, int count);

/*
 * Returns their count. The chunks' values point into the bytes, which must be aligned as the packed
 * ones were.
 */
extern int parcel_unpack(const char *bytes, Chunk *const *chunks);

/* Strings, any of which may be NULL. */
extern void parcel_put_string(StringInfo parcel, const char *value);
extern char *parcel_get_string(const char **cursor);

#endif
