/* Emptying a target that is to be replaced. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "load/load.h"
#include "pg/clause.h"
#include "pg/foreign.h"
#include "pg/foreign_key_triggers.h"
#include "pg/query.h"
#include "pg/referring.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"
#include "pg/table.h"
#include "pg/text.h"

/*
 * Looks whether another table's rows refer to the target's, and keeps its writers out. A key that
 * is checked later may be whole again by then; for the others that is an error now, or a cascade.
 * Returns whether it is certain that none does.
 */
static bool
require_unreferenced(const Target *target, const ReferringKey *key)
{
	Oid child = key->child;
	bool visible = key->is_visible;
	bool refers = key->cascades;

	referring_key_hold(key);
	if (key->is_own)
		return visible;
	if (visible)
		refers = sql_run(psprintf("SELECT FROM %s AS c WHERE %s LIMIT 1",
		                          clause_constrained_table(child), key->is_set),
		                 NULL)
		             ->nrows > 0;
	if (refers && !key->waits)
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

/* The rows' values in every column that may be part of their key; NULL if they cannot be read. */
static Spool *
spool_keys(const Target *target, Oid relid)
{
	Relation table = table_open(relid, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(table));
	List *columns = binding_registered_key(target, desc);
	ListCell *cell;

	foreach (cell, target->key == NIL ? binding_unique_keys(table) : NIL)
		columns = list_concat_unique_int(columns, lfirst(cell));
	table_close(table, NoLock);
	if (columns == NIL || !table_is_readable(relid, columns))
		return NULL;
	return sql_spool("winnow_emptied",
	                 psprintf("SELECT %s FROM %s",
	                          strings_join(clause_columns(NULL, desc, columns), ", "),
	                          target->relation),
	                 NIL);
}

/*
 * TRUNCATE locks readers out, fires no row's trigger, and is refused while others refer to the
 * table.
 */
static bool
may_truncate(const Target *target, Oid relid, const List *keys)
{
	bool may = target->exclusive && !table_has_triggers_or_rules(relid) &&
	           foreign_parts(relid) == NIL && table_shows_all_rows(relid, NIL) &&
	           pg_class_aclcheck(relid, GetUserId(), ACL_TRUNCATE) == ACLCHECK_OK;
	ListCell *cell;

	foreach (cell, keys)
		may = may && ((const ReferringKey *) lfirst(cell))->is_own;
	return may;
}

static int64
truncate_rows(const Target *target, Oid relid, Spool *changes)
{
	int64 count = sql_into(changes,
	                       psprintf("SELECT %s FROM %s AS t",
	                                changes ? changes_columns(relid, NULL, "t.*", NULL) : "",
	                                target->relation),
	                       NIL);

	sql_run(psprintf("TRUNCATE %s", target->relation), NULL);
	return count;
}

static char *
delete_statement(const Target *target, Oid relid, const Spool *changes)
{
	return psprintf("DELETE FROM %s AS t%s%s", target->relation, changes ? " RETURNING " : "",
	                changes ? changes_columns(relid, NULL, "t.*", NULL) : "");
}

/*
 * A trigger may keep a row. To tell that from another session's new row, other writers must wait.
 */
static int64
delete_under_triggers(const Target *target, Oid relid, Spool *changes)
{
	int64 deleted;

	LockRelationOid(relid, ShareRowExclusiveLock);
	deleted = sql_into(changes, delete_statement(target, relid, changes), NIL);
	if (table_shows_all_rows(relid, NIL) && !table_is_empty(relid))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
		        errmsg("%s still has rows after it was emptied", target->relation),
		        errhint("Look at its triggers."));
	return deleted;
}

