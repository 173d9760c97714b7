/*
 * Rows that stand or fall with other rows of the same input: children of a self-reference, and the
 * groups of reject_together. A chain of any length falls in one sweep, for 16 bytes a row at most.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "check/set_depend.h"
#include "pg/clause.h"
#include "pg/text.h"

/* An array that grows, with zeros. */
typedef struct Numbers
{
	uint32 *items;
	int64 size;
} Numbers;

typedef struct Dependency
{
	CheckLabel label;
	bool needs_all;
	int64 first_row;
	Numbers supported;  /* by row, from the first: its group, or 0 */
	Numbers supporters; /* by group: how many still stand */
	Numbers ends;       /* by group: where its rows end in needing */
	Numbers needing;
	uint32 nneeding;
	SqlRowFunction orphan;
	void *arg;

	FallFunction fall;
	StringInfoData values; /* for that: those of the groups that are needed */
	Numbers value_at;      /* by group */
} Dependency;

/* An empty array in the current memory context. */
static Numbers
numbers_create(void)
{
	return (Numbers){palloc0(sizeof(uint32)), 1};
}

/* The place of an item. */
static uint32 *
numbers_at(Numbers *numbers, int64 index)
{
	if (index >= numbers->size)
	{
		int64 size = Max(index + 1, numbers->size + numbers->size / 2);

		numbers->items = repalloc_huge(numbers->items, size * sizeof(uint32));
		memset(numbers->items + numbers->size, 0, (size - numbers->size) * sizeof(uint32));
		numbers->size = size;
	}
	return &numbers->items[index];
}

static void
keep_value(Dependency *dependency, int64 group, Datum value)
{
	if (*numbers_at(&dependency->value_at, group) != 0)
		return;
	appendStringInfoChar(&dependency->values, '\0');
	*numbers_at(&dependency->value_at, group) = dependency->values.len;
	appendStringInfoString(&dependency->values, TextDatumGetCString(value));
}

/* Takes a row of the query. A group's supporters come before the rows that only need it. */
static void
add_member(TupleTableSlot *row, void *arg)
{
	Dependency *dependency = arg;
	int64 number = DatumGetInt64(row->tts_values[0]);
	int64 group = DatumGetInt64(row->tts_values[3]);

	if (number > PG_UINT32_MAX)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("an input whose rows depend on each other can have at most %u", PG_UINT32_MAX));
	if (DatumGetBool(row->tts_values[1]))
	{
		*numbers_at(&dependency->supported, number - dependency->first_row) = (uint32) group;
		++*numbers_at(&dependency->supporters, group);
	}
	if (DatumGetBool(row->tts_values[2]))
	{
		if (*numbers_at(&dependency->supporters, group) == 0)
			dependency->orphan(row, dependency->arg);
		else
			*numbers_at(&dependency->needing, dependency->nneeding++) = (uint32) number;
		if (dependency->fall != NULL)
			keep_value(dependency, group, row->tts_values[4]);
	}
	*numbers_at(&dependency->ends, group) = dependency->nneeding;
}

static void
read_dependency(SetChecks *checks, Dependency plan, const char *sql)
{
	Dependency *dependency = palloc(sizeof(Dependency));

	*dependency = plan;
	spool_rewind(checks->rows);
	dependency->first_row = typed_row_number(spool_next(checks->rows));
	dependency->supported = numbers_create();
	dependency->supporters = numbers_create();
	dependency->ends = numbers_create();
	dependency->needing = numbers_create();
	dependency->value_at = numbers_create();
	initStringInfo(&dependency->values);
	set_query(checks, sql, NIL, add_member, dependency);
	checks->dependencies = lappend(checks->dependencies, dependency);
}

void
dependency_add(SetChecks *checks, const CheckLabel *label, bool needs_all, const char *sql,
               SqlRowFunction orphan, void *arg)
{
	read_dependency(checks, (Dependency){*label, needs_all, .orphan = orphan, .arg = arg}, sql);
}

