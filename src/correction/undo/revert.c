/* Putting a table back as it was before a journal's changes. */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/target.h"
#include "correction/undo/referrers.h"
#include "correction/undo/revert.h"
#include "correction/undo/sweep.h"
#include "exec/writer.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/foreign.h"
#include "pg/foreign_key_triggers.h"
#include "pg/relation.h"
#include "pg/snapshot.h"
#include "pg/subtransaction.h"
#include "pg/table.h"
#include "pg/text.h"

/* Finding a row by its key takes about as long as reading so many. */
#define SCANNED_PER_PROBE 10
#define FEWEST_SCANNED 1000

/* An UPDATE or a DELETE of the rows of a spool, each of which must be as the journal left it. */
typedef struct Reversal
{
	const TableChanges *changes;
	Spool *rows;
	const char *condition;
	const char *assignments; /* NULL to delete */
	bool is_unreferenced;
	int64 written;
} Reversal;

static void
require_no_later_run(const TableChanges *changes)
{
	Spool *later = journal_later_rows(changes->journal, changes->key_is_unique);
	int64 run_id = 0;

	if (later->count > 0)
		run_id = sql_int(
			sql_run_over(
				"SELECT pg_catalog.max(run_id) FROM winnow_later JOIN (SELECT hash FROM "
				"winnow_inserted UNION ALL SELECT hash FROM winnow_updated) AS j USING (hash)",
				NULL, list_make3(later, changes->net.inserted, changes->net.updated)),
			0, "max");
	spool_free(later);
	if (run_id != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("run " INT64_FORMAT " has changed its rows in %s since", run_id,
		               changes->journal->relation),
		        errhint("Undo that run first."));
}

static void
refuse_equal_rows(const TableChanges *changes)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	        errmsg("%s has equal rows, which Citus cannot tell apart", changes->journal->relation));
}

/* Says how many rows are not as they were left, and which is the first. */
static void
refuse_changed(const Reversal *reversal)
{
	const TableChanges *changes = reversal->changes;
	const char *table = changes->journal->relation;
	const char *same = changes_same_row(changes);
	const char *key = strings_join(changes_new_key(changes), ", ");
	int64 count = reversal->rows->count - reversal->written;
	SqlResult *first = NULL;

	if (count < 0)
		refuse_equal_rows(changes);
	if (changes->key != NIL)
		first = sql_run_over(
			psprintf("SELECT pg_catalog.concat_ws(', ', %s) AS key FROM %s AS j WHERE NOT EXISTS "
		             "(SELECT FROM %s AS t WHERE %s) ORDER BY %s LIMIT 1",
		             key, reversal->rows->name,
		             citus_lookup(changes->relid, table, "t",
		                          psprintf("%s AS j", reversal->rows->name), same),
		             same, key),
			NULL, list_make1(reversal->rows));
	if (first != NULL && first->nrows == 0 && table_has_triggers_or_rules(changes->relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("a trigger on %s keeps " INT64_FORMAT " of its rows from being %s", table,
		               count, reversal->assignments ? "updated" : "deleted"));
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	        errmsg(INT64_FORMAT " of its rows in %s %s been changed or deleted since", count, table,
	               count == 1 ? "has" : "have"),
	        first != NULL && first->nrows > 0
	            ? errdetail("The first has the key (%s)=(%s).",
	                        strings_join(changes->journal->key, ", "), sql_text(first, 0, "key"))
	            : 0);
}

/* Gives each row the place of one equal row of the table, the last stored first. */
static Spool *
spool_placed(const Reversal *reversal)
{
	const TableChanges *changes = reversal->changes;

	return sql_spool(
		"winnow_placed",
		psprintf(
			"SELECT j.*, t.relid, t.place FROM "
			"(SELECT *, pg_catalog.row_number() OVER (PARTITION BY hash) AS nth FROM %1$s) AS j JOIN ("
			"  SELECT *, pg_catalog.row_number() OVER (PARTITION BY hash ORDER BY place DESC) AS nth FROM ("
			"    SELECT t.tableoid AS relid, t.ctid AS place, %2$s AS hash FROM %3$s AS t "
			"    WHERE EXISTS (SELECT FROM %1$s AS j WHERE %4$s)) AS t) AS t USING (hash, nth)",
			reversal->rows->name, changes_hash(changes, "t"), changes->journal->relation,
			reversal->condition),
		list_make1(reversal->rows));
}

