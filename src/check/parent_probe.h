/*
 * Looking up a reference's parents a chunk at a time, through a cache. A foreign key's parents are
 * locked FOR KEY SHARE, as its own trigger would lock them.
 */
#ifndef WINNOW_PARENT_PROBE_H
#define WINNOW_PARENT_PROBE_H

#include "check/set_check.h"

typedef struct ParentProbe ParentProbe;

extern ParentProbe *parent_probe_create(const SetChecks *checks, const Reference *reference);
extern void parent_probe_free(ParentProbe *probe);

/* Reports the rows whose parent is missing. It allocates in the current memory context. */
extern void parent_probe_check(ParentProbe *probe, const Chunk *typed);

#endif
