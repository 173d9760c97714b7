/* Emptying a target that is to be replaced. */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"

#include "load/load.h"
#include "pg/census.h"
#include "pg/clause.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/sql.h"

/*
 * Refuses to go on if another table's rows refer to the target's. A key that is checked later may
 * be whole again by then; for the others it is an error now, or a cascade.
 */
static void
require_unreferenced(const Target *target, Oid relid)
{
	SqlResult *keys = store_run(
		"SELECT conrelid, confdeltype IN ('c', 'n', 'd') AS cascades, "
		"(SELECT string_agg(format('%I IS NOT NULL', attname), ' AND ') FROM pg_attribute "
		" WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS refers "
		"FROM pg_constraint WHERE contype = 'f' AND conrelid <> $1 AND NOT (condeferred AND confdeltype = 'a') "
		"AND confrelid IN (SELECT $1 UNION ALL SELECT relid FROM pg_partition_tree($1)) "
		"AND conrelid NOT IN (SELECT relid FROM pg_partition_tree($1))",
		ARGS(arg_datum(OIDOID, ObjectIdGetDatum(relid))));

	for (int i = 0; i < keys->nrows; i++)
	{
		Oid child = (Oid) sql_int(keys, i, "conrelid");
		bool cascades = sql_bool(keys, i, "cascades");
		bool refers = cascades;

		if (cascades)
			LockRelationOid(child, ShareLock);
		if (table_shows_all_rows(child, desc_all(relation_columns(child))))
			refers = sql_run(psprintf("SELECT FROM %s WHERE %s LIMIT 1",
			                          clause_constrained_table(child), sql_text(keys, i, "refers")),
			                 NULL)
			             ->nrows > 0;
		if (refers)
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			        errmsg("target \"%s\" cannot be replaced while rows of %s may refer to it",
			               target->name, relation_qualified(child)),
			        errhint("Use the mode merge, or replace both tables in a run of one area."));
	}
}

/* Refuses to go on if an origin reads the target: its rows would be gone before they were read. */
static void
require_unread(const Target *target, Oid relid)
{
	List *tables = find_all_inheritors(relid, AccessShareLock, NULL);
	ListCell *cell;

	foreach (cell, target_sources(target))
	{
		const Source *source = lfirst(cell);
		List *read;

		if (!source_runs(source) || source->origin == NULL)
			continue;
		read = query_plan(psprintf("TABLE %s", source->origin), NULL)->relationOids;
		if (list_length(list_difference_oid(read, tables)) < list_length(read))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("target \"%s\" cannot be replaced from source \"%s\", whose origin reads it",
			           target->name, source->scope),
				errhint("Use the mode merge, or copy the rows to another table first."));
	}
}

/* Empties the target. DELETE, because TRUNCATE would block its readers and show them nothing. */
void
load_empty(const Target *target)
{
	Oid relid = target_relation(target, RowExclusiveLock);

	if (table_is_empty(relid))
		return;
	require_unreferenced(target, relid);
	require_unread(target, relid);
	sql_run(psprintf("DELETE FROM %s", target->relation), NULL);
	if (table_shows_all_rows(relid, NIL) && !table_is_empty(relid))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
		        errmsg("%s still has rows after it was emptied", target->relation),
		        errhint("Look at its triggers."));
}
