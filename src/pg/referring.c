/* The foreign keys that refer to a table. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "pg/citus.h"
#include "pg/referring.h"
#include "pg/sql.h"
#include "pg/table.h"

static bool
is_visible(Oid child, const List *numbers)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, numbers)
		columns = lappend_int(columns, pg_strtoint32(lfirst(cell)) - 1);
	return table_shows_all_rows(child, columns);
}

List *
referring_keys(Oid relid)
{
	SqlResult *rows = store_run(
		"WITH RECURSIVE tree (relid) AS (SELECT $1 UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = relid), "
		"key AS (SELECT * FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE tree)) "
		"SELECT conrelid, confrelid, conkey::text[], conrelid IN (TABLE tree) AS is_own, "
		"confdeltype IN ('c', 'n', 'd') AS cascades, condeferred AND confdeltype = 'a' AS waits, refers, is_set FROM key, LATERAL ("
		"  SELECT string_agg(format('t.%I OPERATOR(%s.%s) c.%I', p.attname, oprnamespace::regnamespace, oprname, f.attname), ' AND '), "
		"  string_agg(format('c.%I IS NOT NULL', f.attname), ' AND ') "
		"  FROM unnest(confkey, conpfeqop, conkey) AS k (parent, equality, child) JOIN pg_operator AS o ON o.oid = equality "
		"  JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (confrelid, parent) "
		"  JOIN pg_attribute AS f ON (f.attrelid, f.attnum) = (conrelid, child)) AS conditions (refers, is_set) "
		"WHERE conparentid NOT IN (SELECT oid FROM key) ORDER BY conrelid, key.oid",
		ARGS(arg_datum(OIDOID, ObjectIdGetDatum(relid))));
	List *keys = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		ReferringKey *key = palloc(sizeof(ReferringKey));
		Oid child = (Oid) sql_int(rows, i, "conrelid");

		*key = (ReferringKey){.child = child,
		                      .parent = (Oid) sql_int(rows, i, "confrelid"),
		                      .is_own = sql_bool(rows, i, "is_own"),
		                      .cascades = sql_bool(rows, i, "cascades"),
		                      .waits = sql_bool(rows, i, "waits"),
		                      .is_visible = is_visible(child, sql_list(rows, i, "conkey")),
		                      .refers = sql_text(rows, i, "refers"),
		                      .is_set = sql_text(rows, i, "is_set")};
		keys = lappend(keys, key);
	}
	return keys;
}

/* A transaction's own snapshot would miss the rows that others have added since. */
bool
referring_keys_can_be_checked(Oid relid, const List *keys)
{
	ListCell *cell;

	foreach (cell, keys)
		if (!((const ReferringKey *) lfirst(cell))->is_visible ||
		    citus_has_table(((const ReferringKey *) lfirst(cell))->child))
			return false;
	return keys != NIL && !IsolationUsesXactSnapshot() && table_shows_all_rows(relid, NIL) &&
	       !table_has_delete_triggers_or_rules(relid);
}

void
referring_key_hold(const ReferringKey *key)
{
	LockRelationOid(key->child, ShareLock);
	find_all_inheritors(key->child, ShareLock, NULL);
}
