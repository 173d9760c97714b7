/* What the ledger has to say about a run that is to be undone, and what it notes afterwards. */
#ifndef WINNOW_UNDONE_H
#define WINNOW_UNDONE_H

#include "nodes/pg_list.h"

/* One target's share of a run: the run itself, or one inside it. */
typedef struct RunPart
{
	int64 run_id;
	const char *target;
	bool has_journal;
} RunPart;

/* The parts that saved something and have not been undone, the newest first. */
extern List *run_parts_standing(int64 run_id);

/*
 * Keeps a purge from removing a run's journals, and with them the rejects that its undo will open.
 * It waits for a purge that is removing them already, and locks in the same order as that.
 */
extern void run_lock_journals(int64 run_id);

/* A later run that has loaded some of a part's rejects, and still stands; 0 if there is none. */
extern int64 part_reprocessed_by(const RunPart *part);

/*
 * Closes its rejects, opens those that it closed, and lets its files and origins be loaded again.
 */
extern void part_mark_undone(const RunPart *part, int64 undo_run_id);

/* Marks the runs inside one, and those round it that have nothing left standing. */
extern void run_mark_undone(int64 run_id, int64 undo_run_id);

#endif
