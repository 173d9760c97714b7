/* Proving that a view reads one stage row at a time, and compiling it. */
#include "postgres.h"

#include "access/attmap.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/citus.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "rule/row_view.h"

/* A view's query, and where the stage is in its range table. */
typedef struct Reading
{
	Query *query;
	int stage_index;
	const char *barrier;
	bool needs_no_proof;
} Reading;

/* Why a query reads more than one row of one table, or NULL. */
static const char *
why_not_alone(const Query *query)
{
	if (query->hasSubLinks)
		return "its view has a subquery";
	if (list_length(query->jointree->fromlist) != 1 ||
	    !IsA(linitial(query->jointree->fromlist), RangeTblRef))
		return "its view has a join";
	return NULL;
}

/* Why reading the stage rows from memory would skip something that SQL would do, or NULL. */
static const char *
why_not_direct(const Stage *stage, Oid view)
{
	Relation table = table_open(stage->relid, NoLock);
	bool plain;

	plain = !table->rd_rel->relrowsecurity && !table->rd_rel->relhassubclass &&
	        table->rd_rules == NULL &&
	        (table->trigdesc == NULL ||
	         (citus_has_table(stage->relid) && !table_has_triggers_or_rules(stage->relid)));
	table_close(table, NoLock);
	if (!plain)
		return "the stage table has a trigger, a rule, a policy or a child";
	if (pg_class_aclcheck(view, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
	    pg_class_aclcheck(stage->relid, relation_owner(view), ACL_SELECT) != ACLCHECK_OK)
		return "a right to read it is missing";
	return NULL;
}

/* The place in the range table of the first item of FROM that is the stage, or 0. */
static int
find_stage(const Stage *stage, const Query *query)
{
	Oid viewed = source_is_shard(stage->source) ? stage->source->whole_stage : stage->relid;
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relid == viewed && entry->tablesample == NULL)
			return foreach_current_index(cell) + 1;
	}
	return 0;
}

static Reading
read_view(const Stage *stage, Oid view)
{
	Reading reading = {.query = view_query(view)};

	reading.barrier = query_why_not_plain(reading.query);
	if (reading.barrier != NULL)
		return reading;
	reading.stage_index = find_stage(stage, reading.query);
	reading.barrier = reading.stage_index == 0
	                      ? "its view reads something other than the stage table"
	                      : why_not_direct(stage, view);
	return reading;
}

/* Reads a view that is to look nothing up. */
static Reading
read_lone_view(const Stage *stage, Oid view)
{
	Reading reading = read_view(stage, view);

	if (reading.barrier == NULL)
		reading.barrier = why_not_alone(reading.query);
	return reading;
}

static Node *
output_expression(const Reading *reading, int column)
{
	return (Node *) list_nth_node(TargetEntry, reading->query->targetList, column)->expr;
}

/* Is a view's _row the stage row's own? */
static bool
keeps_row_number(const Stage *stage, const Reading *reading, Lookups *lookups, int column)
{
	int copied;

	lookups_compile_output(lookups, output_expression(reading, column), &copied);
	return copied == stage->columns->natts - 1;
}

/* Compiles a view's query, or says why it is a barrier. Its _row is a column of it, or -1. */
static RowView *
compile(const Stage *stage, Reading reading, const List *outputs, int row_number)
{
	RowView *view = palloc0(sizeof(RowView));
	Verdict *verdict;
	Lookups *lookups;

	view->barrier = reading.barrier;
	if (view->barrier != NULL)
		return view;
	verdict = palloc(sizeof(Verdict));
	*verdict =
		(Verdict){.needs_no_proof = reading.needs_no_proof, .is_portable = !reading.needs_no_proof};
	lookups = lookups_create(stage, reading.query, reading.stage_index, verdict);
	view->filter = lookups_compile_from(lookups);
	if (row_number >= 0 && !keeps_row_number(stage, &reading, lookups, row_number) &&
	    verdict->barrier == NULL)
		verdict->barrier = "its view computes _row";
	view->noutputs = list_length(outputs);
	view->outputs = palloc(sizeof(ExprState *) * view->noutputs);
	view->copies = palloc(sizeof(int) * view->noutputs);
	for (int i = 0; i < view->noutputs; i++)
		view->outputs[i] = lookups_compile_output(
			lookups, output_expression(&reading, list_nth_int(outputs, i)), &view->copies[i]);
	if (lookups_finish(lookups))
		view->lookups = lookups;
	verdict_add_calls(verdict, (Node *) reading.query);
	view->barrier = verdict->barrier;
	view->is_portable = verdict->is_portable;
	view->calls_user_code = verdict->calls_user_code;
	view->tables = verdict->tables;
	return view;
}

