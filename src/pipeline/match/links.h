/* key_of within one source, where the row that it names, or the one that has it, is merged. */
#ifndef WINNOW_LINKS_H
#define WINNOW_LINKS_H

#include "pipeline/match/state.h"

/*
 * Before the load: a reference to a merged row is turned to its survivor if that is of the same
 * input. Any other is left NULL and waits in matching->links, as do a merged row's own references.
 */
extern void links_redirect(Part *part);

/* Once the key map has every row: turns those that waited into gifts. */
extern void links_resolve(Matching *matching);

#endif
