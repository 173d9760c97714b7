/* Looking source keys up in a key map, a chunk at a time and in bounded memory. */
#ifndef WINNOW_KEY_LOOKUP_H
#define WINNOW_KEY_LOOKUP_H

#include "ledger/key_map.h"

typedef struct KeyLookup KeyLookup;

typedef struct KeyEntry
{
	KeyState state;
	const text *target_key; /* if the state has a row */
} KeyEntry;

/* It must not be used again once the map has been written to. */
extern KeyLookup *key_lookup_create(const char *target, const char *source, Size bytes);
extern KeyLookup *key_lookup_of_map(int32 map_id, Size bytes);
extern void key_lookup_free(KeyLookup *lookup);

/*
 * Finds up to CHUNK_ROWS keys under the active snapshot. A NULL one is unknown. The entries last as
 * long as both the look-up and the current memory context.
 */
extern void key_lookup_find(KeyLookup *lookup, int count, const text *const *keys, KeyEntry *found);

#endif
