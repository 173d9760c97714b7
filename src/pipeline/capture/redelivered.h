/* Watching an input for the rows and keys that open rejects have, in order to supersede those. */
#ifndef WINNOW_REDELIVERED_H
#define WINNOW_REDELIVERED_H

#include "pipeline/capture/key_digest.h"
#include "pipeline/input.h"

typedef struct Redelivered Redelivered;

/* NULL if the target has no rejects to watch for. */
extern Redelivered *redelivered_begin(Input *input, const RunRecord *run, const KeyDigester *keys);

/* Call these under rendering_enter. A row may be given as read more than once. */
extern void redelivered_pushed(Redelivered *watch, const Chunk *pushed);
extern void redelivered_read(Redelivered *watch, const Chunk *read, const uint64 *digests);

/* A caller that has the rows' digests by this may give them, and then needs no settings. */
extern const Renderer *redelivered_digester(const Redelivered *watch);

/* Has it yet to see some rows as they were read, and could those supersede any reject? */
extern bool redelivered_lacks_rows(const Redelivered *watch);

/* Once the rows' fates are known. */
extern void redelivered_end(Redelivered *watch, bool supersedes);

#endif
