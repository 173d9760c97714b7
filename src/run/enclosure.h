/* Work over several units or runs that stands or falls as one; see Enclosure and run_enclosed. */
#ifndef WINNOW_ENCLOSURE_H
#define WINNOW_ENCLOSURE_H

#include "run/run.h"

/* Before another unit: moves the last one's rejects out of memory, so that it does not pile up. */
extern void enclosure_shelve(Enclosure *enclosure);

#endif
