/* A unit of rejects that may let others go first; see reprocess_order.c. */
#ifndef WINNOW_WAITER_H
#define WINNOW_WAITER_H

#include "pipeline/input.h"

/* When a unit that has rejects waits. */
typedef enum Patience
{
	WAITS_ALWAYS,
	WAITS_UNLESS_IT_LOADS,
	WAITS_NEVER
} Patience;

/* The source readers of a unit that has yet to be settled. */
typedef struct Waiter
{
	List *readers;
	Patience patience;
	bool is_recorded; /* its rows were rejected in this run, so that need not be said again */
	bool may_gain;    /* at its last try, it had rejects that other rows might free */
	bool waits;       /* and was taken back for that */
} Waiter;

/* Once an input's rejects are settled: raises if its unit should let others go first. */
extern void waiter_consider(Waiter *waiter, const Input *input);

#endif