void
dependency_add_by_value(SetChecks *checks, const CheckLabel *label, const char *sql,
                        SqlRowFunction orphan, FallFunction fall, void *arg)
{
	read_dependency(checks, (Dependency){*label, .orphan = orphan, .arg = arg, .fall = fall}, sql);
}

/* Reads the groups of reject_together. */
void
set_together_prepare(SetChecks *checks)
{
	const List *names = checks->binding->source->target->reject_together;

	if (checks->together == NIL)
		return;
	dependency_add(
		checks,
		&(CheckLabel){.name = "reject_together",
	                  .path = strings_join(names, ", "),
	                  .kind = "reject_together"},
		true,
		psprintf("SELECT r._row, true, true, pg_catalog.dense_rank() OVER (ORDER BY %1$s) "
	             "FROM winnow_rows AS r WHERE %2$s ORDER BY %1$s",
	             strings_join(clause_columns("r", checks->typed, checks->together), ", "),
	             set_subject(checks, checks->together, -1)),
		NULL, NULL);
}

/* Tells a row that what it needs has fallen. Returns whether that rejects it. */
static bool
knock_down(const SetChecks *checks, const Dependency *dependency, uint32 group, int64 row,
           int64 cause)
{
	const Fates *fates = checks->fates;
	bool was_rejected = rowset_has(fates->rejected, row);

	if (row == cause || rowset_has(fates->unchanged, row) ||
	    (was_rejected && dependency->needs_all))
		return false;
	if (dependency->fall != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(checks->scratch);

		dependency->fall(row, dependency->values.data + dependency->value_at.items[group],
		                 dependency->arg);
		MemoryContextSwitchTo(caller);
	}
	else
		set_report(checks, &dependency->label, row, NULL,
		           dependency->needs_all ? "held back with row " INT64_FORMAT ", which was rejected"
		                                 : "refers to row " INT64_FORMAT ", which was rejected",
		           cause);
	MemoryContextReset(checks->scratch);
	return !was_rejected && rowset_has(fates->rejected, row);
}

/* The group that a row supports, or 0. */
static uint32
dependency_group(const Dependency *dependency, int64 row)
{
	int64 index = row - dependency->first_row;

	return index >= 0 && index < dependency->supported.size ? dependency->supported.items[index]
	                                                        : 0;
}

/* Takes a rejected row's support from its group, and stacks the rows that fall with that. */
static void
withdraw(const SetChecks *checks, Dependency *dependency, int64 row, Numbers *stack, int64 *depth)
{
	uint32 group = dependency_group(dependency, row);
	uint32 *standing = numbers_at(&dependency->supporters, group);

	if (group == 0 || *standing == 0)
		return;
	*standing = dependency->needs_all ? 0 : *standing - 1;
	if (*standing > 0)
		return;
	for (uint32 i = dependency->ends.items[group - 1]; i < dependency->ends.items[group]; i++)
		if (knock_down(checks, dependency, group, dependency->needing.items[i], row))
			*numbers_at(stack, (*depth)++) = dependency->needing.items[i];
}

/* Rejects the rows that depend on a rejected one. */
static void
dependents_reject(SetChecks *checks, int64 row)
{
	Numbers stack = numbers_create();
	int64 depth = 0;

	for (*numbers_at(&stack, depth++) = (uint32) row; depth > 0;)
	{
		int64 fallen = stack.items[--depth];
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (rowset_add(checks->spread, fallen))
			foreach (cell, checks->dependencies)
				withdraw(checks, lfirst(cell), fallen, &stack, &depth);
	}
	pfree(stack.items);
}

/* Rejects the rows that depend on newly rejected ones. */
bool
set_checks_spread(SetChecks *checks)
{
	const RowSet *rejected = checks->fates->rejected;
	int64 before = rejected->count;

	for (int64 row = 0; checks->dependencies != NIL && (row = rowset_next(rejected, row)) > 0;)
		dependents_reject(checks, row);
	return rejected->count > before;
}
