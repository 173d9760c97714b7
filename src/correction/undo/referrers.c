/* The rows that refer to those which an undo is about to delete. */
#include "postgres.h"

#include "correction/undo/referrers.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/referring.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"
#include "pg/table.h"

/* Rows of the table itself do not count if they too are to be deleted, or to be as they were. */
static int64
count_referrers(const TableChanges *changes, const ReferringKey *key)
{
	Oid child = key->child;
	const char *stays = "";

	if (table_is_empty(child))
		return 0;
	if (key->is_own)
		stays = psprintf(
			" WHERE NOT EXISTS (SELECT FROM (SELECT hash FROM winnow_inserted UNION ALL "
			"SELECT hash FROM winnow_updated) AS own WHERE own.hash OPERATOR(pg_catalog.=) %s)",
			changes_hash(changes, "c"));
	return sql_int(
		sql_run_over(
			psprintf("SELECT pg_catalog.count(*) FROM winnow_inserted AS j JOIN %s AS t ON %s "
	                 "JOIN %s AS c ON %s%s",
	                 clause_constrained_table(key->parent), changes_same_row(changes),
	                 clause_constrained_table(child), key->refers, stays),
			NULL, list_make2(changes->net.inserted, changes->net.updated)),
		0, "count");
}

/*
 * The referring table's writers must wait, or one could slip a row in. A key that is checked later
 * may be whole again by then. One that does not cascade can be left to object for itself.
 */
static bool
require_none_by_key(const TableChanges *changes, const ReferringKey *key)
{
	Oid child = key->child;
	int64 count;

	if (!key->is_visible && key->cascades)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg("rows of %s that its owner cannot see may refer to rows that it added to %s",
		               relation_qualified(child), changes->journal->relation));
	if (!key->is_visible || (citus_has_table(child) && !key->cascades))
		return false;
	referring_key_hold(key);
	count = count_referrers(changes, key);
	if (count > 0 && !key->waits)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg(INT64_FORMAT " %s of %s %s to rows that it added to %s", count,
		               count == 1 ? "row" : "rows", relation_qualified(child),
		               count == 1 ? "refers" : "refer", changes->journal->relation),
		        errhint("Undo the run that loaded them first, or delete them."));
	return count == 0;
}

/*
 * Another server's rows cannot be looked at. A key there that does not cascade objects for itself.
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
	const List *keys = referring_keys(changes->relid);
	bool is_certain = referring_keys_can_be_checked(changes->relid, keys);
	ListCell *cell;

	require_no_remote_cascade(changes->relid);
	foreach (cell, keys)
		is_certain = require_none_by_key(changes, lfirst(cell)) && is_certain;
	return is_certain;
}
