/* A barrier whose view is read from the stage table, and merged into the rows of the next pass. */
#ifndef WINNOW_BARRIER_H
#define WINNOW_BARRIER_H

#include "pipeline/feed.h"
#include "pipeline/plan.h"

/* What a barrier does to the rows. */
typedef struct Edits
{
	/* Each row's number, and then what update needs; by number. NULL if no row is updated. */
	Spool *updates;

	/* Applies one of those to a chunk's row, and returns whether that changed it. */
	bool (*update)(const struct Edits *edits, const TupleTableSlot *update, Chunk *chunk, int row);
	const void *arg;
	RowSet *removed; /* may be NULL */
} Edits;

/* An editor that makes the edits to rows that come in order, and then accounts for the rule. */
extern Editor *barrier_editor(PlannedRule *planned, Stage *stage, Counts *counts, Edits edits);

/* The same for the edits that the rule's view gives now. */
extern Editor *barrier_read(PlannedRule *planned, Stage *stage, Counts *counts);

#endif
