/* Chunks packed as bytes, for another process of the same server. */
#ifndef WINNOW_PARCEL_H
#define WINNOW_PARCEL_H

#include "lib/stringinfo.h"

#include "pg/chunk.h"

/*
 * Appends some rows and, if given, what is left of them after rules have worked on a shared copy.
 * A value that both have is packed once. No value may be toasted.
 */
extern void parcel_pack(StringInfo parcel, const Chunk *before, const Chunk *after);

/* The chunks' values point into the bytes, which must be aligned as the packed ones were. */
extern void parcel_unpack(const char *bytes, Chunk *before, Chunk *after);

/* Strings, any of which may be NULL. */
extern void parcel_put_string(StringInfo parcel, const char *value);
extern char *parcel_get_string(const char **cursor);

#endif
