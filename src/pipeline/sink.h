/* The end of the rows' way: once checked, they are routed to the target or to the set checks. */
#ifndef WINNOW_SINK_H
#define WINNOW_SINK_H

#include "pipeline/input.h"
#include "pipeline/router.h"

/* A chunk's rows once they are pushed, checked and routed. */
typedef struct RoutedRows
{
	const Chunk *as_read; /* the same as they were just delivered, or NULL */
	const Chunk *staged;  /* NULL unless the pass is writing them to the stage table */
	const Chunk *pushed;
	const Chunk *typed;
	bool waits[CHUNK_ROWS]; /* for the set checks; the others have their fates */
} RoutedRows;

typedef void (*RoutedFunction)(Input *input, const RoutedRows *rows);

typedef struct Sink
{
	Input *input;
	RoutedFunction observe; /* sees each chunk before its rows are sent on */
	Chunk *pushed;
	Chunk *typed;
	int64 last_row;
	Router *router; /* from the first row on */
} Sink;

extern Sink sink_open(Input *input, RoutedFunction observe);

/* Takes the rows that have been pushed and checked, and their earlier forms where at hand. */
extern void sink_send(Sink *sink, const Chunk *as_read, const Chunk *staged);

extern void sink_end_stream(Sink *sink);

#endif
