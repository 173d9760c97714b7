/*
 * A unit of work: some inputs of one target, with its rules and validations. All of it or none is
 * saved.
 */
#ifndef WINNOW_UNIT_H
#define WINNOW_UNIT_H

#include "catalog/owner.h"
#include "run/deferred.h"
#include "run/gate.h"
#include "pipeline/input.h"

#define NOTHING_SAVED "Nothing was saved."

typedef struct Unit
{
	Run *run;
	const Target *target;
	List *intakes;
	bool empties;          /* the target first, as the mode replace does */
	const Rule *rule;      /* to run alone, on the stage as it stands, in place of any intake */
	struct Replay *replay; /* to take the one intake through its rules, and no further */
	struct Waiter *waiter; /* in reprocessing, where it may let other units go first */

	/* Its outcome. */
	ErrorData *error; /* NULL if it ended well; ERRCODE_RUN_STOPPED if it was stopped */
	LogPlace place;   /* of the error */
	List *inputs;     /* of Input, as far as it got */
	Gates gates;
	bool skipped; /* by a validation, before it read anything */
	Counts counts;
	bool uncounted;            /* set it to leave the unit's rows out of the run's counts */
	struct Blocking *blocking; /* a batch that stays blocked, though an enclosure takes all back */

	/* While it runs. */
	struct Input *current;
	bool is_pristine;   /* its transaction has written nothing that its first input could read */
	bool is_streaming;  /* it is writing rows that nothing stands ready to see refused */
	bool wrote_rejects; /* see capture/instalment.h */
	bool must_spool;    /* one was refused, or those rejects are to be kept */
	bool found_empty;   /* the target had no rows; known only where it has totals */
	bool is_spread;     /* a stage table of it is on Citus's workers */
	Emptied *emptied;   /* if it empties its target */
	List *listeners; /* of ChangeListener, for all its inputs */
	struct Sync *sync;
	bool has_unknown_key; /* in a rejected row of a snapshot */
	bool knows_defaulted;
	Bitmapset *defaulted; /* see load_defaulted_columns */
	List *target_audits;
	Workbench *target_bench;
	struct Following *following;
	MemoryContext memory; /* for what is to be recorded */
	ResourceOwner keeper;
	struct Unit *outer;
} Unit;

/*
 * Create a unit, set what differs from the defaults, execute it, look at its outcome, then end it.
 * unit_execute does not raise, and tries again after an error that may pass. unit_end records the
 * unit and frees it; it neither fails the run nor commits.
 */
extern Unit *unit_create(Run *run, const Target *target, List *intakes);
extern void unit_execute(Unit *unit);
extern void unit_end(Unit *unit);

/* All of that, for a unit whose error is the run's. */
extern void unit_run(Unit *unit);

/* The hint of a unit's error, for one who will say for itself what was saved. */
extern const char *unit_advice(const ErrorData *error);

/* The innermost unit that this session is executing, or NULL. */
extern Unit *unit_current(void);
extern bool unit_is_running(const char *target);

/*
 * Why a unit has too many rejects to go on, or NULL. While inputs remain, a percentage cannot be
 * judged.
 */
extern const char *unit_why_stop(const Unit *unit, bool inputs_remain);

/* The settings under which values are kept as text; see rendering.c. */
typedef void (*ChunkFunction)(const Chunk *chunk, void *arg);
extern Persona rendering_enter(const Source *source);
extern void rendering_visit(const Source *source, const Chunk *chunk, ChunkFunction function,
                            void *arg);
extern void rendering_walk(const Source *source, RowStream *rows, TupleDesc desc,
                           ChunkFunction function, void *arg);
extern void rendering_walk_pushed(const Input *input, const RowSet *only, ChunkFunction function,
                                  void *arg);

/* Between the files of run/. */
extern bool unit_work(void *arg);
extern void unit_give_up_streaming(Unit *unit);
extern void unit_forget_try(Unit *unit);
extern void unit_set_current(Unit *unit);
extern Counts unit_sum_inputs(const Unit *unit);

/*
 * Does it keep its sieves of rejects and corrections for the run's next batch? Only a unit's first
 * input can: a later one would miss what its unit has ended, and may yet take back.
 */
static inline bool
input_shares_sieves(const Input *input)
{
	return input->record.batch_id != 0 && list_length(input->unit->inputs) == 1;
}

#endif
