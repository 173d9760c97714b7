/* Values that a record lacks. */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"
#include "check/stored_values.h"

#include "check/absent.h"

/* A chunk's absent values. */
typedef struct Gaps
{
	Chunk *typed;
	List *columns; /* that have any */
	bool *is_gap;  /* laid out like the chunk's nulls */
	bool *has_gap; /* by row */
} Gaps;

bool
value_is_absent(const Absences *absences, int column, int64 row, bool wholly)
{
	const Bitmapset *feeding = absences->feeding[column];
	RowSet *const *rows = *absences->rows;
	int count = 0;

	for (int i = -1; rows != NULL && (i = bms_next_member(feeding, i)) >= 0;)
		count += rows[i] != NULL && rowset_has(rows[i], row);
	return count > 0 && (!wholly || count == bms_num_members(feeding));
}

static Gaps
find_gaps(const Absences *absences, const Chunk *pushed, Chunk *typed)
{
	const Binding *binding = absences->binding;
	Gaps gaps = {typed, NIL, palloc0((Size) typed->nrows * typed->width), palloc0(typed->nrows)};
	ListCell *cell;

	foreach (cell, list_difference_int(binding->supplied, binding->key))
		for (int row = 0, column = lfirst_int(cell); row < typed->nrows; row++)
		{
			if (!chunk_nulls(pushed, row)[binding->field_of[column]] ||
			    !value_is_absent(absences, column, chunk_row_number(pushed, row), true))
				continue;
			gaps.is_gap[row * typed->width + column] = gaps.has_gap[row] = true;
			gaps.columns = list_append_unique_int(gaps.columns, column);
		}
	return gaps;
}

static void
fill_gap(const Gaps *gaps, int row, int column, Datum value, bool isnull)
{
	Form_pg_attribute attr = TupleDescAttr(gaps->typed->desc, column);

	if (!gaps->is_gap[row * gaps->typed->width + column])
		return;
	gaps->is_gap[row * gaps->typed->width + column] = false;
	chunk_nulls(gaps->typed, row)[column] = isnull;
	chunk_values(gaps->typed, row)[column] =
		isnull ? 0 : datumCopy(value, attr->attbyval, attr->attlen);
}

/* Takes a row's place in the chunk, and then the table's values. */
static void
take_stored(TupleTableSlot *found, void *arg)
{
	const Gaps *gaps = arg;
	MemoryContext caller = MemoryContextSwitchTo(gaps->typed->memory);

	for (int i = 1; i < found->tts_nvalid; i++)
		fill_gap(gaps, DatumGetInt32(found->tts_values[0]), list_nth_int(gaps->columns, i - 1),
		         found->tts_values[i], found->tts_isnull[i]);
	MemoryContextSwitchTo(caller);
}

static void
fill_default(const Binding *binding, const Gaps *gaps, int column)
{
	Relation table = table_open(binding->relid, NoLock);
	Expr *expression = (Expr *) build_column_default(table, column + 1);
	ExprState *state;
	ExprContext *context;

	table_close(table, NoLock);
	if (expression == NULL)
		return;
	state = ExecInitExpr(expression_planner(expression), NULL);
	context = CreateStandaloneExprContext();
	for (int row = 0; row < gaps->typed->nrows; row++)
	{
		NullableDatum result;

		if (!gaps->is_gap[row * gaps->typed->width + column])
			continue;
		result.value = ExecEvalExpr(state, context, &result.isnull);
		fill_gap(gaps, row, column, result.value, result.isnull);
	}
	FreeExprContext(context, true);
}

void
absent_keep(const Absences *absences, const Chunk *pushed, Chunk *typed)
{
	const Binding *binding = absences->binding;
	Gaps gaps = find_gaps(absences, pushed, typed);
	ListCell *cell;

	if (gaps.columns != NIL && binding->key != NIL && binding->source->target->mode != MODE_APPEND)
		stored_values_each(binding, typed, gaps.has_gap, gaps.columns, take_stored, &gaps);
	foreach (cell, gaps.columns)
		fill_default(binding, &gaps, lfirst_int(cell));
}
