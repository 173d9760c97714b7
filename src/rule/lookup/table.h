/* A query's rows by key, found in whichever way costs least for the number of keys that come. */
#ifndef WINNOW_LOOKUP_TABLE_H
#define WINNOW_LOOKUP_TABLE_H

#include "executor/tuptable.h"
#include "nodes/parsenodes.h"
#include "utils/resowner.h"
#include "utils/snapshot.h"

/* Parameter n is the n-th key. */
typedef struct LookupQuery
{
	Query *probe; /* the rows for one set of keys */
	List *keys;   /* of Param */

	/*
	 * The rows for all keys, or NULL where no query gives those. It has the probe's columns, of
	 * which the first are compared with the keys by these operators, which are strict and can be
	 * hashed.
	 */
	Query *whole;
	List *operators;   /* of OpExpr, with the key on the left */
	bool drops_copies; /* one of several identical rows is enough */
} LookupQuery;

typedef struct LookupTable LookupTable;

/* The queries run as the current user. The owner must last until the table is closed. */
extern LookupTable *lookup_table_open(const LookupQuery *query, Snapshot snapshot,
                                      ResourceOwner owner);

/*
 * The keys must last while their rows are read. A row is deformed, and lasts until the next call.
 */
extern void lookup_table_seek(LookupTable *table, const Datum *keys, const bool *nulls);
extern TupleTableSlot *lookup_table_next(LookupTable *table);

/* Call this once a subtransaction in which it was used has been rolled back. */
extern void lookup_table_recover(LookupTable *table);

extern void lookup_table_close(LookupTable *table);

#endif
