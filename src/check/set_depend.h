/* Rows that stand or fall with other rows of the same input. */
#ifndef WINNOW_SET_DEPEND_H
#define WINNOW_SET_DEPEND_H

#include "check/set_check.h"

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
} Dependency;

extern Numbers numbers_create(void);
extern uint32 *numbers_at(Numbers *numbers, int64 index);
extern uint32 dependency_group(const Dependency *dependency, int64 row);

/*
 * Groups of rows, each with the rows that support it and the rows that need it. The query returns
 * _row, supports, needs, a group number from 1 and a value, in the order of the groups. A group
 * falls with its first supporter if all are needed, and otherwise with its last. A row that needs
 * a group with no supporter is passed to orphan.
 */
extern void dependency_add(SetChecks *checks, const CheckLabel *label, bool needs_all,
                           const char *sql, SqlRowFunction orphan, void *arg);

/* Rejects the rows that fall with a rejected one, unless that has been done. */
extern void dependents_reject(SetChecks *checks, int64 row);

/* A copy, in the current memory context, on which rows can be rejected with no finding or effect.
 */
extern SetChecks *set_checks_rehearsal(const SetChecks *checks);

/*
 * The rows that a rehearsal rejected, but for those that were rejected before it and those that
 * could stand beside the others after all. Each spool has a key's twins: _row, and the first with
 * its values.
 */
extern RowSet *rehearsal_losers(const SetChecks *checks, const SetChecks *rehearsal,
                                const List *twins);

#endif
