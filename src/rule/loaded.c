/*
 * The rows that a run has loaded, for the target's rules. They are known by their keys. Where an
 * older row may have the same key, or a null in it too, they are also known by who wrote them. So
 * they are in doubt once a procedure or a trigger has written such an older row too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "exec/row_diff.h"
#include "pg/args.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "rule/stage.h"

/* What it takes to see whether a procedure or a trigger has written older rows. */
typedef struct Touched
{
	Oid relid;
	bool merges;
	Snapshot start;
	Snapshot after_load;
	int64 unknown_updates; /* of the transaction, at the last look */
	bool is_in_doubt;
} Touched;

/* Starts following the rows that are loaded into a target, if it has a key. */
void
stage_follow_loaded(Stage *stage, const Target *target)
{
	Oid relid;

	if (!rule_target_has_key(target))
		return;
	relid = target_relation(target, RowExclusiveLock);
	stage->loaded = spool_create("winnow_loaded",
	                             desc_select(relation_columns(relid), rule_target_key(target)));
	stage->key_is_sure = rule_target_key_is_sure(target);
	stage->updates_before = table_updates(relid);
	if (stage->key_is_sure && table_has_versions(relid) && !table_has_triggers_or_rules(relid))
		stage->updated = spool_create("winnow_updated", stage->loaded->desc);
	if (stage->key_is_sure || !table_shows_places(relid))
		return;
	stage->loaded_since = GetCurrentTransactionId();
	stage->touched = palloc(sizeof(Touched));
	*stage->touched = (Touched){.relid = relid,
	                            .merges = mode_merges(target->mode),
	                            .start = snapshot_take(),
	                            .unknown_updates = table_updates(relid)};
}

/* Notes that the sources are done, so that no later update is a merge. */
void
stage_end_load(Stage *stage)
{
	if (stage->touched != NULL)
		stage->touched->after_load = snapshot_take();
}

/* A cascade, or a trigger on another table, may have updated others; the statistics show that. */
Spool *
stage_all_updated(const Stage *stage, Oid relid)
{
	if (stage->has_added || stage->updates_before < 0 ||
	    table_updates(relid) != stage->updates_before + stage->updates)
		return NULL;
	return stage->updated;
}

/* Stops following the rows. */
void
stage_forget_loaded(Stage *stage)
{
	spool_free(stage->loaded);
	spool_free(stage->updated);
	if (stage->touched == NULL)
		return;
	UnregisterSnapshot(stage->touched->after_load);
	UnregisterSnapshot(stage->touched->start);
}

/* Has any row of a spool a null in one of the named columns? */
bool
spool_has_null(Spool *spool, const List *names)
{
	List *columns = NIL;
	bool found = false;
	ListCell *cell;

	foreach (cell, names)
		columns = lappend_int(columns, desc_find(spool->desc, lfirst(cell)));
	for (spool_rewind(spool); !found && spool_next(spool) != NULL;)
		foreach (cell, columns)
			found = found || spool->slot->tts_isnull[lfirst_int(cell)];
	/* Further rows may be added, and then read from the start. */
	spool_rewind(spool);
	return found;
}

/* The condition that a row, t, has the key of a loaded one. */
static char *
has_loaded_key(const Stage *stage)
{
	TupleDesc key = stage->loaded->desc;
	List *columns = desc_all(key);
	bool has_nulls = !stage->key_is_sure && spool_has_null(stage->loaded, desc_names(key));

	return psprintf("EXISTS (SELECT FROM %s AS l WHERE %s)", stage->loaded->name,
	                (has_nulls ? clause_not_distinct
	                           : clause_equal)(clause_columns("l", key, columns),
	                                           clause_columns("t", key, columns), key, columns));
}

char *
stage_loaded_clause(const Stage *stage)
{
	if (stage->touched == NULL)
		return has_loaded_key(stage);
	return psprintf("%s AND winnow._written_since(t.xmin, '%u')", has_loaded_key(stage),
	                stage->loaded_since);
}

static int64
count_rows(const char *table, const char *condition, const List *spools)
{
	return sql_int(
		sql_run_over(psprintf("SELECT pg_catalog.count(*) FROM %s AS t WHERE %s", table, condition),
	                 NULL, spools),
		0, "count");
}

/* Had an older row that has been written the key of a loaded one, or has it been given that? */
static bool
older_rows_interfere(const Stage *stage)
{
	const Touched *touched = stage->touched;
	Spool *gone = spool_create("winnow_gone", stage->loaded->desc);
	bool interfere;

	/* A row that was merged counts as loaded. */
	if (!touched->merges || touched->after_load != NULL)
		table_spool_gone(touched->relid, touched->start,
		                 touched->merges ? touched->after_load : NULL, gone);
	interfere =
		gone->count > 0 &&
		(count_rows(gone->name, has_loaded_key(stage), list_make2(gone, stage->loaded)) > 0 ||
	     count_rows(relation_qualified(touched->relid), stage_loaded_clause(stage),
	                list_make1(stage->loaded)) > stage->loaded->count);
	spool_free(gone);
	return interfere;
}

/* It looks only when the statistics show more updates than are known. */
bool
stage_knows_loaded(const Stage *stage)
{
	Touched *touched = stage->touched;
	int64 updates;

	if (touched == NULL)
		return stage->loaded != NULL;
	updates = table_updates(touched->relid);
	if (!touched->is_in_doubt &&
	    (updates < 0 || updates - stage->updates != touched->unknown_updates))
		touched->is_in_doubt = older_rows_interfere(stage);
	touched->unknown_updates = updates - stage->updates;
	return !touched->is_in_doubt;
}

/* winnow._written_since(xmin, since): is it that subtransaction of ours, or a later one? */
SQL_FUNCTION(winnow_written_since)
{
	TransactionId xmin = PG_GETARG_TRANSACTIONID(0);

	PG_RETURN_BOOL(TransactionIdFollowsOrEquals(xmin, PG_GETARG_TRANSACTIONID(1)) &&
	               TransactionIdIsCurrentTransactionId(xmin));
}
