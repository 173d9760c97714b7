/* Removing the key map's entries whose rows have gone. */
#ifndef WINNOW_PRUNE_H
#define WINNOW_PRUNE_H

#include "catalog/target.h"

/* Those of a target's sources, as its owner. It reads all of them. */
extern void key_map_prune_sources(const Target *target);

/* All kinds, for each target of the current user that is not running, after old runs have gone. */
extern void key_maps_purge(void);

#endif
