/* Emptying a target that is to be replaced. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/guc.h"

#include "load/load.h"
#include "pg/census.h"
#include "pg/clause.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/sql.h"

/* The foreign keys that refer to a table, or to a child of it. */
static SqlResult *
referring_keys(Oid relid)
{
	return store_run(
		"WITH RECURSIVE tree (relid) AS (SELECT $1 UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = relid) "
		"SELECT conrelid, conrelid IN (TABLE tree) AS is_own, confdeltype IN ('c', 'n', 'd') AS cascades, "
		"condeferred AND confdeltype = 'a' AS waits, "
		"(SELECT string_agg(format('%I IS NOT NULL', attname), ' AND ') FROM pg_attribute "
		" WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS refers "
		"FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE tree)",
		ARGS(arg_datum(OIDOID, ObjectIdGetDatum(relid))));
}

/*
 * Looks whether another table's rows refer to the target's, and keeps its writers out. A key that
 * is checked later may be whole again by then; for the others that is an error now, or a cascade.
 * Returns whether it is certain that none does.
 */
static bool
require_unreferenced(const Target *target, const SqlResult *keys, int key)
{
	Oid child = (Oid) sql_int(keys, key, "conrelid");
	bool visible = table_shows_all_rows(child, desc_all(relation_columns(child)));
	bool refers = sql_bool(keys, key, "cascades");

	LockRelationOid(child, ShareLock);
	if (sql_bool(keys, key, "is_own"))
		return visible;
	if (visible)
		refers = sql_run(psprintf("SELECT FROM %s WHERE %s LIMIT 1",
		                          clause_constrained_table(child), sql_text(keys, key, "refers")),
		                 NULL)
		             ->nrows > 0;
	if (refers && !sql_bool(keys, key, "waits"))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg("target \"%s\" cannot be replaced while rows of %s may refer to it",
		               target->name, relation_qualified(child)),
		        errhint("Use the mode merge, or replace both tables in a run of one area."));
	return visible && !refers;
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
		read = query_relations(psprintf("TABLE %s", source->origin));
		if (list_length(list_difference_oid(read, tables)) < list_length(read))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("target \"%s\" cannot be replaced from source \"%s\", whose origin reads it",
			           target->name, source->scope),
				errhint("Use the mode merge, or copy the rows to another table first."));
	}
}

/*
 * Empties the target. DELETE, because TRUNCATE would block its readers and show them nothing. Where
 * it is already proven that nothing refers to any row, the keys' triggers need not look again for
 * each one: without an index, that is a scan of the referring table for every row.
 */
void
load_empty(const Target *target)
{
	Oid relid = target_relation(target, RowExclusiveLock);
	const SqlResult *keys;
	bool proven;
	Persona persona;

	if (table_is_empty(relid))
		return;
	keys = referring_keys(relid);
	proven = keys->nrows > 0 && !IsolationUsesXactSnapshot() && !table_has_reactions(relid);
	for (int key = 0; key < keys->nrows; key++)
		proven = require_unreferenced(target, keys, key) && proven;
	require_unread(target, relid);

	persona = persona_enter_path(NULL);
	if (proven && table_shows_all_rows(relid, NIL))
		set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
		                  GUC_ACTION_SAVE, true, 0, false);
	sql_run(psprintf("DELETE FROM %s", target->relation), NULL);
	persona_leave(persona);
	if (table_shows_all_rows(relid, NIL) && !table_is_empty(relid))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
		        errmsg("%s still has rows after it was emptied", target->relation),
		        errhint("Look at its triggers."));
}
