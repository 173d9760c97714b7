/*
 * The columns that a merge leaves as they are. A check that asks for one sees the row as it will
 * be: with the value that the target has under the row's key or, if the key is new, the default.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"

#include "check/stored_values.h"
#include "check/validator_state.h"
#include "ledger/place.h"
#include "pg/expression.h"
#include "pg/relation.h"

/* Has the key an index? Without one, each chunk would read the whole table. */
static bool
key_is_indexed(const Binding *binding, Relation table)
{
	List *key = binding_registered_key(binding->source->target, binding->columns);
	ListCell *cell;

	foreach (cell, binding_unique_keys(table))
		if ((key == NIL && binding->source->key != NIL) ||
		    list_difference_int(lfirst(cell), key ? key : binding->supplied) == NIL)
			return true;
	return false;
}

/* Could a column's value be known beforehand, given those of the others? */
static bool
can_be_kept(const Validator *validator, Relation table, int column)
{
	Form_pg_attribute attr = TupleDescAttr(validator->binding->columns, column);
	Node *expression;
	ListCell *cell;

	if (validator->columns[column].is_known || attr->attisdropped || attr->attidentity != '\0' ||
	    (attr->attgenerated != '\0' &&
	     (validator->binding->insert_decides || validator->binding->trigger_columns != NIL)))
		return false;
	expression = build_column_default(table, column + 1);
	foreach (cell, expression_columns(expression))
		if (lfirst_int(cell) < 0 || !(validator->columns[lfirst_int(cell)].is_known ||
		                              can_be_kept(validator, table, lfirst_int(cell))))
			return false;
	return !contain_volatile_functions(expression);
}

/* Marks the columns that checks may ask for. */
void
kept_prepare(Validator *validator, Relation table)
{
	if (!mode_merges(validator->binding->source->target->mode) ||
	    !key_is_indexed(validator->binding, table))
		return;
	for (int column = 0; column < validator->ncolumns; column++)
		validator->columns[column].is_kept = can_be_kept(validator, table, column);
}

/* Makes a column known, if it is such a one. A generated one is worked out from its inputs. */
void
kept_use(Validator *validator, int column)
{
	TargetColumn *target = &validator->columns[column];
	Relation table;
	Node *expression;
	ListCell *cell;

	if (!target->is_kept || target->is_known)
		return;
	table = table_open(validator->binding->relid, NoLock);
	expression = build_column_default(table, column + 1);
	table_close(table, NoLock);
	target->is_known = true;
	if (TupleDescAttr(validator->binding->columns, column)->attgenerated == '\0')
	{
		target->default_expression = (Expr *) expression;
		validator->kept = lappend_int(validator->kept, column);
		return;
	}
	foreach (cell, expression_columns(expression))
		kept_use(validator, lfirst_int(cell));
	target->generation = constraint_expr_create(validator, (Expr *) expression, target->holder);
}

void
validator_find_keys_by(Validator *validator, KeyFinder finder, void *arg)
{
	validator->key_finder = finder;
	validator->key_finder_arg = arg;
}

/* Takes a row's place in the chunk, and then the values that the target has for it. */
static void
take_values(TupleTableSlot *found, void *arg)
{
	Validator *validator = arg;
	int row = DatumGetInt32(found->tts_values[0]);

	for (int i = 1; i < found->tts_nvalid; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(found->tts_tupleDescriptor, i);
		int column = list_nth_int(validator->kept, i - 1);

		chunk_nulls(validator->typed, row)[column] = found->tts_isnull[i];
		if (!found->tts_isnull[i])
			chunk_values(validator->typed, row)[column] =
				datumCopy(found->tts_values[i], attr->attbyval, attr->attlen);
	}
}

/* Puts the target's values in the place of the defaults, in the rows whose keys it has. */
void
kept_fill(Validator *validator)
{
	place_enter("rule", "push");
	stored_values_each(validator->binding, validator->typed, NULL, validator->kept, take_values,
	                   validator);
}
