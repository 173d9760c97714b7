/*
 * Several files of one source that replace a target's rows together are taken for the parts of one
 * snapshot. They could be an older and a newer snapshot instead, and then the older one's rows
 * would win. So unless the source's option "parts" settles it, the run stops if they share a key,
 * or if there is no key to tell by.
 */
#ifndef WINNOW_PARTS_H
#define WINNOW_PARTS_H

#include "ledger/fates.h"
#include "run/capture/key_digest.h"

typedef struct PartKeys PartKeys;

extern PartKeys *part_keys_create(void);

/* With each chunk of a file's pushed rows, under rendering_enter; and once their fates are known.
 */
extern void part_keys_add(PartKeys *keys, const KeyDigester *digester, const Chunk *pushed);
extern void part_keys_end_file(PartKeys *keys, const Fates *fates, int64 batch_id);

/* Did one file load a key that another has too? Gives two such batches. It frees the keys. */
extern bool part_keys_overlap(PartKeys *keys, int64 *first, int64 *second);

/* Stops the run, and says how to set the option. */
extern void parts_refuse(const Source *source, const char *why);

#endif