static int64
run_statement(const Reversal *reversal, Spool *rows, const char *condition)
{
	const char *table = reversal->changes->journal->relation;

	rows->names_rows = true;
	return sql_into(
		NULL,
		reversal->assignments
			? psprintf("UPDATE %s AS t SET %s FROM %s AS j WHERE %s", table, reversal->assignments,
	                   rows->name, condition)
			: psprintf("DELETE FROM %s AS t USING %s AS j WHERE %s", table, rows->name, condition),
		list_make1(rows));
}

static bool
has_equal_rows(Spool *rows)
{
	return sql_run_over(psprintf("SELECT FROM %s GROUP BY hash HAVING pg_catalog.count(*) "
	                             "OPERATOR(pg_catalog.>) 1 LIMIT 1",
	                             rows->name),
	                    NULL, list_make1(rows))
	           ->nrows > 0;
}

/* Is reading the whole table quicker than finding some rows by their keys? */
static bool
favours_scan(const TableChanges *changes, int64 count)
{
	SqlResult *size =
		store_run("SELECT sum(greatest(reltuples, 0))::bigint AS rows FROM pg_class WHERE oid = $1 "
	              "OR oid IN (SELECT relid FROM pg_partition_tree($1) WHERE isleaf)",
	              ARGS(arg_datum(OIDOID, ObjectIdGetDatum(changes->relid))));

	return changes->key == NIL ||
	       (count >= FEWEST_SCANNED && count * SCANNED_PER_PROBE >= sql_int(size, 0, "rows"));
}

/* With no unique key, equal rows are told apart by their places, which Citus does not give. */
static int64
write_by_key(const Reversal *reversal)
{
	const TableChanges *changes = reversal->changes;
	Spool *placed;
	int64 written;

	if (changes->key_is_unique)
		return run_statement(reversal, reversal->rows, reversal->condition);
	if (citus_has_table(changes->relid))
	{
		if (reversal->assignments != NULL && has_equal_rows(reversal->rows))
			refuse_equal_rows(changes);
		return run_statement(reversal, reversal->rows, reversal->condition);
	}
	placed = spool_placed(reversal);
	written = run_statement(
		reversal, placed,
		psprintf(
			"t.ctid OPERATOR(pg_catalog.=) j.place AND t.tableoid OPERATOR(pg_catalog.=) j.relid AND %s",
			reversal->condition));
	spool_free(placed);
	return written;
}

static bool
write_rows(void *arg)
{
	Reversal *reversal = arg;
	const TableChanges *changes = reversal->changes;
	SavedUserContext saved_user =
		reversal->is_unreferenced ? foreign_keys_skip_all() : user_context_enter_path(NULL);

	/* Rows that refer to each other must go in one statement, if the server checks that. */
	if (reversal->assignments == NULL && !citus_has_table(changes->relid) &&
	    (reversal->is_unreferenced || !table_references(changes->relid, changes->relid)) &&
	    favours_scan(changes, reversal->rows->count))
		reversal->written =
			sweep_rows(changes->journal->relation, changes_hash(changes, "t"), reversal->rows);
	else
		reversal->written = write_by_key(reversal);
	user_context_leave(saved_user);
	return reversal->written == reversal->rows->count;
}

