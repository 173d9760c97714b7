/* Reading a journal back, as the net effect of its changes. */
#ifndef WINNOW_JOURNAL_READ_H
#define WINNOW_JOURNAL_READ_H

#include "pg/spool.h"

typedef struct StoredJournal
{
	int64 id;
	int64 run_id;
	const char *target;
	const char *relation;
	List *columns; /* these four have names */
	List *types;
	List *key;
	List *updated_columns;
	const char *platform;
	const char *obstacle;
	int64 changes;
	bool emptied_ahead;
} StoredJournal;

/*
 * A row that changed several times is there once. The spools' columns are named by position: the
 * hash of the row as it was left, its key k1, k2, ..., and for all but the inserted rows old_hash
 * and the old values c1, c2, ...
 */
typedef struct NetChanges
{
	Spool *inserted;
	Spool *updated;
	Spool *removed; /* with no hash and no key */
} NetChanges;

/* The journals of a run and of those inside it, the newest first. */
extern List *journals_of_run(int64 run_id);
extern StoredJournal *journal_get(int64 id);

/* The row type has the journal's columns, in its order. */
extern NetChanges journal_net_changes(const StoredJournal *journal, TupleDesc columns);
extern void net_changes_free(const NetChanges *changes);

/*
 * The run_id and hash of each row that later runs updated or removed in the same table and, if
 * asked, of each that they left there.
 */
extern Spool *journal_later_rows(const StoredJournal *journal, bool left_too);

/* The rows that were saved under a name. */
extern Spool *journal_saved_rows(const StoredJournal *journal, const char *name, TupleDesc desc);

/* Is there an earlier journal of the same table? */
extern bool journal_has_earlier(const StoredJournal *journal);

/*
 * Notes that rows are other than this journal or an earlier one says: the hashes expected and
 * found.
 */
extern void journal_note_drift(const StoredJournal *journal, Spool *drift);

extern void journal_drop(const StoredJournal *journal);

#endif
