/*
 * The target's own expressions: constraints, generated columns, and keys. A value may make one
 * throw.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "check/judge_state.h"
#include "ledger/place.h"
#include "pg/compat.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "value/guard.h"

/* A formula's turn on a chunk. */
typedef struct Turn
{
	Judge *judge;
	Formula *formula;
	int position; /* of its value in the typed row; -1 for a constraint */
	int16 length;
	bool by_value;
} Turn;

/*
 * Prepares an expression on the target's columns, if all are known. A list only names its inputs.
 */
Formula *
formula_create(Judge *judge, Expr *expression, const char *name)
{
	Formula *formula = palloc0(sizeof(Formula));
	List *names = NIL;
	ListCell *cell;

	formula->inputs = expression_columns((Node *) expression);
	foreach (cell, formula->inputs)
	{
		int column = lfirst_int(cell);

		if (column < 0 || !judge->columns[column].is_known)
			return NULL;
		names = lappend(names, pstrdup(desc_name(judge->binding->columns, column)));
	}
	judge->calls_user_code =
		judge->calls_user_code || expression_calls_user_code((Node *) expression);
	formula->expression = IsA(expression, List) ? NULL : expression_planner(expression);
	formula->label = (CheckLabel){.name = pstrdup(name),
	                              .path = names ? strings_join(names, ", ") : NULL,
	                              .kind = check_kind_names[CHECK_EXPRESSION]};
	return formula;
}

/* Has each formula compiled anew, as a function's cache does not outlive its subtransaction. */
void
formula_begin(void *judge)
{
	((Judge *) judge)->epoch++;
}

/* A formula's value for a row. It lasts until the judge's expression context is reset. */
NullableDatum
formula_value(Judge *judge, Formula *formula, int row)
{
	NullableDatum result;

	current_place =
		(Place){"constraint", formula->label.name, chunk_row_number(judge->pushed, row)};
	if (formula->epoch != judge->epoch)
		formula->state = ExecInitExpr(formula->expression, NULL);
	formula->epoch = judge->epoch;
	judge->context->ecxt_scantuple = chunk_slot(judge->typed, row);
	result.value = ExecEvalExprSwitchContext(formula->state, judge->context, &result.isnull);
	return result;
}

/* Reports a problem with the values that a formula reads. */
void
formula_report(Judge *judge, const Formula *formula, int row, const char *problem)
{
	List *values = NIL;
	List *shown = NIL;
	const char *path = formula->label.path;
	char *value = NULL;
	ListCell *cell;

	foreach (cell, formula->inputs)
	{
		value = judge_column_text(judge, lfirst_int(cell), row);
		values = lappend(values, value ? value : "NULL");
		shown = lappend(shown, value ? span_quote(span_of(value)) : "NULL");
	}
	if (list_length(values) > 1)
		value = strings_join(values, ", ");
	if (strcmp(formula->label.kind, check_kind_names[CHECK_REQUIRED]) != 0)
		problem = psprintf(list_length(shown) > 1 ? "(%s) %s" : "%s %s",
		                   shown ? strings_join(shown, ", ") : "the row", problem);
	judge_report(judge, row, &formula->label, value,
	             path ? psprintf("%s: %s", path, problem) : problem);
}

/* Makes a finding of an error that the row's values caused; false for any other error. */
bool
formula_threw(Judge *judge, const Formula *formula, int row, const ErrorData *error)
{
	if (!error_is_about_data(error))
		return false;
	formula_report(judge, formula, row,
	               psprintf("cannot be worked into \"%s\": %s", formula->label.name,
	                        text_shorten(error->message, 200)));
	return true;
}

/* Reports a row for which a constraint is false. */
void
formula_test(Judge *judge, Formula *formula, int row)
{
	NullableDatum result;

	if (judge_any_broken(judge, formula->inputs, row))
		return;
	result = formula_value(judge, formula, row);
	if (!result.isnull && !DatumGetBool(result.value))
		formula_report(judge, formula, row, formula->demand);
}

/* Notes that a row has no value for the formula. */
static void
leave_empty(const Turn *turn, int row)
{
	Judge *judge = turn->judge;

	if (turn->position < 0)
		return;
	chunk_nulls(judge->typed, row)[turn->position] = true;
	if (turn->position < judge->ncolumns)
	{
		judge->columns[turn->position].any_broken = true;
		judge->columns[turn->position].broken[row] = true;
	}
}

/* Starts or resumes a turn. */
static void
turn_begin(void *arg)
{
	formula_begin(((Turn *) arg)->judge);
}

/* Tests a row, or works its value out. */
static void
turn_step(void *arg, int row)
{
	const Turn *turn = arg;
	Judge *judge = turn->judge;

	if (turn->position < 0)
		formula_test(judge, turn->formula, row);
	else if (judge_any_broken(judge, turn->formula->inputs, row))
		leave_empty(turn, row);
	else
	{
		NullableDatum result = formula_value(judge, turn->formula, row);

		chunk_nulls(judge->typed, row)[turn->position] = result.isnull;
		chunk_values(judge->typed, row)[turn->position] =
			result.isnull ? 0 : datumCopy(result.value, turn->by_value, turn->length);
	}
	ResetExprContext(judge->context);
}

/* Takes a row's error. */
static bool
turn_failed(void *arg, int row, const ErrorData *error)
{
	const Turn *turn = arg;

	leave_empty(turn, row);
	return formula_threw(turn->judge, turn->formula, row, error);
}

/* Puts a formula's values at a position of the typed rows or, given -1, tests the rows with it. */
void
formula_run(Judge *judge, Formula *formula, int position)
{
	Turn turn = {judge, formula, position, 0, false};

	get_typlenbyval(exprType((Node *) formula->expression), &turn.length, &turn.by_value);
	guard_rows(&(Guarded){turn_begin, turn_step, turn_failed, &turn}, judge->typed->nrows);
}
