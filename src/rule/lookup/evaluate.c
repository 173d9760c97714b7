/* Evaluating look-ups for a row. */
#include "postgres.h"

#include "executor/execExpr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "rule/lookup/state.h"
#include "rule/lookup/tree.h"

static bool
all_hold(const List *conditions, ExprContext *context)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		bool isnull;
		Datum holds = ExecEvalExpr(lfirst(cell), context, &isnull);

		if (isnull || !DatumGetBool(holds))
			return false;
	}
	return true;
}

/* Starts on the rows that have the outer row's keys. */
static void
match_start(Match *match, ExprContext *context)
{
	const Lookups *lookups = match->lookups;

	Assert(lookups->snapshot != NULL);
	match->has_matched = false;
	match->has_rows_left = all_hold(match->gate, context);
	if (!match->has_rows_left)
		return;
	if (unlikely(match->table == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(lookups->memory);

		match->table = lookup_table_open(&match->query, lookups->snapshot, lookups->owner);
		MemoryContextSwitchTo(caller);
	}
	for (int i = 0; i < list_length(match->keys); i++)
		match->key_values[i] =
			ExecEvalExpr(list_nth(match->keys, i), context, &match->key_nulls[i]);
	lookup_table_seek(match->table, match->key_values, match->key_nulls);
}

/* Tests one of what may be very many rows, and keeps none of the memory that this takes. */
static bool
residual_holds(Match *match, ExprContext *context)
{
	MemoryContext caller;
	bool holds;

	if (match->residual == NIL)
		return true;
	CHECK_FOR_INTERRUPTS();
	caller = MemoryContextSwitchTo(match->scratch);
	holds = all_hold(match->residual, context);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(match->scratch);
	return holds;
}

static bool
match_next(Match *match, ExprContext *context)
{
	while (match->has_rows_left && (match->row = lookup_table_next(match->table)) != NULL)
		if (residual_holds(match, context))
			return true;
	match->has_rows_left = false;
	match->row = NULL;
	return false;
}

static void
evaluate_column(ExprState *state pg_attribute_unused(), ExprEvalStep *step,
                ExprContext *context pg_attribute_unused())
{
	const Parameter *parameter = step->d.cparam.paramarg;
	const TupleTableSlot *row = parameter->match->row;

	*step->resnull = row == NULL || row->tts_isnull[parameter->position];
	*step->resvalue = row == NULL ? 0 : row->tts_values[parameter->position];
}

static void
evaluate_exists(ExprState *state pg_attribute_unused(), ExprEvalStep *step, ExprContext *context)
{
	Match *match = ((const Parameter *) step->d.cparam.paramarg)->match;

	match_start(match, context);
	*step->resvalue = BoolGetDatum(match_next(match, context));
	*step->resnull = false;
}

/* The value is copied, as the row that holds it lasts only until the next is read. */
static void
evaluate_value(ExprState *state pg_attribute_unused(), ExprEvalStep *step, ExprContext *context)
{
	Match *match = ((const Parameter *) step->d.cparam.paramarg)->match;
	Datum value;

	*step->resvalue = 0;
	*step->resnull = true;
	match_start(match, context);
	if (!match_next(match, context))
		return;
	value = ExecEvalExpr(match->value, context, step->resnull);
	if (!*step->resnull)
		*step->resvalue = datumCopy(value, match->value_is_by_value, match->value_length);
	if (match_next(match, context))
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
		        errmsg("more than one row returned by a subquery used as an expression"));
}

/* Compiles a parameter. A match's query gets only those columns that come this way. */
static void
compile_parameter(ParamListInfo hooks, Param *node, ExprState *state, Datum *value, bool *isnull)
{
	Parameter *parameter = parameter_of(hooks->paramCompileArg, node);
	Match *match = parameter->match;
	ExprEvalStep step = {.opcode = EEOP_PARAM_CALLBACK, .resvalue = value, .resnull = isnull};

	if (parameter->column == NULL)
		step.d.cparam.paramfunc = match->kind == MATCH_EXISTS ? evaluate_exists : evaluate_value;
	else
		step.d.cparam.paramfunc = evaluate_column;
	if (parameter->column != NULL && parameter->position < 0)
	{
		parameter->position = list_length(match->select->targetList);
		select_add_column(match->select, (Node *) parameter->column);
	}
	step.d.cparam.paramarg = parameter;
	step.d.cparam.paramid = node->paramid;
	step.d.cparam.paramtype = node->paramtype;
	ExprEvalPushStep(state, &step);
}

void
evaluate_parameters_by(Lookups *lookups)
{
	lookups->hooks = makeParamList(0);
	lookups->hooks->paramCompile = compile_parameter;
	lookups->hooks->paramCompileArg = lookups;
}

/* Finds a join's next row. A left join that has had none gives one of nulls. */
static bool
join_next(Match *join, ExprContext *context)
{
	while (match_next(join, context) || (join->kind == MATCH_LEFT_JOIN && !join->has_matched))
	{
		join->has_matched = true;
		if (all_hold(join->after, context))
			return true;
	}
	return false;
}

/* Goes on with the nested loops from one of them, which is to start afresh or to take a step. */
static bool
run_joins(const Lookups *lookups, int level, bool starts, ExprContext *context)
{
	while (level >= 0 && level < list_length(lookups->joins))
	{
		Match *join = list_nth(lookups->joins, level);

		if (starts)
			match_start(join, context);
		starts = join_next(join, context);
		level += starts ? 1 : -1;
	}
	return level >= 0;
}

bool
lookups_first(Lookups *lookups, ExprContext *context)
{
	return all_hold(lookups->conditions, context) && run_joins(lookups, 0, true, context);
}

bool
lookups_next(Lookups *lookups, ExprContext *context)
{
	return run_joins(lookups, list_length(lookups->joins) - 1, false, context);
}

void
lookups_begin(Lookups *lookups, Snapshot snapshot)
{
	lookups->snapshot = snapshot;
	lookups->owner = CurrentResourceOwner;
}

void
lookups_recover(Lookups *lookups)
{
	ListCell *cell;

	foreach (cell, lookups->matches)
		if (((Match *) lfirst(cell))->table != NULL)
			lookup_table_recover(((Match *) lfirst(cell))->table);
}

void
lookups_end(Lookups *lookups)
{
	ListCell *cell;

	foreach (cell, lookups->matches)
	{
		Match *match = lfirst(cell);

		if (match->table != NULL)
			lookup_table_close(match->table);
		match->table = NULL;
	}
	lookups->snapshot = NULL;
}
