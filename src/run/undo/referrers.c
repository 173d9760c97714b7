/* The rows that refer to those which an undo is about to delete. */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"

#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"
#include "pg/table.h"
#include "run/undo/referrers.h"

/* The foreign keys that refer to a table or to a child of it, less their copies for partitions. */
static SqlResult *
referring_keys(Oid relid)
{
	return store_run(
		"WITH RECURSIVE tree (relid) AS (SELECT $1 UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = relid), "
		"key AS (SELECT * FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE tree)) "
		"SELECT conrelid, confrelid, conrelid IN (TABLE tree) AS is_own, confdeltype IN ('c', 'n', 'd') AS cascades, "
		"condeferred AND confdeltype = 'a' AS waits, ("
		"  SELECT string_agg(format('t.%I OPERATOR(%s.%s) c.%I', p.attname, oprnamespace::regnamespace, oprname, f.attname), ' AND ') "
		"  FROM unnest(confkey, conpfeqop, conkey) AS k (parent, equality, child) JOIN pg_operator AS o ON o.oid = equality "
		"  JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (confrelid, parent) "
		"  JOIN pg_attribute AS f ON (f.attrelid, f.attnum) = (conrelid, child)) AS refers "
		"FROM key WHERE conparentid NOT IN (SELECT oid FROM key) ORDER BY conrelid, oid",
		ARGS(arg_datum(OIDOID, ObjectIdGetDatum(relid))));
}

/* Rows of the table itself do not count if they too are to be deleted, or to be as they were. */
static int64
count_referrers(const TableChanges *changes, const SqlResult *keys, int key)
{
	Oid child = (Oid) sql_int(keys, key, "conrelid");
	const char *stays = "";

	if (table_is_empty(child))
		return 0;
	if (sql_bool(keys, key, "is_own"))
		stays = psprintf(
			" WHERE NOT EXISTS (SELECT FROM (SELECT hash FROM winnow_inserted UNION ALL "
			"SELECT hash FROM winnow_updated) AS own WHERE own.hash OPERATOR(pg_catalog.=) %s)",
			changes_hash(changes, "c"));
	return sql_int(
		sql_run_over(
			psprintf("SELECT pg_catalog.count(*) FROM winnow_inserted AS j JOIN %s AS t ON %s "
	                 "JOIN %s AS c ON %s%s",
	                 clause_constrained_table((Oid) sql_int(keys, key, "confrelid")),
	                 changes_same_row(changes), clause_constrained_table(child),
	                 sql_text(keys, key, "refers"), stays),
			NULL, list_make2(changes->net.inserted, changes->net.updated)),
		0, "count");
}

/*
 * The referring table's writers must wait, or one could slip a row in. A key that is checked later
 * may be whole again by then. One that does not cascade can be left to object for itself.
 */
static bool
require_none_by_key(const TableChanges *changes, const SqlResult *keys, int key)
{
	Oid child = (Oid) sql_int(keys, key, "conrelid");
	bool cascades = sql_bool(keys, key, "cascades");
	bool is_visible = table_shows_all_rows(child, desc_all(relation_columns(child)));
	int64 count;

	if (!is_visible && cascades)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg("rows of %s that its owner cannot see may refer to rows that it added to %s",
		               relation_qualified(child), changes->journal->relation));
	if (!is_visible || (citus_has_table(child) && !cascades))
		return false;
	LockRelationOid(child, ShareLock);
	count = count_referrers(changes, keys, key);
	if (count > 0 && !sql_bool(keys, key, "waits"))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg(INT64_FORMAT " %s of %s %s to rows that it added to %s", count,
		               count == 1 ? "row" : "rows", relation_qualified(child),
		               count == 1 ? "refers" : "refer", changes->journal->relation),
		        errhint("Undo the run that loaded them first, or delete them."));
	return count == 0 && !citus_has_table(child);
}

/* Another server's rows cannot be looked at. A key there that does not cascade objects for itself.
 */
static void
require_no_remote_cascade(Oid relid)
{
	ListCell *cell;

	foreach (cell, remote_tables(relid))
	{
		const RemoteTable *table = lfirst(cell);

		if (table->cascading_key != NULL)
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"the remote foreign key \"%s\" would cascade from the rows that it added to %s",
					table->cascading_key, relation_qualified(table->relid)));
	}
}

bool
referrers_require_none(const TableChanges *changes)
{
	const SqlResult *keys = referring_keys(changes->relid);
	bool is_certain = keys->nrows > 0 && !IsolationUsesXactSnapshot() &&
	                  table_shows_all_rows(changes->relid, NIL);

	require_no_remote_cascade(changes->relid);
	for (int key = 0; key < keys->nrows; key++)
		is_certain = require_none_by_key(changes, keys, key) && is_certain;
	return is_certain;
}
