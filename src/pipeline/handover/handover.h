/*
 * One source for several tables. When a source that others name as their from_source has loaded an
 * input, it hands its staged rows over, in the same transaction. Each child reads them as it would
 * an origin. So the parent's fixes and rules run once, and every child sees the same rows.
 */
#ifndef WINNOW_HANDOVER_H
#define WINNOW_HANDOVER_H

#include "datatype/timestamp.h"

#include "rule/stage.h"
#include "source/source_reader.h"

/* A parent's input, once its stage table is final. */
typedef struct Staged
{
	const Stage *stage;
	InputRecord *record;
	InputRecord *first;     /* that of its source's first input in the unit */
	const RowSet *withheld; /* the rows that did not get through the rules; may be NULL */
	Spool *carried;         /* Rejects.carried, if the input is of rejects; else NULL */
	bool is_whole;          /* it is all of an origin, and takes the place of earlier ones */
} Staged;

/* Does nothing for a source that has no children. */
extern void hand_over(const Staged *staged);

/* For an undo: removes what a target's run handed over. */
extern void handovers_undo_parent(const char *target, int64 run_id);

/*
 * And then makes those that its run loaded unread. Returns a run that has loaded later ones, which
 * would then be out of order, or 0.
 */
extern int64 handovers_undo_child(const char *target, int64 run_id);

/* Frees what the current user's children have all loaded, if it is older than a time. */
extern void handovers_purge(TimestampTz cutoff);

/* The source readers of the oldest delivery that a child has not loaded, or NIL. */
extern List *child_readers_unread(const Source *child);

/* Those of the latest, for a child that has loaded all; if asked, only for a whole origin. */
extern List *child_readers_latest(const Source *child, bool only_whole);

/* Has a child loaded rows, in a run that stands? */
extern bool child_has_loaded(const Source *child);

/* The source reader of the one input that a child loaded last, or NULL if that is gone. */
extern SourceReader *child_reader_again(const Source *child);

/* For an input that such a source reader gave, once it is recorded: notes its rejects' parents. */
extern void child_record_parents(const SourceReader *reader, int64 input_id,
                                 const RowSet *rejected);

/* The same for the rejects that its rules added, given their lineage or NULL. */
extern void added_record_parents(int64 input_id, Spool *lineage);

#endif
