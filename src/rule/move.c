/* Putting the rows that a move rule took into its table, once however often they are read. */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ledger/place.h"
#include "pg/census.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "rule/assignment.h"
#include "rule/move.h"

struct Mover
{
	const Workbench *bench;
	const Rule *rule;
	WriterPlan plan;
	List *from; /* for each column written, its position in a row that is put */
	Assignment *assignments;
	Spool *rows; /* converted, then their ordinal */
	MemoryContext scratch;
};

/* The column of the rows that fills a column of the table, or -1. */
static int
feeding_column(Oid relid, TupleDesc table, int column, TupleDesc rows)
{
	const char *name = desc_name(table, column);
	int from = desc_find_loosely(rows, name);

	if (from < 0 || get_attgenerated(relid, get_attnum(relid, name)) != '\0')
		return -1;
	return desc_find_loosely(table, desc_name(rows, from)) == column ? from : -1;
}

/* Prepares a move. The table takes its columns by name. */
Mover *
mover_create(const Workbench *bench, const Rule *rule, TupleDesc rows)
{
	Mover *mover = palloc0(sizeof(Mover));
	Oid relid = relation_require(rule->move_to, RowExclusiveLock,
	                             psprintf("where %s moves rows to", rule_label(rule)));
	TupleDesc table = relation_columns(relid);
	const ValueFormat *format = value_format(rule->source ? rule->source->options : NULL);
	List *written = NIL;

	mover->bench = bench;
	mover->rule = rule;
	mover->assignments = palloc(sizeof(Assignment) * table->natts);
	for (int column = 0; column < table->natts; column++)
	{
		int from = feeding_column(relid, table, column, rows);

		if (from < 0)
			continue;
		mover->assignments[list_length(written)] = assignment_create(
			TupleDescAttr(rows, from), TupleDescAttr(table, column), get_rel_name(relid), format);
		mover->from = lappend_int(mover->from, from);
		written = lappend_int(written, column);
	}
	if (written == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("%s has no column for the rows to be moved", rule->move_to));
	mover->plan = writer_plan_by_name(relid, desc_select(table, written));
	mover->rows = spool_create("winnow_moving", desc_append(mover->plan.rows, "winnow_n", INT8OID));
	mover->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow move", ALLOCSET_SMALL_SIZES);
	return mover;
}

/* Takes a row. */
void
mover_put(Mover *mover, const Datum *values, const bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(mover->scratch);
	int count = list_length(mover->from);
	Datum *converted = palloc(sizeof(Datum) * (count + 1));
	bool *converted_nulls = palloc0(sizeof(bool) * (count + 1));

	for (int i = 0; i < count; i++)
	{
		converted[i] = values[list_nth_int(mover->from, i)];
		converted_nulls[i] = nulls[list_nth_int(mover->from, i)];
		assignment_convert(&mover->assignments[i], &converted[i], &converted_nulls[i]);
	}
	converted[count] = Int64GetDatum(mover->rows->count);
	spool_put(mover->rows, converted, converted_nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(mover->scratch);
}

/* The columns by which a row is known again: not its number, nor what the target made up for it. */
static List *
lasting_columns(const Mover *mover)
{
	TupleDesc rows = mover->plan.rows;
	List *columns = NIL;

	for (int i = 0; i < rows->natts; i++)
		if (mover->rule->source ? strcmp(desc_name(rows, i), ROW_NUMBER) != 0
		                        : strings_find(mover->bench->supplied, desc_name(rows, i)) >= 0)
			columns = lappend_int(columns, i);
	return clause_columns(NULL, rows, columns);
}

/*
 * Finds the rows that an earlier reading moved, and remembers the others. Equal rows count apart.
 */
static void
recall_moved(const Mover *mover, RowSet *moved)
{
	const SqlArg *args = ARGS(arg_text(mover->rule->move_to), arg_text(rule_scope(mover->rule)),
	                          arg_text(mover->rule->name));
	Spool *digests = sql_spool("winnow_digests",
	                           psprintf("SELECT winnow_n, %s AS digest FROM winnow_moving",
	                                    clause_digest(lasting_columns(mover))),
	                           list_make1(mover->rows));

	/* Whoever empties the table between rehearsals wants it filled again. */
	if (table_is_empty(mover->plan.relid))
		store_run("DELETE FROM winnow._moved WHERE move_to = $1", ARGS(args[0]));
	store_each(
		"SELECT winnow_n FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY winnow_n) "
		"FROM winnow_digests) AS d JOIN winnow._moved USING (digest) "
		"WHERE (move_to, scope, rule) = ($1, $2, $3) AND row_number <= rows",
		args, list_make1(digests), sql_collect_row_number, moved);
	if (moved->count < digests->count)
		store_run_over(
			"INSERT INTO winnow._moved AS m SELECT $1, $2, $3, digest, count(*) "
			"FROM winnow_digests GROUP BY digest ON CONFLICT (move_to, scope, rule, digest) "
			"DO UPDATE SET rows = excluded.rows WHERE m.rows < excluded.rows",
			args, list_make1(digests));
	spool_free(digests);
}

/* Inserts the rows but for some, and makes sure that they arrived. */
static void
insert_moved(const Mover *mover, const RowSet *skipped)
{
	int64 sent = mover->rows->count - skipped->count;
	Census *census = census_begin(mover->plan.relid, false);
	Writer *writer = writer_open(&mover->plan);
	const TupleTableSlot *row;
	int64 landed;

	spool_rewind(mover->rows);
	for (int64 n = 0; (row = spool_next(mover->rows)) != NULL; n++)
		if (!rowset_has(skipped, n))
			writer_put(writer, row->tts_values, row->tts_isnull);
	landed = census_end_insert(census, sent, writer_close(writer));
	if (landed != sent)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg(INT64_FORMAT " rows were moved, but %s gained " INT64_FORMAT, sent,
		               mover->rule->move_to, landed),
		        errhint("Look at the triggers on that table."));
}

/* Writes the rows to the table. */
void
mover_finish(Mover *mover)
{
	RowSet *moved = rowset_create();

	current_place.row = 0;
	if (mover->rows->count > 0 && mover->bench->rereads)
		recall_moved(mover, moved);
	if (mover->rows->count > moved->count)
		insert_moved(mover, moved);
	spool_free(mover->rows);
}
