/*
 * A condition is planned as a query over a spool of rows. One that sees only its row is then run as
 * a bare expression. Any other keeps one executor open and is fed a chunk at a time, so that a
 * table which it looks up is hashed once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "port/pg_bitutils.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "check/row_query.h"
#include "ledger/place.h"
#include "pg/citus.h"
#include "pg/compat.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/spool.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "pg/user_context.h"
#include "value/guard.h"

#define SPOOL_NAME "winnow_checked_rows"

/* What the planner is told to expect. */
#define PLANNED_ROWS 100000

/* Of more fields than this that change their type, either all are seen as pushed, or none. */
#define MAX_MIXED_FIELDS 8

struct RowQuery
{
	const RowLayout *layout;
	const CheckDef *check;
	const char *what;
	const char *sql;
	List *names;
	bool *as_pushed; /* for each name */
	Spool rows;      /* with no store, until a query starts */
	PlannedStmt *plan;
	const char *why_not_local;
	bool calls_user_code;

	MemoryContext memory;
	Chunk *input;
	ExprState *state;
	ExprContext *context;
	QueryDesc *running;
};

/* Collects the identifiers that could be columns or rows: the last name of each reference. */
static bool
collect_identifiers(Node *node, void *arg)
{
	List **identifiers = arg;
	char *last = NULL;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, ColumnRef))
		return raw_expression_tree_walker(node, collect_identifiers, arg);
	foreach (cell, ((ColumnRef *) node)->fields)
		if (IsA(lfirst(cell), String))
			last = strVal(lfirst(cell));
	if (last != NULL)
		*identifiers = lappend(*identifiers, last);
	return false;
}

/* The statement, parsed afresh, as analysis may scribble on it. */
static RawStmt *
parse(const RowQuery *query)
{
	return linitial_node(RawStmt, raw_parser(query->sql, RAW_PARSE_DEFAULT));
}

/* Finds the names that the condition mentions: all of them, if it mentions the row itself. */
static void
find_names(RowQuery *query)
{
	List *identifiers = NIL;
	bool whole_row;
	ListCell *cell;

	collect_identifiers(parse(query)->stmt, &identifiers);
	whole_row = strings_find(identifiers, query->layout->alias) >= 0;
	foreach (cell, query->layout->names)
		if (strcmp(((RowName *) lfirst(cell))->name, query->layout->alias) == 0)
			whole_row = false;
	foreach (cell, query->layout->names)
		if (whole_row || strings_find(identifiers, ((RowName *) lfirst(cell))->name) >= 0)
			query->names = lappend(query->names, lfirst(cell));
	query->as_pushed = palloc0(sizeof(bool) * list_length(query->names));
}

/* The row that the query reads, with each name's type as it now stands. */
static TupleDesc
describe_input(const RowQuery *query)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(query->names));

	for (int i = 0; i < desc->natts; i++)
	{
		const RowName *name = list_nth(query->names, i);
		Form_pg_attribute from = query->as_pushed[i]
		                             ? TupleDescAttr(query->layout->fields, name->field)
		                             : TupleDescAttr(query->layout->columns, name->column);

		TupleDescInitEntry(desc, (AttrNumber) (i + 1), name->name, from->atttypid, from->atttypmod,
		                   0);
		TupleDescInitEntryCollation(desc, (AttrNumber) (i + 1), from->attcollation);
	}
	return desc;
}

/* Names the check in an error. Its position would be in a statement that the user never saw. */
static void
name_condition(void *arg)
{
	const RowQuery *query = arg;

	errposition(0);
	errcontext("%s", query->what);
}

/* Analyzes and plans the query. */
static bool
plan(void *arg)
{
	RowQuery *query = arg;
	ErrorContextCallback context = {error_context_stack, name_condition, query};
	Query *analyzed;

	query->rows = (Spool){.name = SPOOL_NAME, .desc = describe_input(query), .count = PLANNED_ROWS};
	error_context_stack = &context;
	analyzed = linitial_node(
		Query, pg_analyze_and_rewrite_fixedparams(parse(query), query->sql, NULL, 0,
	                                              spools_environment(list_make1(&query->rows))));
	if (analyzed->hasAggs || analyzed->hasWindowFuncs || analyzed->hasTargetSRFs)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"a check judges one row, so it cannot be an aggregate, a window function or a set"),
			errhint("Put that in a subquery, or use a validation."));
	if (citus_plans_query(analyzed))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a check's expression or filter cannot read a table of Citus's"),
			errhint("Use a references check, or look the value up in a field with winnow.map."));
	query->calls_user_code = expression_calls_user_code((Node *) analyzed);
	query->plan = pg_plan_query(analyzed, query->sql, 0, NULL);
	query->plan->jitFlags = 0;
	error_context_stack = context.previous;
	return true;
}

