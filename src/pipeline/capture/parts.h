/*
 * Several files of one source that are loaded together, to replace or sync a target, are taken for
 * the parts of one snapshot. They could be an older and a newer snapshot instead, and then the
 * older one's rows would win. So unless the source's option "parts" settles it, the run stops if
 * they share a key, or if there is no key to tell by.
 */
#ifndef WINNOW_PARTS_H
#define WINNOW_PARTS_H

#include "pipeline/capture/key_digest.h"
#include "pipeline/input.h"

typedef struct PartKeys PartKeys;

/* The last such file before a unit's current input, whose keys this one shares; or NULL. */
extern const Input *parts_find_earlier(const InputContext *context, const Input *input);

/* For the first such file. NULL if there is nothing to compare. */
extern PartKeys *parts_begin(const InputContext *context, Input *input);

/*
 * With each chunk of a file's pushed rows, under rendering_enter, and once their fates are known.
 */
extern void parts_add_keys(PartKeys *keys, const KeyDigester *digester, const Chunk *pushed);
extern void parts_end_file(PartKeys *keys, const InputContext *context, Input *input);

#endif
