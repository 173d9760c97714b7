/* Putting the rows that a move rule took into its table, once however often they are read. */
#include "postgres.h"

#include "common/pg_prng.h"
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
	Workbench *bench;
	const Rule *rule;
	WriterPlan plan;
	List *from;    /* for each column written, its position in a row that is put */
	List *lasting; /* those of them by which a row is known again */
	Assignment *assignments;
	Spool *rows; /* converted, then their ordinal */
	MemoryContext scratch;
};

/* Refuses a table that has lost a column since the rule was registered. */
static void
require_columns(const Mover *mover, TupleDesc rows)
{
	const Rule *rule = mover->rule;
	ListCell *cell;

	foreach (cell, rule->moved)
		if (desc_find(rows, lfirst(cell)) >= 0 &&
		    !list_member_int(mover->from, desc_find(rows, lfirst(cell))))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("%s no longer takes the column \"%s\" of the moved rows", rule->move_to,
			               (char *) lfirst(cell)),
			        errhint("Give it that column again or, to go on without, call "
			                "winnow.alter_rule('%s', '%s').",
			                rule_scope(rule), rule->name));
	if (mover->from == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("%s has no column for the rows to be moved", rule->move_to));
}

/* The columns by which a row is known again: not its number, nor what the target made up for it. */
static List *
lasting_columns(const Mover *mover, TupleDesc rows)
{
	List *columns = NIL;

	for (int i = 0; i < list_length(mover->from); i++)
	{
		const char *name = desc_name(rows, list_nth_int(mover->from, i));

		if (mover->rule->source ? strcmp(name, ROW_NUMBER) != 0
		                        : strings_find(mover->bench->supplied, name) >= 0)
			columns = lappend_int(columns, i);
	}
	return columns ? columns : desc_all(mover->plan.rows);
}

/* Prepares a move. The table takes its columns by name. */
Mover *
mover_create(Workbench *bench, const Rule *rule, TupleDesc rows)
{
	Mover *mover = palloc0(sizeof(Mover));
	Oid relid = relation_require(rule->move_to, RowExclusiveLock,
	                             psprintf("where %s moves rows to", rule_label(rule)));
	TupleDesc table = relation_columns(relid);
	const ValueFormat *format = value_format(rule->source ? rule->source->options : NULL);
	const List *sources = rule_move_columns(relid, rows);
	List *written = NIL;

	mover->bench = bench;
	mover->rule = rule;
	mover->assignments = palloc(sizeof(Assignment) * table->natts);
	for (int column = 0; column < table->natts; column++)
	{
		int from = list_nth_int(sources, column);

		if (from < 0)
			continue;
		mover->assignments[list_length(written)] = assignment_create(
			TupleDescAttr(rows, from), TupleDescAttr(table, column), get_rel_name(relid), format);
		mover->from = lappend_int(mover->from, from);
		written = lappend_int(written, column);
	}
	require_columns(mover, rows);
	mover->plan = writer_plan_by_name(relid, desc_select(table, written));
	mover->lasting = lasting_columns(mover, rows);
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

/* Of an entry, m: how many such rows came before the ones in hand. */
#define EARLIER "CASE WHEN $4 THEN m.rows WHEN m.reading = $3 THEN m.met ELSE 0 END"

/* Has the scope another rule that moves rows to the same table? */
static bool
shares_table(const Rule *rule)
{
	return store_run("SELECT FROM winnow._rule WHERE (target, source, move_to) = ($1, $2, $3) "
	                 "AND name <> $4",
	                 ARGS(arg_text(rule->target->name), arg_rule_source(rule->source),
	                      arg_text(rule->move_to), arg_text(rule->name)))
	           ->nrows > 0;
}

/*
 * Finds the rows that an earlier reading moved, by whichever rule, and remembers the others. Equal
 * rows count apart.
 */
static void
recall_moved(const Mover *mover, RowSet *moved)
{
	Workbench *bench = mover->bench;
	Spool *digests =
		sql_spool("winnow_digests",
	              psprintf("SELECT winnow_n, %s AS digest FROM winnow_moving",
	                       clause_digest(clause_columns(NULL, mover->plan.rows, mover->lasting))),
	              list_make1(mover->rows));
	int64 reading = bench->reading ? bench->reading : pg_prng_int64(&pg_global_prng_state);
	const SqlArg *args = ARGS(arg_text(mover->rule->move_to), arg_text(rule_scope(mover->rule)),
	                          arg_int(reading), arg_bool(bench->is_rest));

	bench->reading = reading;
	/* Whoever empties the table between rehearsals wants it filled again. */
	if (table_is_empty(mover->plan.relid))
		store_run("DELETE FROM winnow._moved WHERE move_to = $1", ARGS(args[0]));
	store_each(
		"SELECT winnow_n FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY winnow_n) "
		"FROM winnow_digests) AS d JOIN winnow._moved AS m USING (digest) "
		"WHERE (move_to, scope) = ($1, $2) AND row_number + " EARLIER " <= rows",
		args, list_make1(digests), sql_collect_row_number, moved);
	if (moved->count < digests->count || shares_table(mover->rule))
		store_run_over(
			"INSERT INTO winnow._moved AS m SELECT $1, $2, digest, count(*), $3, count(*) "
			"FROM winnow_digests GROUP BY digest ON CONFLICT (move_to, scope, digest) DO UPDATE "
			"SET (rows, reading, met) = (SELECT greatest(m.rows, n), $3, n "
			"FROM (SELECT excluded.met + " EARLIER ") AS total (n))",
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
