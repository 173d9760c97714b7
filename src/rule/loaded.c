/*
 * The rows that a run has loaded, for the target's rules. They are known by their keys. Where an
 * older row may have the same key, or a null in it too, they are also known by who wrote them,
 * and by not being the newer version of an older row.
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

/* The older rows that a procedure or a trigger has updated. */
typedef struct Touched
{
	Oid relid;
	bool merges;
	Snapshot start;
	Snapshot after_load;
	int64 unknown_updates; /* of the transaction, when the places were sought */
	Spool *places;
} Touched;

/* Starts watching a target's older rows. */
static Touched *
touched_create(const Target *target, Oid relid)
{
	Touched *touched = palloc(sizeof(Touched));

	*touched = (Touched){
		.relid = relid,
		.merges = mode_merges(target->mode),
		.start = snapshot_take(),
		.unknown_updates = table_updates(relid),
		.places = spool_create("winnow_touched", desc_of("part", OIDOID, "tid", TIDOID, NULL))};
	return touched;
}

/* Seeks those rows again, if the statistics show more updates than are known. */
static void
touched_refresh(Touched *touched, int64 known_updates)
{
	int64 updates = table_updates(touched->relid);

	if (updates >= 0 && updates - known_updates == touched->unknown_updates)
		return;
	touched->unknown_updates = updates - known_updates;
	spool_clear(touched->places);

	/* A row that was merged counts as loaded. */
	if (!touched->merges || touched->after_load != NULL)
		table_spool_updated(touched->relid, touched->start,
		                    touched->merges ? touched->after_load : NULL, touched->places);
}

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
	stage->touched = touched_create(target, relid);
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
	spool_free(stage->touched->places);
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

/* The condition that a target row is one that this run loaded. */
char *
stage_loaded_clause(const Stage *stage)
{
	TupleDesc key = stage->loaded->desc;
	List *columns = desc_all(key);
	bool has_nulls = !stage->key_is_sure && spool_has_null(stage->loaded, desc_names(key));
	char *clause = psprintf(
		"EXISTS (SELECT FROM %s AS l WHERE %s)", stage->loaded->name,
		(has_nulls ? clause_not_distinct : clause_equal)(
			clause_columns("l", key, columns), clause_columns("t", key, columns), key, columns));

	if (stage->touched == NULL)
		return clause;
	clause = psprintf("%s AND winnow._written_since(t.xmin, '%u')", clause, stage->loaded_since);
	touched_refresh(stage->touched, stage->updates);
	if (stage->touched->places->count == 0)
		return clause;
	return psprintf(
		"%s AND NOT EXISTS (SELECT FROM winnow_touched AS o "
		"WHERE o.part OPERATOR(pg_catalog.=) t.tableoid AND o.tid OPERATOR(pg_catalog.=) t.ctid)",
		clause);
}

/* The spools that the condition reads. */
List *
stage_loaded_spools(const Stage *stage)
{
	return stage->touched ? list_make2(stage->loaded, stage->touched->places)
	                      : list_make1(stage->loaded);
}

/* winnow._written_since(xmin, since): is it that subtransaction of ours, or a later one? */
SQL_FUNCTION(winnow_written_since)
{
	TransactionId xmin = PG_GETARG_TRANSACTIONID(0);

	PG_RETURN_BOOL(TransactionIdFollowsOrEquals(xmin, PG_GETARG_TRANSACTIONID(1)) &&
	               TransactionIdIsCurrentTransactionId(xmin));
}
