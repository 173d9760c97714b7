/* Value maps: tables of legacy values and the target values that they become. */
#ifndef WINNOW_VALUE_MAP_H
#define WINNOW_VALUE_MAP_H

#include "catalog/target.h"

typedef struct Lookup Lookup;

/* A map's table, locked, after checking that a target's owner may rely on it. */
extern Oid value_map_relation(const char *name, const Target *target);

/* Reads a map's table as the current user, and keeps what it read in the current memory context. */
extern Lookup *lookup_create(Oid relid);

/* Has the map an entry for a value? If so, *target is its target value, or NULL. */
extern bool lookup_find(Lookup *lookup, const text *legacy, const text **target);

extern bool function_is_look_up(Oid function);

#endif
