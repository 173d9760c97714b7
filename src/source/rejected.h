/* Reading open rejects again. */
#ifndef WINNOW_REJECTED_H
#define WINNOW_REJECTED_H

#include "source/intake.h"

/* An intake for a source's rejects from its origin, then one for each batch, if there are any. */
extern List *intakes_of_rejects(const Source *source);

/*
 * Once such an intake has been read: the rejects that a rule had added, as they were pushed then.
 * Their numbers follow those of the others.
 */
extern RowStream *rejected_added_rows(InputRecord *record, Rejects *rejects);

#endif