/* The positions of the names that have one type as pushed and another in the target. */
static List *
retyped_names(RowQuery *query)
{
	List *retyped = NIL;

	for (int i = 0; i < list_length(query->names); i++)
	{
		const RowName *name = list_nth(query->names, i);

		query->as_pushed[i] = name->column < 0;
		if (name->column >= 0 && name->field >= 0 &&
		    TupleDescAttr(query->layout->fields, name->field)->atttypid !=
		        TupleDescAttr(query->layout->columns, name->column)->atttypid)
			retyped = lappend_int(retyped, i);
	}
	return retyped;
}

/* The first column of the target that the condition names but cannot see, or NULL. */
static const char *
unseen_column(const RowQuery *query)
{
	List *identifiers = NIL;
	List *seen = NIL;
	ListCell *cell;

	collect_identifiers(parse(query)->stmt, &identifiers);
	foreach (cell, query->names)
		seen = lappend(seen, unconstify(char *, ((RowName *) lfirst(cell))->name));
	foreach (cell, identifiers)
		if (desc_find(query->layout->columns, lfirst(cell)) >= 0 &&
		    strings_find(seen, lfirst(cell)) < 0)
			return lfirst(cell);
	return NULL;
}

/* Raises the error of a condition that does not plan. The server's own would deny a real column. */
static void
refuse_condition(const RowQuery *query, ErrorData *error)
{
	const char *unseen =
		error->sqlerrcode == ERRCODE_UNDEFINED_COLUMN ? unseen_column(query) : NULL;

	if (unseen == NULL)
		ReThrowError(error);
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		errmsg("%s has the column \"%s\", which no field fills", query->what, unseen),
		errdetail(
			"Its value is not known before the load: its default varies, or the key of a merge has no unique index."),
		errhint(
			"Give it a field with winnow.map, look it up in a subquery, or put a CHECK constraint on the table."));
}

/*
 * Plans the query with as many fields in the target's types as will parse, so that lo <= hi
 * compares numbers even beside a pattern on a third. If none does, the first error is the one to
 * tell.
 */
static void
plan_most_typed(RowQuery *query)
{
	List *retyped = retyped_names(query);
	int count = list_length(retyped);
	int bits = count <= MAX_MIXED_FIELDS ? count : 1;
	ErrorData *first = NULL;

	for (int pushed = 0; pushed <= bits; pushed++)
	{
		for (uint32 mask = 0; mask < 1U << bits; mask++)
		{
			ErrorData *error;

			if (pg_popcount32(mask) != pushed)
				continue;
			for (int i = 0; i < count; i++)
				query->as_pushed[list_nth_int(retyped, i)] = (mask >> (i % bits)) & 1;
			error = subtransaction_try(plan, query);
			if (error == NULL)
				return;
			if (error_is_about_server(error))
				ReThrowError(error);
			first = first ? first : error;
		}
	}
	refuse_condition(query, first);
}

/* The planned condition. */
static Expr *
planned_expression(const RowQuery *query)
{
	return linitial_node(TargetEntry, query->plan->planTree->targetlist)->expr;
}

/* Plans a check's filter or expression. */
RowQuery *
row_query_create(const RowLayout *layout, const CheckDef *check, bool is_filter)
{
	RowQuery *query = palloc0(sizeof(RowQuery));
	SavedUserContext saved_user = user_context_enter_path(check->search_path);

	query->layout = layout;
	query->check = check;
	query->memory = CurrentMemoryContext;
	query->what = psprintf("the %s of %s", is_filter ? "filter" : "expression", check->title);
	query->sql = psprintf("SELECT %s IS %s FROM " SPOOL_NAME " AS %s",
	                      expression_enclose(query->what, is_filter ? check->filter : check->value),
	                      is_filter ? "TRUE" : "NOT FALSE", quote_identifier(layout->alias));
	find_names(query);
	plan_most_typed(query);
	query->why_not_local = query->plan->subplans != NIL
	                           ? "it has a subquery"
	                           : expression_why_not_local((Node *) planned_expression(query));
	user_context_leave(saved_user);
	return query;
}

/* The names that the condition may use. */
List *
row_query_names(const RowQuery *query)
{
	return query->names;
}

/* NULL if the condition sees nothing but its row. */
const char *
row_query_why_not_local(const RowQuery *query)
{
	return query->why_not_local;
}

