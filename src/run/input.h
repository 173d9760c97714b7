/* An input: one origin or batch on its way into the target. */
#ifndef WINNOW_INPUT_H
#define WINNOW_INPUT_H

#include "check/set_check.h"
#include "intake/intake.h"
#include "load/load.h"
#include "run/plan.h"

struct Unit;

/* One intake on its way through a unit, or the target's rules. */
typedef struct Input
{
	struct Unit *unit;
	Intake *intake; /* NULL for rules alone */
	const Source *source;
	InputRecord record;
	Rejects *rejects;
	Spool *stage_copy;
	bool on_shards; /* Citus's workers run it */
	uint64 digest;  /* of the rows as read, whatever their order */
	bool digest_is_whole;
	struct Evidence *evidence;

	/* These last only as long as the unit's try. */
	Workbench *bench;
	RulePlan *plan;
	Binding *binding;
	List *mappings;
	List *value_maps; /* see unmapped.h */
	Judge *judge;
	SetChecks *checks;
	Fates fates;
	double expected_rows;
	bool writes_late; /* its rejects, however many */
	Load load;
	struct Recall *recall;
	RowStream *again; /* the rows as read, once more; without it, rejects->as_read keeps them all */
	Spool *typed;     /* the rows that are not streamed into the target */
	Spool *pushed;    /* the push view's rows, where reading it again would not give the same */
} Input;

extern Input *input_create(struct Unit *unit, const Source *source, Intake *intake);
extern void input_compile_push(Input *input, const List *skip, MemoryContext steps);
extern void input_run(Input *input, bool inputs_remain);
extern void input_replay(Input *input);
extern void input_flow(Input *input);
extern List *input_unused(const Input *input);
extern void input_notice_unused(Input *input);
extern RowStream *input_pushed_rows(const Input *input, const RowSet *only);

#endif