/* A row may need the unique value that another is yet to give back. Then they go one by one. */
static bool
write_singly(void *arg)
{
	Reversal *reversal = arg;
	Spool *rows = sql_spool(
		"winnow_backwards",
		psprintf("SELECT *, pg_catalog.row_number() OVER () AS turn FROM %s ORDER BY turn DESC",
	             reversal->rows->name),
		list_make1(reversal->rows));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow undo", ALLOCSET_DEFAULT_SIZES);
	Spool *one = spool_create("winnow_one", reversal->rows->desc);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (reversal->written = 0; spool_next(rows) != NULL; MemoryContextReset(scratch))
	{
		spool_clear(one);
		spool_put(one, rows->slot->tts_values, rows->slot->tts_isnull);
		reversal->written += run_statement(reversal, one, reversal->condition);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	spool_free(one);
	spool_free(rows);
	return reversal->written == reversal->rows->count;
}

static void
reverse(Reversal reversal)
{
	ErrorData *error;

	if (reversal.rows->count == 0)
		return;
	reversal.condition = changes_same_row(reversal.changes);
	foreign_require_addresses(reversal.changes->relid);
	snapshot_refresh();
	error = subtransaction_try(write_rows, &reversal);
	if (error != NULL && error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION &&
	    reversal.assignments != NULL && reversal.changes->key_is_unique)
		error = subtransaction_try(write_singly, &reversal);
	if (error != NULL)
		ReThrowError(error);
	if (reversal.written != reversal.rows->count)
		refuse_changed(&reversal);
}

static bool
is_generated(const TableChanges *changes, int column)
{
	return get_attgenerated(changes->relid, get_attnum(changes->relid, desc_name(changes->columns,
	                                                                             column))) != '\0';
}

/* The columns among some, by name, that a statement can set. */
static List *
settable_columns(const TableChanges *changes, const List *names)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, names)
		if (!is_generated(changes, desc_find(changes->columns, lfirst(cell))))
			columns = lappend_int(columns, desc_find(changes->columns, lfirst(cell)));
	return columns;
}

static void
follow_restored(const TableChanges *changes, Spool *rows)
{
	if (rows->count > 0 &&
	    (table_has_triggers_or_rules(changes->relid) || foreign_parts(changes->relid) != NIL) &&
	    journal_has_earlier(changes->journal))
		changes_follow_restored(changes, rows);
}

static void
revert_updates(const TableChanges *changes)
{
	List *columns = settable_columns(changes, changes->journal->updated_columns);

	if (columns == NIL)
		return;
	reverse((Reversal){.changes = changes,
	                   .rows = changes->net.updated,
	                   .assignments = clause_assign(clause_columns(NULL, changes->columns, columns),
	                                                changes_old_values(columns))});
	follow_restored(changes, changes->net.updated);
}

void
revert_removals(const TableChanges *changes)
{
	Spool *rows = changes->net.removed;
	List *columns = settable_columns(changes, changes->journal->columns);
	WriterPlan plan = {.relid = changes->relid,
	                   .rows = rows->desc,
	                   .columns = desc_names(desc_select(changes->columns, columns))};
	const TupleTableSlot *row;
	Writer *writer;
	ListCell *cell;

	if (rows->count == 0)
		return;
	foreach (cell, columns)
		plan.from =
			lappend_int(plan.from, rows->desc->natts - changes->columns->natts + lfirst_int(cell));
	snapshot_refresh();
	writer = writer_open(&plan);
	for (spool_rewind(rows); (row = spool_next(rows)) != NULL;)
		writer_put(writer, row->tts_values, row->tts_isnull);
	if (writer_close(writer) != rows->count)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("a trigger on %s keeps the removed rows from returning",
		               changes->journal->relation));
	follow_restored(changes, rows);
}

/*
 * New rows go first, as they may hold unique values that old ones need. But where updated rows may
 * refer to new rows of their own table, and before that to removed ones, it is the other way round.
 */
void
revert_changes(TableChanges *changes, bool restores_removed)
{
	bool deletes_last =
		changes->net.updated->count > 0 && table_references(changes->relid, changes->relid);
	Reversal inserts = {.changes = changes, .rows = changes->net.inserted};

	require_no_later_run(changes);
	inserts.is_unreferenced = inserts.rows->count > 0 && referrers_require_none(changes);
	if (deletes_last && restores_removed)
		revert_removals(changes);
	if (deletes_last)
		revert_updates(changes);
	reverse(inserts);
	if (!deletes_last)
		revert_updates(changes);
	if (!deletes_last && restores_removed)
		revert_removals(changes);
}