/* Does it give the same for a row in any session? */
bool
row_query_is_immutable(const RowQuery *query)
{
	return query->why_not_local == NULL && !query->calls_user_code &&
	       !contain_mutable_functions((Node *) planned_expression(query));
}

/* Makes what running needs. An executor's snapshot holds for all rows. */
static void
start(RowQuery *query)
{
	MemoryContext caller = MemoryContextSwitchTo(query->memory);

	query->input = chunk_create(query->rows.desc);
	if (query->why_not_local == NULL)
	{
		query->state = ExecInitExpr(planned_expression(query), NULL);
		query->context = CreateStandaloneExprContext();
	}
	else
	{
		query->rows = *spool_create(SPOOL_NAME, query->rows.desc);
		query->running =
			CreateQueryDesc(query->plan, query->sql, GetActiveSnapshot(), InvalidSnapshot,
		                    None_Receiver, NULL, spools_environment(list_make1(&query->rows)), 0);
		ExecutorStart(query->running, EXEC_FLAG_REWIND);
	}
	MemoryContextSwitchTo(caller);
}

/* Gathers the values that the condition uses. */
static void
gather_input(RowQuery *query, const Chunk *pushed, const Chunk *typed)
{
	for (int i = 0; i < query->input->width; i++)
	{
		const RowName *name = list_nth(query->names, i);
		const Chunk *from = query->as_pushed[i] ? pushed : typed;
		int position = query->as_pushed[i] ? name->field : name->column;

		for (int row = 0; row < pushed->nrows; row++)
		{
			chunk_values(query->input, row)[i] = chunk_values(from, row)[position];
			chunk_nulls(query->input, row)[i] = chunk_nulls(from, row)[position];
		}
	}
}

/* Runs a condition that sees only its row. */
static void
run_expression(RowQuery *query, const Chunk *pushed, const bool *wanted, bool *results)
{
	for (int row = 0; row < pushed->nrows; row++)
	{
		bool isnull;

		if (!wanted[row])
			continue;
		current_place.row = chunk_row_number(pushed, row);
		query->context->ecxt_scantuple = chunk_slot(query->input, row);
		results[row] =
			DatumGetBool(ExecEvalExprSwitchContext(query->state, query->context, &isnull));
		ResetExprContext(query->context);
	}
}

/*
 * Feeds the executor, and takes its rows one by one. A write to a temporary table is seen after it.
 */
static void
run_executor(RowQuery *query, const Chunk *pushed, const bool *wanted, bool *results)
{
	MemoryContext caller = MemoryContextSwitchTo(query->running->estate->es_query_cxt);
	CommandId command = GetCurrentCommandId(false);

	spool_clear(&query->rows);
	for (int row = 0; row < pushed->nrows; row++)
		if (wanted[row])
			spool_put(&query->rows, chunk_values(query->input, row),
			          chunk_nulls(query->input, row));
	PushActiveSnapshot(query->running->snapshot);
	ExecReScan(query->running->planstate);
	for (int row = 0; row < pushed->nrows; row++)
	{
		bool isnull;

		if (!wanted[row])
			continue;
		current_place.row = chunk_row_number(pushed, row);
		results[row] =
			DatumGetBool(slot_getattr(ExecProcNode(query->running->planstate), 1, &isnull));
		ResetPerTupleExprContext(query->running->estate);
		CommandCounterIncrement();
		if (GetCurrentCommandId(false) != command)
			ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			        errmsg("%s writes, which a check must not do", query->what));
	}
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
}

/* Runs the condition; see the header. */
void
row_query_run(RowQuery *query, const Chunk *pushed, const Chunk *typed, const bool *wanted,
              bool *results)
{
	bool was_read_only = XactReadOnly;
	SavedUserContext saved_user = user_context_enter_path(query->check->search_path);

	if (query->why_not_local != NULL)
		CommandCounterIncrement();
	/* An abort restores this too. */
	XactReadOnly = true;
	if (query->input == NULL)
		start(query);
	gather_input(query, pushed, typed);
	(query->running ? run_executor : run_expression)(query, pushed, wanted, results);
	XactReadOnly = was_read_only;
	user_context_leave(saved_user);
}

/* Ends the executor, if one was started. */
void
row_query_finish(RowQuery *query)
{
	if (query == NULL || query->running == NULL)
		return;
	ExecutorFinish(query->running);
	ExecutorEnd(query->running);
	FreeQueryDesc(query->running);
	spool_free(&query->rows);
	query->running = NULL;
	query->input = NULL;
}
