/* An input: one origin or batch on its way into the target. */
#ifndef WINNOW_INPUT_H
#define WINNOW_INPUT_H

#include "check/set_check.h"
#include "source/intake.h"
#include "load/load.h"
#include "pipeline/transform.h"

struct Unit;

/* One intake on its way through a unit, or the target's rules. */
typedef struct Input
{
	struct Unit *unit;
	Intake *intake; /* NULL for rules alone */
	const Source *source;
	InputRecord record;
	Rejects *rejects;
	struct ChunkStore *stage_copy; /* in a dry run */
	Spool *matches;                /* see ledger/matches.h */
	bool is_of_rejects;            /* it reprocesses them, and reads no delivery */
	bool on_shards;                /* Citus's workers run it */
	uint64 digest;                 /* of the rows as read, whatever their order */
	bool digest_is_whole;
	struct Evidence *evidence;

	/* These last only as long as the unit's try. */
	Workbench *bench;
	RulePlan *plan;
	Push *push;
	Binding *binding;
	List *mappings;
	List *value_maps; /* see unmapped.h */
	Judge *judge;
	SetChecks *checks;
	Fates fates;
	RowSet *written_off; /* the first_reject_id of each standing write-off that applied, or NULL */
	double expected_rows;
	int max_workers;
	bool writes_late; /* its rejects, however many */
	Load load;
	struct KeyRecord *keys; /* for the key map, if the source has a key */
	struct Recall *recall;
	RowStream *again;            /* the rows as read, once more */
	struct WholeDelivery *whole; /* in reprocessing, if its delivery was read again */
	Spool *typed;                /* the rows that are not streamed into the target */
	Spool *pushed; /* the push view's rows, where reading it again would not give the same */
} Input;

extern Input *input_create(struct Unit *unit, const Source *source, Intake *intake);

/* An input runs in three steps: its pass, its set checks and load, and keeping its rejects. */
extern void input_read(Input *input);
extern void input_write(Input *input, bool inputs_remain);
extern void input_end(Input *input);

extern void input_replay(Input *input);

/* Takes the rows through the rules: to the outlet, or only as far as the stage table. */
extern void input_flow(Input *input);
extern void input_flow_to_stage(Input *input);

/* Notes that the source has a row with this number, so that no rule takes it for a new one. */
extern void input_note_row(Input *input, int64 row);
extern List *input_unused(const Input *input);
extern void input_notice_unused(Input *input);
extern Spool *input_spool_pushed(const Input *input);
extern RowStream *input_pushed_rows(const Input *input, const RowSet *only);

#endif
