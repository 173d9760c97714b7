/* Putting the rows that a move rule took into its table, once however often they are read. */
#include "postgres.h"

#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/binding.h"
#include "catalog/sequence.h"
#include "ledger/journal.h"
#include "ledger/place.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "pg/text.h"
#include "rule/assignment.h"
#include "rule/move.h"
#include "rule/moved.h"

/* A conversion that another server will make, which must not change the value. */
typedef struct RemoteAssignment
{
	int position; /* among the columns written */
	Assignment assignment;
} RemoteAssignment;

struct Mover
{
	Stage *stage;
	const Rule *rule;
	WriterPlan plan;
	List *from; /* for each column written, its position in a row that is put */
	Assignment *assignments;
	List *remote_checks; /* of RemoteAssignment */
	Spool *rows;         /* converted */
	Spool *taken;        /* as they were put; NULL unless they may have been before */
	const ValueFormat *format;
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

static List *
plan_remote_checks(Oid relid, TupleDesc written)
{
	List *checks = NIL;
	ListCell *cell;

	foreach (cell, remote_tables(relid))
		for (int i = 0; i < written->natts; i++)
		{
			const RemoteTable *remote = lfirst(cell);
			const RemoteColumn *column =
				&remote->columns[get_attnum(remote->relid, desc_name(written, i)) - 1];
			FormData_pg_attribute there = *TupleDescAttr(written, i);
			RemoteAssignment *check;

			if (!OidIsValid(column->type))
				continue;
			there.atttypid = column->type;
			there.atttypmod = column->typmod;
			check = palloc(sizeof(RemoteAssignment));
			*check =
				(RemoteAssignment){i, assignment_create(TupleDescAttr(written, i), &there,
			                                            get_rel_name(relid), value_format(NULL))};
			checks = lappend(checks, check);
		}
	return checks;
}

/* Prepares a move. The table takes its columns by name. */
Mover *
mover_create(Stage *stage, const Rule *rule, TupleDesc rows)
{
	Mover *mover = palloc0(sizeof(Mover));
	Oid relid = relation_require(rule->move_to, RowExclusiveLock,
	                             psprintf("where %s moves rows to", rule_label(rule)));
	TupleDesc table = relation_columns(relid);
	const ValueFormat *format = value_format(rule->source ? rule->source->options : NULL);
	const List *sources = rule_move_columns(relid, rows);
	List *written = NIL;

	mover->stage = stage;
	mover->rule = rule;
	mover->format = format;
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
	mover->remote_checks = plan_remote_checks(relid, mover->plan.rows);
	mover->rows = spool_create("winnow_moving", mover->plan.rows);
	if (stage->rereads)
		mover->taken = spool_create("winnow_taken", rows);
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
	Datum *converted = palloc(sizeof(Datum) * count);
	bool *converted_nulls = palloc(sizeof(bool) * count);
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		converted[i] = values[list_nth_int(mover->from, i)];
		converted_nulls[i] = nulls[list_nth_int(mover->from, i)];
		assignment_convert(&mover->assignments[i], &converted[i], &converted_nulls[i]);
	}
	foreach (cell, mover->remote_checks)
	{
		const RemoteAssignment *check = lfirst(cell);

		assignment_convert(&check->assignment, &(Datum){converted[check->position]},
		                   &(bool){converted_nulls[check->position]});
	}
	if (mover->taken != NULL)
		spool_put(mover->taken, values, nulls);
	spool_put(mover->rows, converted, converted_nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(mover->scratch);
}

/* Inserts the rows but for some, and makes sure that they arrived. */
static void
insert_moved(const Mover *mover, const RowSet *skipped)
{
	int64 sent = mover->rows->count - skipped->count;
	RowCounter counter = row_counter_start(mover->plan.relid);
	WriterPlan plan = mover->plan;
	Writer *writer;
	const TupleTableSlot *row;
	int64 landed;

	plan.returning = journal_expect_beside(plan.relid);
	writer = writer_open(&plan);
	spool_rewind(mover->rows);
	for (int64 n = 0; (row = spool_next(mover->rows)) != NULL; n++)
		if (!rowset_has(skipped, n))
			writer_put(writer, row->tts_values, row->tts_isnull);
	landed = writer_close(writer);
	if (table_has_triggers_or_rules(mover->plan.relid))
		landed = row_counter_arrived(&counter, sent, landed, false);
	if (landed != sent)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg(INT64_FORMAT " rows were moved, but %s gained " INT64_FORMAT, sent,
		               mover->rule->move_to, landed),
		        errhint("Look at the triggers on that table."));
	journal_write_beside(plan.relid, plan.returning, sent);
}

/* Writes the rows to the table. */
void
mover_finish(Mover *mover)
{
	RowSet *moved = rowset_create();

	current_place.row = 0;
	if (mover->taken != NULL && mover->taken->count > 0)
		moved_recall(&(Move){mover->stage, mover->rule, mover->plan.relid, mover->taken,
		                     desc_names(desc_select(mover->taken->desc, mover->from)),
		                     mover->plan.rows, mover->format},
		             moved);
	if (mover->rows->count > moved->count)
		insert_moved(mover, moved);
	if (mover->rows->count > moved->count && !mover->stage->is_rehearsal)
		sequences_pass_rows(mover->plan.relid, desc_names(mover->plan.rows), mover->rows);
	spool_free(mover->taken);
	spool_free(mover->rows);
}
