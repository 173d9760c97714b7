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

/* Takes the rows of outlet->pushed. */
extern void outlet_judge(Outlet *outlet);
extern void outlet_end_stream(Outlet *outlet);

#endif
