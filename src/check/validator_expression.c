/*
 * The target's own expressions: constraints, generated columns, and keys. A value may make one
 * throw.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "check/validator_state.h"
#include "ledger/place.h"
#include "pg/compat.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "value/guard.h"

/* An expression's turn on a chunk. */
typedef struct Turn
{
	Validator *validator;
	ConstraintExpr *constraint;
	int position; /* of its value in the typed row; -1 for a constraint */
	int16 length;
	bool by_value;
} Turn;

/*
 * Prepares an expression on the target's columns, if all are known. A list only names its inputs.
 */
ConstraintExpr *
constraint_expr_create(Validator *validator, Expr *expression, const char *name)
{
	ConstraintExpr *constraint = palloc0(sizeof(ConstraintExpr));
	List *names = NIL;
	ListCell *cell;

	constraint->inputs = expression_columns((Node *) expression);
	foreach (cell, constraint->inputs)
	{
		int column = lfirst_int(cell);

		if (column < 0 || !validator->columns[column].is_known)
			return NULL;
		names = lappend(names, pstrdup(desc_name(validator->binding->columns, column)));
	}
	validator->calls_user_code =
		validator->calls_user_code || expression_calls_user_code((Node *) expression);
	constraint->expression = IsA(expression, List) ? NULL : expression_planner(expression);
	constraint->label = (CheckLabel){.name = pstrdup(name),
	                                 .path = names ? strings_join(names, ", ") : NULL,
	                                 .kind = check_kind_names[CHECK_EXPRESSION]};
	return constraint;
}

/* Has each expression compiled anew, as a function's cache does not outlive its subtransaction. */
void
constraint_expr_begin(void *validator)
{
	((Validator *) validator)->epoch++;
}

/* An expression's value for a row. It lasts until the validator's expression context is reset. */
NullableDatum
constraint_expr_value(Validator *validator, ConstraintExpr *constraint, int row)
{
	NullableDatum result;

	current_place =
		(Place){"constraint", constraint->label.name, chunk_row_number(validator->pushed, row)};
	if (constraint->epoch != validator->epoch)
		constraint->state = ExecInitExpr(constraint->expression, NULL);
	constraint->epoch = validator->epoch;
	validator->context->ecxt_scantuple = chunk_slot(validator->typed, row);
	result.value = ExecEvalExprSwitchContext(constraint->state, validator->context, &result.isnull);
	return result;
}

/* Reports a problem with the values that an expression reads. */
void
constraint_expr_report(Validator *validator, const ConstraintExpr *constraint, int row,
                       const char *problem)
{
	List *values = NIL;
	List *shown = NIL;
	const char *path = constraint->label.path;
	char *value = NULL;
	ListCell *cell;

	foreach (cell, constraint->inputs)
	{
		value = validator_column_text(validator, lfirst_int(cell), row);
		values = lappend(values, value ? value : "NULL");
		shown = lappend(shown, value ? span_quote(span_of(value)) : "NULL");
	}
	if (list_length(values) > 1)
		value = strings_join(values, ", ");
	if (strcmp(constraint->label.kind, check_kind_names[CHECK_REQUIRED]) != 0)
		problem = psprintf(list_length(shown) > 1 ? "(%s) %s" : "%s %s",
		                   shown ? strings_join(shown, ", ") : "the row", problem);
	validator_report(validator, row, &constraint->label, value,
	                 path ? psprintf("%s: %s", path, problem) : problem);
}

/* Makes a finding of an error that the row's values caused; false for any other error. */
bool
constraint_expr_threw(Validator *validator, const ConstraintExpr *constraint, int row,
                      const ErrorData *error)
{
	if (!error_is_about_data(error))
		return false;
	constraint_expr_report(validator, constraint, row,
	                       psprintf("cannot be worked into \"%s\": %s", constraint->label.name,
	                                text_shorten(error->message, 200)));
	return true;
}

/* Reports a row for which a constraint is false. */
void
constraint_expr_test(Validator *validator, ConstraintExpr *constraint, int row)
{
	NullableDatum result;

	if (validator_any_broken(validator, constraint->inputs, row))
		return;
	result = constraint_expr_value(validator, constraint, row);
	if (!result.isnull && !DatumGetBool(result.value))
		constraint_expr_report(validator, constraint, row, constraint->demand);
}

/* Notes that a row has no value for the expression. */
static void
leave_empty(const Turn *turn, int row)
{
	Validator *validator = turn->validator;

	if (turn->position < 0)
		return;
	chunk_nulls(validator->typed, row)[turn->position] = true;
	if (turn->position < validator->ncolumns)
	{
		validator->columns[turn->position].any_broken = true;
		validator->columns[turn->position].broken[row] = true;
	}
}

/* Starts or resumes a turn. */
static void
turn_begin(void *arg)
{
	constraint_expr_begin(((Turn *) arg)->validator);
}

/* Tests a row, or works its value out. */
static void
turn_step(void *arg, int row)
{
	const Turn *turn = arg;
	Validator *validator = turn->validator;

	if (turn->position < 0)
		constraint_expr_test(validator, turn->constraint, row);
	else if (validator_any_broken(validator, turn->constraint->inputs, row))
		leave_empty(turn, row);
	else
	{
		NullableDatum result = constraint_expr_value(validator, turn->constraint, row);

		chunk_nulls(validator->typed, row)[turn->position] = result.isnull;
		chunk_values(validator->typed, row)[turn->position] =
			result.isnull ? 0 : datumCopy(result.value, turn->by_value, turn->length);
	}
	ResetExprContext(validator->context);
}

/* Takes a row's error. */
static bool
turn_failed(void *arg, int row, const ErrorData *error)
{
	const Turn *turn = arg;

	leave_empty(turn, row);
	return constraint_expr_threw(turn->validator, turn->constraint, row, error);
}

/*
 * Puts an expression's values at a position of the typed rows or, given -1, tests the rows with it.
 */
void
constraint_expr_run(Validator *validator, ConstraintExpr *constraint, int position)
{
	Turn turn = {validator, constraint, position, 0, false};

	get_typlenbyval(exprType((Node *) constraint->expression), &turn.length, &turn.by_value);
	guard_rows(&(Guarded){turn_begin, turn_step, turn_failed, &turn}, validator->typed->nrows);
}
