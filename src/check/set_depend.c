/*
 * Rows that stand or fall with other rows of the same input: children of a self-reference, and the
 * groups of reject_together. A chain of any length falls in one sweep.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "check/set_depend.h"
#include "pg/clause.h"
#include "pg/paged.h"
#include "pg/text.h"

typedef struct RowGroup
{
	uint32 supporters; /* how many still stand */
	uint32 first;      /* where its rows are in "needing" */
	uint32 count;
	uint32 length; /* of its value */
	int64 value_at;
} RowGroup;

typedef struct Dependency
{
	CheckLabel label;
	bool needs_all;
	int64 first_row;
	Paged *supported; /* by row, from the first: its group, or 0 */
	Paged *groups;
	Paged *needing;
	uint32 nneeding;
	SqlRowFunction orphan;
	void *arg;

	FallFunction fall;
	Paged *values; /* for that: those of the groups that are needed */
	int64 values_end;
} Dependency;

static uint32
number_at(Paged *numbers, int64 index)
{
	uint32 number;

	paged_get(numbers, index, &number);
	return number;
}

static void
add_needing(Dependency *dependency, RowGroup *group, const TupleTableSlot *row)
{
	if (group->count++ == 0)
		group->first = dependency->nneeding;
	paged_set(dependency->needing, dependency->nneeding++,
	          &(uint32){(uint32) DatumGetInt64(row->tts_values[0])});
	if (dependency->fall != NULL && group->count == 1)
	{
		const text *value = DatumGetTextPP(row->tts_values[4]);

		group->value_at = dependency->values_end;
		group->length = VARSIZE_ANY_EXHDR(value);
		paged_write(dependency->values, group->value_at, VARDATA_ANY(value), group->length);
		dependency->values_end += group->length;
	}
}

/* Takes a row of the query. A group's supporters come before the rows that only need it. */
static void
add_member(TupleTableSlot *row, void *arg)
{
	Dependency *dependency = arg;
	int64 number = DatumGetInt64(row->tts_values[0]);
	uint32 rank = (uint32) DatumGetInt64(row->tts_values[3]);
	RowGroup group;

	if (number > PG_UINT32_MAX)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("an input whose rows depend on each other can have at most %u", PG_UINT32_MAX));
	paged_get(dependency->groups, rank, &group);
	if (DatumGetBool(row->tts_values[1]))
	{
		paged_set(dependency->supported, number - dependency->first_row, &rank);
		group.supporters++;
	}
	if (DatumGetBool(row->tts_values[2]) && group.supporters == 0)
		dependency->orphan(row, dependency->arg);
	else if (DatumGetBool(row->tts_values[2]))
		add_needing(dependency, &group, row);
	paged_set(dependency->groups, rank, &group);
}

static void
read_dependency(SetChecks *checks, Dependency plan, const char *sql)
{
	Dependency *dependency = palloc(sizeof(Dependency));

	*dependency = plan;
	spool_rewind(checks->rows);
	dependency->first_row = typed_row_number(spool_next(checks->rows));
	dependency->supported = paged_create();
	dependency->groups = paged_create();
	dependency->needing = paged_create();
	dependency->values = paged_create();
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
knock_down(const SetChecks *checks, const Dependency *dependency, const RowGroup *group, int64 row,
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
		char *value = palloc0(group->length + 1);

		paged_read(dependency->values, group->value_at, value, group->length);
		dependency->fall(row, value, dependency->arg);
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

/* Takes a rejected row's support from its group, and stacks the rows that fall with that. */
static void
withdraw(const SetChecks *checks, const Dependency *dependency, int64 row, Paged *stack,
         int64 *depth)
{
	uint32 rank = row < dependency->first_row
	                  ? 0
	                  : number_at(dependency->supported, row - dependency->first_row);
	RowGroup group;

	paged_get(dependency->groups, rank, &group);
	if (group.supporters == 0)
		return;
	group.supporters = dependency->needs_all ? 0 : group.supporters - 1;
	paged_set(dependency->groups, rank, &group);
	for (uint32 i = 0; group.supporters == 0 && i < group.count; i++)
	{
		uint32 needing = number_at(dependency->needing, group.first + i);

		if (knock_down(checks, dependency, &group, needing, row))
			paged_set(stack, (*depth)++, &needing);
	}
}

/* Rejects the rows that depend on a rejected one. */
static void
dependents_reject(SetChecks *checks, int64 row, Paged *stack)
{
	int64 depth = 0;

	for (paged_set(stack, depth++, &(uint32){(uint32) row}); depth > 0;)
	{
		int64 fallen = number_at(stack, --depth);
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		if (rowset_add(checks->spread, fallen))
			foreach (cell, checks->dependencies)
				withdraw(checks, lfirst(cell), fallen, stack, &depth);
	}
}

/* Rejects the rows that depend on newly rejected ones. */
bool
set_checks_spread(SetChecks *checks)
{
	const RowSet *rejected = checks->fates->rejected;
	int64 before = rejected->count;
	Paged *stack;

	if (checks->dependencies == NIL)
		return false;
	stack = paged_create();
	for (int64 row = 0; (row = rowset_next(rejected, row)) > 0;)
		dependents_reject(checks, row, stack);
	paged_free(stack);
	return rejected->count > before;
}
