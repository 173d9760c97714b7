/*
 * Taking back the rows that a rehearsal rejected for nothing: for a value that in the end nobody
 * has, or with such a row. A row, or its whole group, returns once its values are free and its
 * parents stand. Each is tried once, and again when a parent of its returns.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "check/set_depend.h"

/* One key's twins. */
typedef struct Contest
{
	Numbers first;  /* by row: the first one with its values, or 0 */
	Numbers holder; /* by that row: the one that has them, or 0 */
} Contest;

/* One self-reference. */
typedef struct Lineage
{
	Dependency *dependency;
	Numbers needs; /* by row: the group of its parents, or 0 */
	RowSet *woken; /* the groups whose children have been queued */
} Lineage;

typedef struct Regaining
{
	const SetChecks *checks;
	const RowSet *rejected; /* by the rehearsal */
	int64 offset;           /* the first spooled row, with which the arrays by row begin */
	RowSet *regained;
	List *contests;
	List *lineages;
	Dependency *together;
	Numbers queue;
	int64 nqueued;
	Numbers is_queued;
} Regaining;

/* The rows that return together: a group of reject_together, or one alone. */
typedef struct Party
{
	const uint32 *rows;
	uint32 count;
} Party;

/* A row's item in an array. */
static uint32 *
item(const Regaining *regaining, Numbers *numbers, int64 row)
{
	return numbers_at(numbers, row - regaining->offset);
}

/* Is a row still rejected? */
static bool
is_out(const Regaining *regaining, int64 row)
{
	return rowset_has(regaining->rejected, row) && !rowset_has(regaining->regained, row);
}

/* Reads a key's twins, and notes which of those that stand have their values. */
static Contest *
read_contest(const Regaining *regaining, Spool *twins)
{
	Contest *contest = palloc(sizeof(Contest));

	*contest = (Contest){numbers_create(), numbers_create()};
	for (spool_rewind(twins); spool_next(twins) != NULL;)
	{
		int64 row = DatumGetInt64(twins->slot->tts_values[0]);
		int64 first = DatumGetInt64(twins->slot->tts_values[1]);

		*item(regaining, &contest->first, row) = (uint32) first;
		if (!is_out(regaining, row))
			*item(regaining, &contest->holder, first) = (uint32) row;
	}
	return contest;
}

/* Turns a self-reference round, so that a row leads to its parents. */
static Lineage *
read_lineage(const Regaining *regaining, Dependency *dependency)
{
	Lineage *lineage = palloc(sizeof(Lineage));
	uint32 group = 0;

	*lineage = (Lineage){dependency, numbers_create(), rowset_create()};
	for (uint32 i = 0; i < dependency->nneeding; i++)
	{
		while (dependency->ends.items[group] <= i)
			group++;
		*item(regaining, &lineage->needs, dependency->needing.items[i]) = group;
	}
	return lineage;
}

/* The party of a row. */
static Party
party_of(const Regaining *regaining, const uint32 *row)
{
	const Dependency *together = regaining->together;
	uint32 group = together ? dependency_group(together, *row) : 0;

	if (group == 0)
		return (Party){row, 1};
	return (Party){together->needing.items + together->ends.items[group - 1],
	               together->ends.items[group] - together->ends.items[group - 1]};
}

/* Queues a row's party, if it is out and is not waiting already. */
static void
enqueue(Regaining *regaining, uint32 row)
{
	uint32 leader = party_of(regaining, &row).rows[0];

	if (!is_out(regaining, row) || *item(regaining, &regaining->is_queued, leader))
		return;
	*item(regaining, &regaining->is_queued, leader) = true;
	*numbers_at(&regaining->queue, regaining->nqueued++) = leader;
}

/* Has a row take its free values and support its children, or undoes that. Were all free? */
static bool
enter(const Regaining *regaining, uint32 row, bool enters)
{
	bool were_free = true;
	ListCell *cell;

	foreach (cell, regaining->contests)
	{
		Contest *contest = lfirst(cell);
		uint32 first = *item(regaining, &contest->first, row);
		uint32 *holder = first ? item(regaining, &contest->holder, first) : NULL;

		if (holder != NULL && *holder == (enters ? 0 : row))
			*holder = enters ? row : 0;
		else if (holder != NULL)
			were_free = false;
	}
	foreach (cell, regaining->lineages)
	{
		Dependency *dependency = ((Lineage *) lfirst(cell))->dependency;
		uint32 group = dependency_group(dependency, row);

		if (group != 0)
			dependency->supporters.items[group] += enters ? 1 : -1;
	}
	return were_free;
}

