/* What a run of a target, or of one of its sources, would read now. */
#ifndef WINNOW_AGENDA_H
#define WINNOW_AGENDA_H

#include "catalog/target.h"
#include "ledger/batch.h"

/* What there is to read. */
typedef struct Agenda
{
	const Target *target;
	List *sources;
	List *origins; /* of SourceReader */
	List *unread;  /* those of them that a from_source has handed over, and no run has read */
	List *batches; /* pending, in arrival order, but for those of a blocked source */
	const Batch *blocked; /* the first that is */
	int saved;            /* units, so far */
} Agenda;

extern Agenda agenda_of(const char *scope);
extern List *agenda_sources(const Target *target, Source *only);
extern Source *batch_source_among(const List *sources, const Batch *batch);
extern TargetMode batch_mode(const Target *target, const Batch *batch);

/* Would a run of this scope, a target or a source, have anything to read? */
extern bool target_has_work(const char *scope);
extern bool target_is_to_be_replaced(const char *name);

#endif
