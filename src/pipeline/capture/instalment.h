/*
 * Writing an input's rejects in instalments while its rows stream, so that they need no temporary
 * files. This is the one part of a record that is written inside its unit. If the unit fails they
 * go with it, as they should; if it is stopped, which would keep them, it is done again without.
 */
#ifndef WINNOW_INSTALMENT_H
#define WINNOW_INSTALMENT_H

#include "pipeline/input.h"

/* After a chunk has been read, routed and captured. */
extern void instalment_write(Input *input);

#endif
