/* The end of the rows' way: they are judged, and streamed into the target or spooled. */
#ifndef WINNOW_OUTLET_H
#define WINNOW_OUTLET_H

#include "run/unit.h"

typedef struct Outlet
{
	Input *input;
	ExprContext *context;
	Chunk *pushed;
	Chunk *typed;
	int64 last_row;
} Outlet;

extern Outlet outlet_open(Input *input);

/* Pushes and judges some stage rows. A partner can do this much. */
extern void outlet_push(Outlet *outlet, const Chunk *staged);

/* Takes the rows that have been pushed and judged, and their earlier forms where at hand. */
extern void outlet_send(Outlet *outlet, const Chunk *as_read, const Chunk *staged);

/* Judges and takes rows that the caller has put in outlet->pushed. */
extern void outlet_take(Outlet *outlet);
extern void outlet_end_stream(Outlet *outlet);

#endif
