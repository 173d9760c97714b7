/* Knowing the rows that have been moved before. */
#ifndef WINNOW_MOVED_H
#define WINNOW_MOVED_H

#include "ledger/journal_read.h"
#include "rule/stage.h"
#include "value/format.h"

typedef struct Move
{
	Stage *stage;
	const Rule *rule;
	Oid relid;      /* of move_to */
	Spool *taken;   /* the rows, as the rule found them */
	List *columns;  /* the names of those that the table takes */
	TupleDesc held; /* and its own column for each */
	const ValueFormat *format;
} Move;

/* Adds to a set the rows that an earlier reading moved, by whichever rule. Remembers the others. */
extern void moved_recall(const Move *move, RowSet *moved);

/* Forgets the rows that a unit moved, as they have been taken back. */
extern void moved_forget(const StoredJournal *journal);

#endif
