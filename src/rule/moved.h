/* Knowing the rows that have been moved before. */
#ifndef WINNOW_MOVED_H
#define WINNOW_MOVED_H

#include "rule/workbench.h"

typedef struct Move
{
	Workbench *bench;
	const Rule *rule;
	Oid relid;     /* of move_to */
	Spool *taken;  /* winnow_taken: the rows, each with its ordinal as winnow_n */
	List *columns; /* the names of those that the table takes */
} Move;

/* Adds to a set the rows that an earlier reading moved, by whichever rule. Remembers the others. */
extern void moved_recall(const Move *move, RowSet *moved);

#endif
