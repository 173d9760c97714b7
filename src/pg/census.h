/* How many rows our own work added to a table, whatever other connections do meanwhile. */
#ifndef WINNOW_CENSUS_H
#define WINNOW_CENSUS_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct Census
{
	Oid relid;
	Snapshot snapshot;
	bool counted;
	int64 rows;     /* at the start, once counted */
	int64 inserted; /* the transaction's statistics at the start */
	int64 deleted;
	int64 removed; /* those of the deletes that were not undone */
} Census;

/* Unless the work might truncate the table, the start is counted later, and only if need be. */
extern Census *census_begin(Oid relid, bool count_now);

extern int64 census_removed(const Census *census);
extern bool census_is_childless(const Census *census);

/* Both end the census, and return the growth. The first is for work that has not reported any. */
extern int64 census_end(Census *census);
extern int64 census_end_insert(Census *census, int64 sent, int64 reported);
extern int64 census_end_surplus(Census *census, int64 inserted, int64 deleted);

/* Columns are counted from 0, dropped ones too. With NIL, any column will do. */
extern bool table_is_readable(Oid relid, const List *columns);
extern bool table_shows_all_rows(Oid relid, const List *columns);
extern bool table_shows_places(Oid relid);
extern bool table_is_empty(Oid relid);
extern bool table_has_reactions(Oid relid);
extern bool table_has_constraints(Oid relid);
extern int64 table_updates(Oid relid);

#endif
