/*
 * All that an input's steps know of the run and the unit that they work for. The inputs of a unit
 * share one context, which the unit fills in before it is executed.
 */
#ifndef WINNOW_CONTEXT_H
#define WINNOW_CONTEXT_H

#include "utils/resowner.h"

#include "catalog/owner.h"
#include "ledger/record.h"
#include "load/load.h"
#include "rule/stage.h"

#define NOTHING_SAVED "Nothing was saved."

/* What an input leaves for the later ones of its run, in the run's memory. */
typedef struct RunNotes
{
	List *pending_log;               /* lines not yet written */
	List *noticed;                   /* sources whose unused columns have been named */
	struct Definitions *definitions; /* of the run's target, once a unit has begun */
	List *standing; /* see correction/standing.h; one for each source that has had a batch */
} RunNotes;

/* What an input may know of its run. */
typedef struct RunFacts
{
	bool dry_run;
	bool reprocess;
	bool continue_on_error;
	List *skip_rules;
	bool is_in_group; /* its work may yet be taken back with that of other units */
	bool has_parent;
	RunRecord *record;
	RunNotes *notes;
	MemoryContext memory;
} RunFacts;

/* What the inputs of a unit share while they run. Each try starts with all of it zero. */
typedef struct UnitState
{
	struct Input *current;
	bool is_pristine;   /* the transaction has written nothing that the first input could read */
	bool writes_direct; /* rows are being written that nothing stands ready to see refused */
	bool wrote_rejects; /* see capture/instalment.h */
	bool found_empty;   /* the target had no rows; known only where it has totals */
	Emptied *emptied;   /* if the unit empties its target */
	List *listeners;    /* of ChangeListener, for all the inputs */
	struct Sync *sync;
	bool has_unknown_key; /* in a rejected row of a snapshot */
	bool knows_defaulted;
	Bitmapset *defaulted; /* see load_defaulted_columns */
	List *target_audits;
	Stage *target_stage;
	struct Following *following;
} UnitState;

typedef struct InputContext
{
	/* The plan, which is fixed before each try. */
	const Target *target;
	List *readers;
	bool empties;          /* the target first, as the mode replace does */
	struct Replay *replay; /* to take the one input through its rules, and no further */
	struct Waiter *waiter; /* in reprocessing, where the unit may let others go first */
	Spool *lapsed;   /* on a shard, takes the ids of the standing corrections that have lapsed */
	bool is_spread;  /* a stage table is on Citus's workers */
	bool must_spool; /* an earlier try sent rows direct in vain */
	RunFacts run;
	struct InputContext *outer; /* of the unit whose rule started this one's run, if any */

	UnitState state;

	/* The result, and what holds it beyond the end of a try. */
	List *inputs; /* of Input, as far as the unit got */
	MemoryContext memory;
	ResourceOwner keeper;
} InputContext;

/* The context of the innermost unit that this session is executing, or NULL. */
extern InputContext *context_current(void);
extern void context_set_current(InputContext *context);
extern bool target_is_running(const char *target);

/* Why there are too many rejects to go on, or NULL. A percentage counts once no input remains. */
extern const char *context_why_stop(const InputContext *context, bool inputs_remain);
extern Counts context_sum_inputs(const InputContext *context);
extern void context_give_up_direct(InputContext *context);

/* Notes a line for the run's log. It is written later, where no rollback can take it. */
extern void context_log(const InputContext *context, const char *level, const LogPlace *place,
                        const ErrorData *message);

/* The hint of a unit's error, for one who will say for itself what was saved. */
extern const char *error_advice(const ErrorData *error);

/* Are the inputs all that the table should hold? */
static inline bool
context_is_snapshot(const InputContext *context)
{
	return context->readers != NIL && context->replay == NULL && !context->run.reprocess &&
	       mode_takes_snapshots(context->target->mode);
}

#endif
