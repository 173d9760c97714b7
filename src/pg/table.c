/* Questions about a user's table. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/citus.h"
#include "pg/relation.h"
#include "pg/snapshot.h"
#include "pg/sql.h"
#include "pg/table.h"

/* Are all of a table's rows in local heaps? */
bool
table_has_versions(Oid relid)
{
	bool has = !citus_has_table(relid);
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		has = has && (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ||
		              table->rd_rel->relam == HEAP_TABLE_AM_OID);
		table_close(table, NoLock);
	}
	return has;
}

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

/* A load that was taken back leaves dead pages at a heap's start, so this looks from its end. */
static bool
heap_has_rows(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	Snapshot snapshot = snapshot_take();
	TableScanDesc scan = table_beginscan_strat(table, snapshot, 0, NULL, true, false);
	TupleTableSlot *row = table_slot_create(table, NULL);
	bool found = table_scan_getnextslot(scan, BackwardScanDirection, row);

	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, NoLock);
	return found;
}

/* Is a table known to have no rows? */
bool
table_is_empty(Oid relid)
{
	if (!table_shows_all_rows(relid, NIL))
		return false;
	if (get_rel_relkind(relid) == RELKIND_RELATION && table_has_versions(relid) &&
	    heap_has_rows(relid))
		return false;
	return sql_run(psprintf("SELECT FROM %s LIMIT 1", relation_qualified(relid)), NULL)->nrows == 0;
}

static bool
has_triggers(Oid relid, int events)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		const TriggerDesc *triggers = table->trigdesc;

		found = found || table->rd_rules != NULL;
		for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
			found = found || (!triggers->triggers[i].tgisinternal &&
			                  (triggers->triggers[i].tgtype & events) != 0);
		table_close(table, NoLock);
	}
	return found;
}

/* Has a table, or a child of it, a user's trigger or a rule? */
bool
table_has_triggers_or_rules(Oid relid)
{
	return has_triggers(relid, TRIGGER_TYPE_EVENT_MASK);
}

bool
table_has_insert_triggers_or_rules(Oid relid)
{
	return has_triggers(relid, TRIGGER_TYPE_INSERT);
}

bool
table_has_delete_triggers_or_rules(Oid relid)
{
	return has_triggers(relid, TRIGGER_TYPE_DELETE);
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
