/*
 * The rows that a run has loaded, for the target's rules. They are known by their keys. Where an
 * older row may have the same key, or a null in it too, they are also known by who wrote them.
 */
#include "postgres.h"

#include "access/xact.h"

#include "pg/args.h"
#include "pg/census.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "rule/workbench.h"

/* Starts following the rows that are loaded into a target, if it has a key. */
void
workbench_follow_loaded(Workbench *bench, const Target *target)
{
	Oid relid;

	if (!rule_target_has_key(target))
		return;
	relid = target_relation(target, RowExclusiveLock);
	bench->loaded = spool_create("winnow_loaded",
	                             desc_select(relation_columns(relid), rule_target_key(target)));
	bench->key_is_sure = rule_target_key_is_sure(target);
	if (!bench->key_is_sure && table_shows_places(relid))
		bench->loaded_since = GetCurrentTransactionId();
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
workbench_loaded_clause(const Workbench *bench)
{
	TupleDesc key = bench->loaded->desc;
	List *columns = desc_all(key);
	bool has_nulls = !bench->key_is_sure && spool_has_null(bench->loaded, desc_names(key));
	char *clause = psprintf(
		"EXISTS (SELECT FROM %s AS l WHERE %s)", bench->loaded->name,
		(has_nulls ? clause_not_distinct : clause_equal)(
			clause_columns("l", key, columns), clause_columns("t", key, columns), key, columns));

	if (!TransactionIdIsValid(bench->loaded_since))
		return clause;
	return psprintf("%s AND winnow._written_since(t.xmin, '%u')", clause, bench->loaded_since);
}

/* winnow._written_since(xmin, since): is it that subtransaction of ours, or a later one? */
SQL_FUNCTION(winnow_written_since)
{
	TransactionId xmin = PG_GETARG_TRANSACTIONID(0);

	PG_RETURN_BOOL(TransactionIdFollowsOrEquals(xmin, PG_GETARG_TRANSACTIONID(1)) &&
	               TransactionIdIsCurrentTransactionId(xmin));
}
