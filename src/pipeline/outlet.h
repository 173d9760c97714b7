/* The end of the rows' way: they are judged, and routed to the target or to the set checks. */
#ifndef WINNOW_OUTLET_H
#define WINNOW_OUTLET_H

#include "pipeline/input.h"
#include "pipeline/router.h"

/* A chunk's rows once they are pushed, judged and sifted. */
typedef struct Sifted
{
	const Chunk *as_read; /* the same as they were just delivered, or NULL */
	const Chunk *staged;  /* NULL unless the pass is writing them to the stage table */
	const Chunk *pushed;
	const Chunk *typed;
	bool waits[CHUNK_ROWS]; /* for the set checks; the others have their fates */
} Sifted;

typedef void (*RoutedFunction)(Input *input, const Sifted *rows);

typedef struct Outlet
{
	Input *input;
	RoutedFunction observe; /* sees each chunk before its rows are sent on */
	Chunk *pushed;
	Chunk *typed;
	int64 last_row;
	Router *router; /* from the first row on */
} Outlet;

extern Outlet outlet_open(Input *input, RoutedFunction observe);

/* Takes the rows that have been pushed and judged, and their earlier forms where at hand. */
extern void outlet_send(Outlet *outlet, const Chunk *as_read, const Chunk *staged);

extern void outlet_end_stream(Outlet *outlet);

#endif
