/* Seeing what a source's rule does to each row, whether it runs in a pass or as a barrier. */
#ifndef WINNOW_OBSERVER_H
#define WINNOW_OBSERVER_H

#include "report/sample.h"
#include "rule/workbench.h"

/* A stage row that was changed, added or removed. */
typedef struct Change
{
	int64 row;
	RowImage before;
	RowImage after;
	bool is_same; /* only where the observer sees all */
} Change;

typedef void (*ChangeFunction)(const Change *change, void *arg);

typedef struct Observer
{
	List *listeners;
	Bitmapset *columns; /* that they look at; the others may be given as NULL */
	bool sees_all;      /* also the rows that stay as they are */
	Sample *only;       /* the sample that its one listener fills, if that is all that it does */
	Chunk *before;
	Spool *stage_before;
	double seconds;
} Observer;

/*
 * Adds a listener to an observer, which it makes if need be. NULL for the columns means all of
 * them.
 */
extern void observer_add(Observer **observer, const Workbench *bench, const Bitmapset *columns,
                         ChangeFunction function, void *arg);

/*
 * For a row that is known to have changed: counts it and returns true, if its values are not
 * needed.
 */
extern bool observer_skims(const Observer *observer, int64 row);

/* Around a rule's work on a chunk. */
extern void observer_chunk_begin(Observer *observer, const Chunk *chunk);
extern void observer_chunk_end(Observer *observer, const Chunk *chunk);

/* Around a change to a chunk's last row. These and the next do nothing without an observer. */
extern void observer_row_begin(Observer *observer, const Chunk *chunk);
extern void observer_row_end(const Observer *observer, const Chunk *chunk, bool removed);

/* Around a barrier. */
extern void observer_stage_begin(Observer *observer, const Workbench *bench);
extern void observer_stage_end(Observer *observer, const Workbench *bench);

/* Does a column differ between two rows? */
extern bool images_differ(TupleDesc desc, int column, RowImage a, RowImage b);

#endif
