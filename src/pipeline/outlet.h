/* The end of the rows' way: they are judged, and routed to the target or to the set checks. */
#ifndef WINNOW_OUTLET_H
#define WINNOW_OUTLET_H

#include "pipeline/router.h"
#include "run/unit.h"

typedef struct Outlet
{
	Input *input;
	Chunk *pushed;
	Chunk *typed;
	int64 last_row;
	Router *router; /* from the first row on */
} Outlet;

extern Outlet outlet_open(Input *input);

/* Takes the rows that have been pushed and judged, and their earlier forms where at hand. */
extern void outlet_send(Outlet *outlet, const Chunk *as_read, const Chunk *staged);

extern void outlet_end_stream(Outlet *outlet);

#endif
