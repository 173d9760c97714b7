/* Changing values of the deferred rows. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "check/set_rewrite.h"

typedef struct Replacement
{
	const List *positions;
	Spool *values;
	int64 row; /* that the values are at; 0 before the first */
} Replacement;

Spool *
set_pick(Spool *rows, const char *name, bool (*picks)(int64 row, const void *arg), const void *arg)
{
	Spool *picked = spool_create(name, rows->desc);
	const TupleTableSlot *row;

	for (spool_rewind(rows); (row = spool_next(rows)) != NULL;)
		if (picks == NULL || picks(typed_row_number(row), arg))
			spool_put(picked, row->tts_values, row->tts_isnull);
	return picked;
}

static bool
is_not_among(int64 row, const void *set)
{
	return !rowset_has(set, row);
}

Spool *
set_pick_others(Spool *rows, const char *name, const RowSet *left_out)
{
	return set_pick(rows, name, is_not_among, left_out);
}

void
set_rewrite(Spool *rows, SqlRowFunction function, void *arg)
{
	Spool *copy = set_pick(rows, "winnow_rewritten", NULL, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow rewrite", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	spool_clear(rows);
	for (TupleTableSlot *row; (row = spool_next(copy)) != NULL; MemoryContextReset(scratch))
	{
		CHECK_FOR_INTERRUPTS();
		function(row, arg);
		spool_put(rows, row->tts_values, row->tts_isnull);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	spool_free(copy);
}

static void
replace_values(TupleTableSlot *row, void *arg)
{
	Replacement *replacement = arg;
	const TupleTableSlot *new = replacement->values->slot;
	int64 number = typed_row_number(row);

	while (replacement->row < number)
		replacement->row =
			spool_next(replacement->values) ? DatumGetInt64(new->tts_values[0]) : PG_INT64_MAX;
	for (int i = 0; replacement->row == number && i < list_length(replacement->positions); i++)
	{
		row->tts_values[list_nth_int(replacement->positions, i)] = new->tts_values[i + 1];
		row->tts_isnull[list_nth_int(replacement->positions, i)] = new->tts_isnull[i + 1];
	}
}

void
set_replace(Spool *rows, const List *positions, Spool *values)
{
	spool_rewind(values);
	if (values->count > 0)
		set_rewrite(rows, replace_values, &(Replacement){positions, values, 0});
	spool_free(values);
}
