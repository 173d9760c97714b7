/* Reading open rejects again. */
#ifndef WINNOW_REJECTED_H
#define WINNOW_REJECTED_H

#include "source/source_reader.h"

/*
 * A source reader for a source's rejects from its origin, then one for each batch, if there are
 * any.
 */
extern List *readers_of_rejects(const Source *source);

/*
 * Once such a source reader has been read: the rejects that a rule had added, as they were pushed
 * then. Their numbers follow those of the others.
 */
extern RowStream *rejected_added_rows(InputRecord *record, Rejects *rejects);

#endif
