/* Writing the journal: what a unit does to a table, so that it can be undone. */
#ifndef WINNOW_JOURNAL_H
#define WINNOW_JOURNAL_H

#include "pg/row_counts.h"
#include "pg/spool.h"

/* The bits of a change's byte in a block. */
#define HAS_OLD_FORM 1
#define HAS_NEW_FORM 2

typedef struct Journal Journal;

/*
 * It writes nothing yet, and lasts as long as the current memory context. The
 * key is some columns, counted from 0, by which rows can be found quickly; it may be NIL.
 */
extern Journal *journal_open(int64 run_id, const char *target, Oid relid, const List *key);

/* The innermost journal that is open; NULL if there is none, or it is obstructed. */
extern Journal *journal_current(void);

/* For work that must not be written to any journal that is open, as long as that context lasts. */
extern void journal_suspend(void);

/*
 * For rows that the unit inserts into another table: a spool for the INSERT to return them in, or
 * NULL if they are not wanted; and then their journal, which frees that spool.
 */
extern Spool *journal_expect_beside(Oid relid);
extern void journal_write_beside(Oid relid, Spool *inserted, int64 count);

/* A row has all of the table's columns. An insert has no old values, and a delete no new ones. */
extern void journal_put(Journal *journal, RowImage old, RowImage new);

/* What the rows of a spool are. Further columns are ignored. */
typedef enum JournalRows
{
	ROWS_INSERTED, /* these two have the table's columns, less the dropped ones */
	ROWS_DELETED,
	ROWS_UPDATED /* two values of the table's row type: the old form and the new */
} JournalRows;

extern void journal_put_spool(Journal *journal, Spool *rows, JournalRows kind);
extern RowCounts journal_counts(const Journal *journal);
extern int64 journal_run_id(const Journal *journal);

/*
 * Will it read a foreign table's rows back, so that it need only be given these columns of new
 * ones?
 */
extern bool journal_reads_back(const Journal *journal, const List *columns);

/* Says why the run cannot be undone, as a clause. The first reason is kept. */
extern void journal_obstruct(Journal *journal, const char *why);
extern void journal_note_emptied_ahead(Journal *journal);

/* Keeps rows of built-in types, for whoever must undo a change to our own tables. */
extern void journal_save_rows(Journal *journal, const char *name, Spool *rows);

/* Returns its id, or 0 if it is obstructed. */
extern int64 journal_close(Journal *journal);

/* Removes what is older than a target's last so many runs that changed something. */
extern void journals_prune(const char *target, int keep);

/* Removes what is known of the drift of rows that no journal is left to find. */
extern void journals_prune_drift(const char *target);

#endif
