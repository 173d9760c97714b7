/* A journal's net changes, and how their rows are found in the table as it is now. */
#ifndef WINNOW_TABLE_CHANGES_H
#define WINNOW_TABLE_CHANGES_H

#include "ledger/journal_read.h"

typedef struct TableChanges
{
	const StoredJournal *journal;
	Oid relid;
	TupleDesc columns; /* the journal's, as the table has them */
	List *key;         /* among those; NIL if there is none, or a row has a null in it */
	bool key_is_unique;
	NetChanges net;
} TableChanges;

/* The columns of a table by which a journal should find its rows, given the target's key. */
extern List *table_journal_key(Oid relid, const List *registered);

/* It raises if the table has lost a column, or has gone. */
extern TableChanges *table_changes_read(const StoredJournal *journal);

/* The hash of a row of the table. */
extern char *changes_hash(const TableChanges *changes, const char *alias);

/* Some of a spool's numbered columns, as j.c1 or j.k1: for each of the journal's columns given. */
extern List *changes_old_values(const List *columns);
extern List *changes_new_key(const TableChanges *changes);

/*
 * That a row of the table, t, has the key of an inserted or updated row, j; and that it is that
 * row.
 */
extern char *changes_same_row(const TableChanges *changes);

/*
 * Notes how triggers have changed the rows since the journal heard of them, or since they returned.
 */
extern void changes_follow_loaded(const TableChanges *changes);
extern void changes_follow_restored(const TableChanges *changes, Spool *rows);

#endif
