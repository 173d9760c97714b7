/*
 * Loading rows that refer to each other. Where the key has a default, each new row draws its key
 * first, and all go in together. Where a trigger sets it, they go in by generations, parents first.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"

#include "check/self_reference.h"
#include "check/set_rewrite.h"
#include "check/set_rows.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/text.h"
#include "pipeline/keys/family.h"

/* Each takes a pass over all the rows. */
#define MAX_GENERATIONS 100

typedef struct Drawing
{
	const Fates *fates;
	List *columns;
	List *defaults; /* of ExprState */
	ExprContext *context;
} Drawing;

static List *
generated_columns(const Binding *binding)
{
	return list_difference_int(binding->table_key, binding->supplied);
}

/* NULL if the column has none. */
static Expr *
column_default(const Binding *binding, int column)
{
	Relation table = table_open(binding->relid, NoLock);
	Node *value = TupleDescAttr(binding->columns, column)->attgenerated == '\0'
	                  ? build_column_default(table, column + 1)
	                  : NULL;

	table_close(table, NoLock);
	return (Expr *) value;
}

bool
key_has_defaults(const Binding *binding)
{
	ListCell *cell;

	foreach (cell, generated_columns(binding))
		if (column_default(binding, lfirst_int(cell)) == NULL)
			return false;
	return true;
}

static void
draw_key(TupleTableSlot *row, void *arg)
{
	const Drawing *drawing = arg;
	int64 number = typed_row_number(row);
	ListCell *column;
	ListCell *value;

	if (!fate_is_load(drawing->fates, number) || rowset_has(drawing->fates->changed, number))
		return;
	forboth (column, drawing->columns, value, drawing->defaults)
		row->tts_values[lfirst_int(column)] =
			ExecEvalExpr(lfirst(value), drawing->context, &row->tts_isnull[lfirst_int(column)]);
}

/* Gives each new row its key, and returns the binding that writes it. */
static const Binding *
draw_keys(const SetChecks *checks)
{
	Binding *drawn = palloc(sizeof(Binding));
	Drawing drawing = {checks->fates, generated_columns(checks->binding), NIL,
	                   CreateStandaloneExprContext()};
	ListCell *cell;

	*drawn = *checks->binding;
	drawn->supplied = list_union_int(drawn->supplied, drawing.columns);
	foreach (cell, drawing.columns)
		drawing.defaults = lappend(
			drawing.defaults,
			ExecInitExpr(expression_planner(column_default(drawn, lfirst_int(cell))), NULL));
	if (drawing.columns != NIL)
		set_rewrite(checks->rows, draw_key, &drawing);
	FreeExprContext(drawing.context, true);
	return drawn;
}

/* Rows that were matched by the target's registered key do not have their table key yet. */
static void
take_matched_keys(const SetChecks *checks)
{
	const Binding *binding = checks->binding;

	set_replace(
		checks->rows, binding->table_key,
		sql_spool(
			"winnow_matched",
			psprintf("SELECT r._row, %s FROM winnow_rows AS r JOIN %s AS t ON %s ORDER BY 1",
	                 strings_join(clause_columns("t", binding->columns, binding->table_key), ", "),
	                 binding->source->target->relation, set_same_key(checks)),
			list_make1(checks->rows)));
}

static bool
is_pending(const SetChecks *checks, const TupleTableSlot *row)
{
	ListCell *cell;

	foreach (cell, checks->pending)
		if (!row->tts_isnull[lfirst_int(cell)])
			return true;
	return false;
}

/* Loads the rows that are not sent yet and wait for no other. Returns how many do wait. */
static int64
load_generation(const SetChecks *checks, Load *load, RowSet *sent)
{
	const TupleTableSlot *row;
	int64 waiting = 0;

	load->rows = spool_create(checks->rows->name, checks->typed);
	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
	{
		if (!fate_is_load(checks->fates, typed_row_number(row)))
			continue;
		if (is_pending(checks, row))
			waiting++;
		else if (rowset_add(sent, typed_row_number(row)))
			spool_put(load->rows, row->tts_values, row->tts_isnull);
	}
	if (load->rows->count > 0)
		load_rows(load);
	spool_free(load->rows);
	load->rows = checks->rows;
	return waiting;
}

/* The keys that the new rows were expected to have, by row. */
static Spool *
spool_keys(const SetChecks *checks, const char *name)
{
	return sql_spool(
		name,
		psprintf("SELECT _row, %s AS digest FROM winnow_rows",
	             clause_digest(clause_columns(NULL, checks->typed, checks->binding->table_key))),
		list_make1(checks->rows));
}

static void
require_same_keys(const SetChecks *checks, void (*take_stored_keys)(void *arg), void *arg)
{
	Spool *expected = spool_keys(checks, "winnow_expected");
	Spool *stored;

	take_stored_keys(arg);
	stored = spool_keys(checks, "winnow_found");
	if (sql_run_over("TABLE winnow_found EXCEPT TABLE winnow_expected LIMIT 1", NULL,
	                 list_make2(stored, expected))
	        ->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a trigger on %s changed the key of a row that key_of may refer to",
		               checks->binding->source->target->relation),
		        errhint("Let the key's default give it, or give it no default and no field."));
	spool_free(stored);
	spool_free(expected);
}

static bool
trigger_sets_key(const Binding *binding)
{
	return !key_has_defaults(binding) ||
	       !equal(list_difference_int(binding->table_key, binding->trigger_columns),
	              binding->table_key);
}

static void
load_family(SetChecks *checks, Load *load, void (*take_stored_keys)(void *arg), void *arg)
{
	const Binding *binding = checks->binding;
	bool by_generations = trigger_sets_key(binding);
	RowSet *sent = rowset_create();
	int64 before = -1;

	if (!binding->follows_key_map && binding->key != NIL)
		take_matched_keys(checks);
	if (!by_generations)
	{
		load->binding = draw_keys(checks);
		self_references_resolve(checks, NULL);
	}
	for (int generation = 1; load_generation(checks, load, sent) > 0; generation++)
	{
		if (sent->count == before)
		{
			self_references_reject_pending(checks);
			break;
		}
		if (generation == MAX_GENERATIONS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			        errmsg("new rows of source \"%s\" refer to each other more than %d deep",
			               binding->source->scope, MAX_GENERATIONS),
			        errhint("There is no limit if a default gives the key, and not a trigger."));
		before = sent->count;
		take_stored_keys(arg);
		self_references_resolve(checks, sent);
	}
	if (!by_generations && binding->insert_decides)
		require_same_keys(checks, take_stored_keys, arg);
	load->binding = binding;
}

/* Citus returns new rows in any order, so there too the keys are drawn first. */
void
family_load(SetChecks *checks, Load *load, void (*take_stored_keys)(void *arg), void *arg)
{
	const Binding *binding = checks->binding;

	if (checks->self_references != NIL)
	{
		load_family(checks, load, take_stored_keys, arg);
		return;
	}
	if (binding->key_is_generated && citus_has_table(binding->relid) && key_has_defaults(binding))
		load->binding = draw_keys(checks);
	load_rows(load);
	load->binding = binding;
}