/* Does each parent of a row stand? */
static bool
has_parents(const Regaining *regaining, uint32 row)
{
	ListCell *cell;

	foreach (cell, rowset_has(regaining->checks->fates->unchanged, row) ? NIL : regaining->lineages)
	{
		Lineage *lineage = lfirst(cell);
		uint32 group = *item(regaining, &lineage->needs, row);

		if (group != 0 && lineage->dependency->supporters.items[group] == 0)
			return false;
	}
	return true;
}

/* Queues the children of a row that has returned. */
static void
wake_children(Regaining *regaining, uint32 row)
{
	ListCell *cell;

	foreach (cell, regaining->lineages)
	{
		const Lineage *lineage = lfirst(cell);
		const Dependency *dependency = lineage->dependency;
		uint32 group = dependency_group(dependency, row);

		if (group == 0 || !rowset_add(lineage->woken, group))
			continue;
		for (uint32 i = dependency->ends.items[group - 1]; i < dependency->ends.items[group]; i++)
			enqueue(regaining, dependency->needing.items[i]);
	}
}

/* Takes a party back, if all of it can stand. */
static void
try_party(Regaining *regaining, Party party)
{
	bool stands = true;

	for (uint32 i = 0; i < party.count; i++)
		if (is_out(regaining, party.rows[i]) &&
		    (!enter(regaining, party.rows[i], true) ||
		     rowset_has(regaining->checks->fates->rejected, party.rows[i])))
			stands = false;
	for (uint32 i = 0; stands && i < party.count; i++)
		stands = !is_out(regaining, party.rows[i]) || has_parents(regaining, party.rows[i]);
	for (uint32 i = 0; i < party.count; i++)
	{
		if (!is_out(regaining, party.rows[i]))
			continue;
		if (stands)
			rowset_add(regaining->regained, party.rows[i]);
		else
			enter(regaining, party.rows[i], false);
	}
	for (uint32 i = 0; stands && i < party.count; i++)
		wake_children(regaining, party.rows[i]);
}

/* Reads the twins and what depends on what. A warning holds no row back. */
static void
prepare(Regaining *regaining, const SetChecks *rehearsal, const List *twins)
{
	ListCell *cell;

	regaining->offset = ((Dependency *) linitial(rehearsal->dependencies))->first_row;
	foreach (cell, twins)
		regaining->contests = lappend(regaining->contests, read_contest(regaining, lfirst(cell)));
	foreach (cell, rehearsal->dependencies)
	{
		Dependency *dependency = lfirst(cell);

		if (dependency->needs_all)
			regaining->together = dependency;
		else if (dependency->label.severity == SEVERITY_ERROR)
			regaining->lineages = lappend(regaining->lineages, read_lineage(regaining, dependency));
	}
}

/* Finds the rows that stay rejected. */
RowSet *
rehearsal_losers(const SetChecks *checks, const SetChecks *rehearsal, const List *twins)
{
	Regaining regaining = {.checks = checks,
	                       .rejected = rehearsal->fates->rejected,
	                       .regained = rowset_create(),
	                       .queue = numbers_create(),
	                       .is_queued = numbers_create()};
	RowSet *losers = rowset_create();

	prepare(&regaining, rehearsal, twins);
	for (int64 row = 0; (row = rowset_next(regaining.rejected, row)) > 0;)
		if (!rowset_has(checks->fates->rejected, row))
			enqueue(&regaining, (uint32) row);
	for (int64 next = 0; next < regaining.nqueued; next++)
	{
		uint32 leader = regaining.queue.items[next];

		CHECK_FOR_INTERRUPTS();
		*item(&regaining, &regaining.is_queued, leader) = false;
		try_party(&regaining, party_of(&regaining, &leader));
	}
	for (int64 row = 0; (row = rowset_next(regaining.rejected, row)) > 0;)
		if (is_out(&regaining, row) && !rowset_has(checks->fates->rejected, row))
			rowset_add(losers, row);
	return losers;
}
