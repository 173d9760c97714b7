/*
 * What this transaction has done to a table and its children, by its own statistics. They leave out
 * other sessions' writes, and subtransactions that were rolled back.
 */
#ifndef WINNOW_ROW_COUNTS_H
#define WINNOW_ROW_COUNTS_H

#include "nodes/pg_list.h"

/* An update that moves a row to another partition counts as a delete and an insert. */
typedef struct RowCounts
{
	int64 inserted;
	int64 updated;
	int64 deleted;
} RowCounts;

typedef struct RowCounter
{
	Oid relid;
	bool is_local; /* otherwise some rows are on another server, and all counts are 0 */
	List *parts;   /* the counts of each table at the start */
} RowCounter;

extern RowCounter row_counter_start(Oid relid);
extern RowCounts row_counter_read(const RowCounter *counter);

/* Has one of the tables been truncated, dropped or detached since? Its rows are not counted. */
extern bool row_counter_lost_part(const RowCounter *counter);

/*
 * How many rows the table has gained beyond some known inserts and deletes; negative for a loss. A
 * deleted row is made good by an inserted one only where it may have been updated into another
 * partition.
 */
extern int64 row_counter_surplus(const RowCounter *counter, int64 inserted, int64 deleted,
                                 bool has_updated);

/* How many of the rows that an INSERT was given arrived, whatever its triggers did with them. */
extern int64 row_counter_arrived(const RowCounter *counter, int64 sent, int64 reported,
                                 bool has_updated);

/* How many rows of a table the transaction has updated so far. */
extern int64 table_updates(Oid relid);

#endif
