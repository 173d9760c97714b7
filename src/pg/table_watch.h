/* Seeing whether some work, such as a user's procedure, runs a statement on certain tables. */
#ifndef WINNOW_TABLE_WATCH_H
#define WINNOW_TABLE_WATCH_H

#include "nodes/pg_list.h"

typedef struct TableWatch
{
	const List *watched; /* OIDs */
	const List *refused; /* a statement on one of these raises an error, before it runs */

	/* These are set even if the work goes on to catch that error. */
	bool was_read;
	bool was_refused;
} TableWatch;

extern void table_watch_run(TableWatch *watch, void (*work)(void *arg), void *arg);

#endif