Emptied *
load_empty(const Target *target, bool keeps_rows)
{
	Oid relid = target_relation(target, RowExclusiveLock);
	Emptied *emptied = palloc(sizeof(Emptied));
	const List *keys;
	ListCell *cell;
	bool unreferenced;
	bool truncates;

	*emptied = (Emptied){.target = target->name};
	if (table_is_empty(relid))
		return emptied;
	keys = referring_keys(relid);
	truncates = may_truncate(target, relid, keys);
	if (truncates)
		LockRelationOid(relid, AccessExclusiveLock);
	unreferenced = referring_keys_can_be_checked(relid, keys);
	foreach (cell, keys)
		unreferenced = require_unreferenced(target, lfirst(cell)) && unreferenced;
	remote_require_no_cascade(relid, true);
	require_unread(target, relid);
	if (target->max_rejects == NULL || target->max_missing != NULL)
		emptied->keys = spool_keys(target, relid);
	if (keeps_rows && changes_can_be_seen(relid))
		emptied->changes = changes_create(relid);
	if (truncates)
		emptied->removed = truncate_rows(target, relid, emptied->changes);
	else if (unreferenced)
		emptied->removed = foreign_keys_skip_delete(
			emptied->changes, delete_statement(target, relid, emptied->changes));
	else if (table_has_triggers_or_rules(relid))
		emptied->removed = delete_under_triggers(target, relid, emptied->changes);
	else
		emptied->removed =
			sql_into(emptied->changes, delete_statement(target, relid, emptied->changes), NIL);
	return emptied;
}

void
emptied_tell(const Emptied *emptied, const List *listeners)
{
	if (emptied->changes != NULL)
		changes_tell(emptied->changes, listeners, NULL);
	else
		listeners_miss(listeners, emptied->removed);
}

void
emptied_free(Emptied *emptied)
{
	spool_free(emptied->keys);
	spool_free(emptied->changes);
}

int64
emptied_missing(const Emptied *emptied, const Binding *binding, int64 loaded)
{
	if (emptied->keys == NULL || binding->key == NIL || binding->key_is_generated)
		return Max(emptied->removed - loaded, 0);
	return sql_int(
		sql_run_over(
			psprintf("SELECT pg_catalog.count(*) FROM winnow_emptied AS t WHERE NOT EXISTS "
	                 "(SELECT FROM %s AS r WHERE %s)",
	                 binding->source->target->relation,
	                 binding_same_key(binding, binding->columns, binding->nulls_match)),
			NULL, list_make1(emptied->keys)),
		0, "count");
}

/* Notes the first of a query's rows, by their numbers. */
static void
note_lowest(TupleTableSlot *row, void *lowest)
{
	*(int64 *) lowest = Min(*(int64 *) lowest, DatumGetInt64(row->tts_values[0]));
}

const char *
load_why_loses_rows(const Emptied *emptied, const Binding *binding, Spool *rows, const Fates *fates,
                    int64 rejected)
{
	int64 lowest = PG_INT64_MAX;
	const TupleTableSlot *row;
	Spool *known;

	if (rejected == 0 || emptied->removed == 0 || binding->source->target->max_rejects != NULL)
		return NULL;
	known = spool_create("winnow_rejected", rows->desc);
	spool_rewind(rows);
	while (binding->key != NIL && emptied->keys != NULL && (row = spool_next(rows)) != NULL)
		if (rowset_has(fates->rejected, typed_row_number(row)) &&
		    (!key_has_null(binding->key, row->tts_isnull) ||
		     (emptied->source_key >= 0 && !row->tts_isnull[emptied->source_key])))
			spool_put(known, row->tts_values, row->tts_isnull);
	if (known->count > 0)
		sql_each(psprintf("SELECT r._row FROM winnow_rejected AS r JOIN %s AS t ON %s",
		                  emptied->keys->name, binding_same_key(binding, known->desc, false)),
		         list_make2(known, emptied->keys), note_lowest, &lowest);
	spool_free(known);
	if (lowest < PG_INT64_MAX)
		return psprintf("Row " INT64_FORMAT " of source \"%s\" is rejected, and %s has its key",
		                lowest, binding->source->scope, binding->source->target->relation);
	if (known->count < rejected)
		return psprintf(
			"A rejected row of source \"%s\" has no key that could show whether %s has it",
			binding->source->scope, binding->source->target->relation);
	return NULL;
}