RowView *
row_view_compile(const Stage *stage, Oid view, const List *outputs)
{
	return compile(stage, read_lone_view(stage, view), outputs, get_attnum(view, ROW_NUMBER) - 1);
}

RowView *
row_view_compile_unnumbered(const Stage *stage, Oid view, const List *outputs)
{
	Reading reading = read_lone_view(stage, view);

	if (reading.barrier == NULL && (contain_mutable_functions((Node *) reading.query) ||
	                                expression_calls_user_code((Node *) reading.query)))
		reading.barrier = "its view may depend on the session";
	return compile(stage, reading, outputs, -1);
}

RowView *
row_view_compile_for_pass(const Stage *stage, Oid view, const List *outputs)
{
	RowView *compiled =
		compile(stage, read_view(stage, view), outputs, get_attnum(view, ROW_NUMBER) - 1);

	compiled->needs_snapshot = compiled->lookups != NULL || compiled->calls_user_code;
	return compiled;
}

RowView *
row_view_compile_unproven(const Stage *stage, Oid view, const List *outputs)
{
	Reading reading = read_view(stage, view);
	RowView *compiled;

	reading.needs_no_proof = true;
	compiled = compile(stage, reading, outputs, get_attnum(view, ROW_NUMBER) - 1);
	compiled->is_unproven = compiled->needs_snapshot = true;
	return compiled;
}

void
row_view_enter(const RowView *view)
{
	if (!view->needs_snapshot)
		return;
	row_view_begin(unconstify(RowView *, view));
	PushActiveSnapshot(view->snapshot);
}

void
row_view_leave(const RowView *view)
{
	if (view->needs_snapshot)
		PopActiveSnapshot();
}

void
row_view_begin(RowView *view)
{
	if (!view->needs_snapshot || view->snapshot != NULL)
		return;
	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	view->owner = CurrentResourceOwner;
	view->snapshot = RegisterSnapshot(GetActiveSnapshot());
	PopActiveSnapshot();
	if (view->lookups != NULL)
		lookups_begin(view->lookups, view->snapshot);
}

void
row_view_end(RowView *view)
{
	if (view->snapshot == NULL)
		return;
	if (view->lookups != NULL)
		lookups_end(view->lookups);
	UnregisterSnapshotFromOwner(view->snapshot, view->owner);
	view->snapshot = NULL;
}

/*
 * The stage columns that some of a view's columns, or its condition, read; all of them, where that
 * is not plain.
 */
Bitmapset *
view_columns_read(const Stage *stage, Oid view, const List *outputs)
{
	Reading reading = read_view(stage, view);
	Bitmapset *attnums = NULL;
	Bitmapset *columns = NULL;
	ListCell *cell;

	if (reading.barrier != NULL || why_not_alone(reading.query) != NULL)
		return bms_add_range(NULL, 0, stage->columns->natts - 1);
	foreach (cell, outputs)
		pull_varattnos(output_expression(&reading, lfirst_int(cell)), reading.stage_index,
		               &attnums);
	pull_varattnos(reading.query->jointree->quals, reading.stage_index, &attnums);
	for (int i = 0; i < stage->positions->maplen; i++)
		if (stage->positions->attnums[i] > 0 &&
		    (bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, attnums) ||
		     bms_is_member(-FirstLowInvalidHeapAttributeNumber, attnums)))
			columns = bms_add_member(columns, stage->positions->attnums[i] - 1);
	return columns;
}
