/*
 * A unit of work: some inputs of one target, with its rules and validations. All of it or none is
 * saved.
 */
#ifndef WINNOW_UNIT_H
#define WINNOW_UNIT_H

#include "catalog/owner.h"
#include "pipeline/input.h"
#include "run/deferred.h"
#include "run/gate.h"

/* What a unit has come to. Its inputs, as far as it got, are in its context. */
typedef struct UnitResult
{
	ErrorData *error; /* NULL if it ended well; ERRCODE_RUN_STOPPED if it was stopped */
	LogPlace place;   /* of the error */
	Gates gates;
	bool skipped; /* by a validation, before it read anything */
	Counts counts;
	bool uncounted;            /* set it to leave the unit's rows out of the run's counts */
	struct Blocking *blocking; /* a batch that stays blocked if its group is taken back */
} UnitResult;

typedef struct Unit
{
	Run *run;
	const Target *target;
	const Rule *rule; /* to run alone, on the stage as it stands, in place of any source reader */
	InputContext context; /* the rest of its plan, and its state: all that its inputs see of it */
	UnitResult result;
} Unit;

/*
 * Create a unit, set what differs from the defaults, execute it, look at its outcome, then end it.
 * unit_execute does not raise, and tries again after an error that may pass. unit_end records the
 * unit and frees it; it neither fails the run nor commits.
 */
extern Unit *unit_create(Run *run, const Target *target, List *readers);
extern void unit_execute(Unit *unit);
extern void unit_end(Unit *unit);

/* All of that, for a unit whose error is the run's. */
extern void unit_run(Unit *unit);

/* Between the files of run/. */
extern bool unit_work(void *arg);
extern void unit_forget_try(Unit *unit);

#endif
