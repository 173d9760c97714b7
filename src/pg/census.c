/* How many rows our own work added to a table: two counts under one snapshot. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/census.h"
#include "pg/citus.h"
#include "pg/foreign.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/versions.h"

/* May the current user select these columns? */
bool
table_is_readable(Oid relid, const List *columns)
{
	ListCell *cell;

	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return true;
	foreach (cell, columns)
		if (pg_attribute_aclcheck(relid, (AttrNumber) (lfirst_int(cell) + 1), GetUserId(),
		                          ACL_SELECT) != ACLCHECK_OK)
			return false;
	return pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

/* And does no policy hide any row? */
bool
table_shows_all_rows(Oid relid, const List *columns)
{
	return table_is_readable(relid, columns) &&
	       check_enable_rls(relid, InvalidOid, false) != RLS_ENABLED;
}

/* Are all of a table's rows in local heaps, whose ctid and xmin the current user may select? */
bool
table_shows_places(Oid relid)
{
	return pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
	       table_has_versions(relid);
}

/* Is a table known to have no rows? */
bool
table_is_empty(Oid relid)
{
	return table_shows_all_rows(relid, NIL) &&
	       sql_run(psprintf("SELECT FROM %s LIMIT 1", relation_qualified(relid)), NULL)->nrows == 0;
}

/* The table's rows under the census's snapshot, with or without our changes since. */
static int64
count_rows(const Census *census, bool with_our_changes)
{
	bool isnull;
	int64 count;

	CommandCounterIncrement();
	PushCopiedSnapshot(census->snapshot);
	if (with_our_changes)
		UpdateActiveSnapshotCommandId();
	SPI_connect();
	if (SPI_execute(
			psprintf("SELECT pg_catalog.count(*) FROM %s", relation_qualified(census->relid)), true,
			0) != SPI_OK_SELECT)
		elog(ERROR, "could not count the rows of relation %u", census->relid);
	count = DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull));
	SPI_finish();
	PopActiveSnapshot();
	return count;
}

/* One of the transaction's statistics, summed over a table and its children. */
static int64
statistic(Oid function, Oid relid)
{
	int64 sum = 0;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, NoLock, NULL))
		sum += DatumGetInt64(OidFunctionCall1(function, ObjectIdGetDatum(lfirst_oid(cell))));
	return sum;
}

/* How many updates of a table's rows the transaction has tried; -1 if the server does not count. */
int64
table_updates(Oid relid)
{
	return pgstat_track_counts ? statistic(F_PG_STAT_GET_XACT_TUPLES_UPDATED, relid) : -1;
}

/* The rows that the transaction has deleted. Unlike that statistic, it forgets what was undone. */
static int64
lasting_deletes(Oid relid)
{
	int64 sum = 0;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		if (pgstat_should_count_relation(table))
			for (const PgStat_TableXactStatus *level = table->pgstat_info->trans; level != NULL;
			     level = level->upper)
				sum += level->tuples_deleted;
		table_close(table, NoLock);
	}
	return sum;
}

/* The rows that have been deleted since a census began, or have moved to another child. */
int64
census_removed(const Census *census)
{
	return Max(lasting_deletes(census->relid) - census->removed, 0);
}

/* Has a table no child, to which a row that seems lost might have gone? */
bool
census_is_childless(const Census *census)
{
	return list_length(find_all_inheritors(census->relid, NoLock, NULL)) == 1;
}

/* Starts a census. */
Census *
census_begin(Oid relid, bool count_now)
{
	Census *census = palloc0(sizeof(Census));

	/*
	 * Citus's nodes know nothing of our snapshot, so other writers must wait until we have counted.
	 */
	if (citus_has_table(relid) &&
	    (count_now || (table_has_reactions(relid) && table_shows_all_rows(relid, NIL))))
	{
		sql_run(psprintf("LOCK TABLE %s IN EXCLUSIVE MODE", relation_qualified(relid)), NULL);
		count_now = true;
	}
	census->relid = relid;
	census->snapshot = snapshot_take();
	census->inserted = statistic(F_PG_STAT_GET_XACT_TUPLES_INSERTED, relid);
	census->deleted = statistic(F_PG_STAT_GET_XACT_TUPLES_DELETED, relid);
	census->removed = lasting_deletes(relid);
	census->counted = count_now;
	if (count_now)
		census->rows = count_rows(census, false);
	return census;
}

/* Ends a census by counting. */
int64
census_end(Census *census)
{
	int64 growth =
		count_rows(census, true) - (census->counted ? census->rows : count_rows(census, false));

	UnregisterSnapshot(census->snapshot);
	return growth;
}

/* Has a table, or a child of it, a user's trigger or a rule? */
bool
table_has_reactions(Oid relid)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		found = found || table->rd_rules != NULL;
		for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
			found = found || !table->trigdesc->triggers[i].tgisinternal;
		table_close(table, NoLock);
	}
	return found;
}

/* Are the rows on another server, where our snapshot means nothing, and not counted under lock? */
static bool
is_uncountable(const Census *census)
{
	return foreign_parts(census->relid) != NIL ||
	       (!census->counted && citus_has_table(census->relid));
}

/* Do the statistics show just so many inserts and deletes since the census began? */
static bool
statistics_show(const Census *census, int64 inserted, int64 deleted)
{
	return pgstat_track_counts && !citus_has_table(census->relid) &&
	       statistic(F_PG_STAT_GET_XACT_TUPLES_INSERTED, census->relid) ==
	           census->inserted + inserted &&
	       statistic(F_PG_STAT_GET_XACT_TUPLES_DELETED, census->relid) == census->deleted + deleted;
}

/*
 * Ends a census, and returns the growth beyond what is known. It counts only if there may be any.
 * Rows that were lost are not made good by others.
 */
int64
census_end_surplus(Census *census, int64 inserted, int64 deleted)
{
	int64 lost = census_is_childless(census) ? Max(census_removed(census) - deleted, 0) : 0;

	if (lost == 0 && !statistics_show(census, inserted, deleted) && !is_uncountable(census) &&
	    table_shows_all_rows(census->relid, NIL))
		return census_end(census) - (inserted - deleted);
	UnregisterSnapshot(census->snapshot);
	return -lost;
}

/*
 * Ends the census of an insert. A trigger can discard, redirect, add or delete rows, so the
 * statement's own count is believed only where there is none, or the statistics bear it out.
 */
int64
census_end_insert(Census *census, int64 sent, int64 reported)
{
	Oid relid = census->relid;
	bool doubtful =
		table_has_reactions(relid) && (reported != sent || !statistics_show(census, sent, 0));
	int64 kept = doubtful && census_is_childless(census) ? reported - census_removed(census) : sent;

	if (kept < sent)
	{
		UnregisterSnapshot(census->snapshot);
		return kept;
	}
	if (doubtful && !is_uncountable(census) &&
	    (reported == sent ? table_shows_all_rows(relid, NIL) : table_is_readable(relid, NIL)))
		return census_end(census);
	UnregisterSnapshot(census->snapshot);
	return reported;
}

/* Has a table any constraint or unique index? */
bool
table_has_constraints(Oid relid)
{
	return store_run("SELECT FROM pg_constraint WHERE conrelid = $1 UNION ALL "
	                 "SELECT FROM pg_index WHERE indrelid = $1 AND indisunique",
	                 ARGS(arg_datum(OIDOID, ObjectIdGetDatum(relid))))
	           ->nrows > 0;
}
