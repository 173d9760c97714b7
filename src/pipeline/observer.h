/* Seeing what a source's rule does to each row, whether it runs in a pass or as a barrier. */
#ifndef WINNOW_OBSERVER_H
#define WINNOW_OBSERVER_H

#include "rule/stage.h"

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
	Chunk *before;
	Spool *stage_before;
	double seconds;
} Observer;

/*
 * Adds a listener to an observer, which it makes if need be. NULL for the columns means all of
 * them.
 */
extern void observer_add(Observer **observer, const Stage *stage, const Bitmapset *columns,
                         ChangeFunction function, void *arg);

/* Around a rule's work on a chunk. These and the next two do nothing without an observer. */
extern void observer_chunk_begin(Observer *observer, const Chunk *chunk);
extern void observer_chunk_end(Observer *observer, const Chunk *chunk);

/* Around a barrier that changes the stage table. */
extern void observer_stage_begin(Observer *observer, const Stage *stage);
extern void observer_stage_end(Observer *observer, const Stage *stage);

/* Does a column differ between two rows? */
extern bool images_differ(TupleDesc desc, int column, RowImage a, RowImage b);

#endif
