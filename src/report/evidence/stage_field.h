/* Getting a field of the push view from a stage row, at any point of the rules. */
#ifndef WINNOW_STAGE_FIELD_H
#define WINNOW_STAGE_FIELD_H

#include "pipeline/input.h"

/* By a column, else by an expression, else not at all. */
typedef struct StageField
{
	int column; /* or -1 */
	ExprState *expression;
	ExprContext *context;
	TupleTableSlot *slot;
	Bitmapset *columns_read;
} StageField;

extern StageField stage_field_compile(const Input *input, int field);

/* An expression may raise for a row that the rules have yet to clean. */
extern Datum stage_field_value(const StageField *field, RowImage row, bool *isnull);

static inline bool
stage_field_is_known(const StageField *field)
{
	return field->column >= 0 || field->expression != NULL;
}

#endif
