/* An input: one origin or batch on its way into the target. */
#ifndef WINNOW_PIPELINE_INPUT_H
#define WINNOW_PIPELINE_INPUT_H

#include "check/set_check.h"
#include "load/load.h"
#include "pipeline/context.h"
#include "pipeline/transform.h"
#include "source/source_reader.h"

/* What an input keeps track of while its rows go by. It lasts only as long as the unit's try. */
typedef struct InputState
{
	Spool *matches; /* see ledger/matches.h */
	Fates fates;
	RowSet *written_off; /* the first_reject_id of each standing write-off that applied, or NULL */
	double expected_rows;
	bool writes_late; /* its rejects, however many */
	Load load;
	struct KeyRecord *keys; /* for the key map, if the source has a key */
	struct Capture *capture;
	RowStream *again;            /* the rows as read, once more */
	struct WholeDelivery *whole; /* in reprocessing, if its delivery was read again */
	Spool *typed;                /* the rows that are deferred */
	Spool *pushed; /* the push view's rows, where reading it again would not give the same */
} InputState;

/* What an input shows of the rows that earlier ones rejected; see capture/seen_rows.h. */
typedef struct SeenRows
{
	RowSet *unpushed; /* the rows that did not reach the push; NULL if that is not known */
	int64 last_pushed;
	Spool *digests;
} SeenRows;

/* What an input has come to, beside its record. It lasts until the unit is recorded. */
typedef struct InputResult
{
	Rejects *rejects;
	struct ChunkStore *stage_copy; /* in a dry run */
	uint64 digest;                 /* of the rows as read, whatever their order */
	bool digest_is_whole;
	struct Evidence *evidence;
	SeenRows seen_rows;
	Spool *lineage; /* of its rejects that rules added; may be NULL */
} InputResult;

/* The rows of one source reader on their way into the target, or the target's rules. */
typedef struct Input
{
	InputContext *context;
	SourceReader *reader; /* NULL for rules alone */
	const Source *source;
	bool is_of_rejects; /* it reprocesses them, and reads no delivery */
	bool on_shards;     /* Citus's workers run it */

	/* The plan, which is compiled anew for each try. */
	Stage *stage;
	RulePlan *plan;
	Push *push;       /* NULL where the rows go no further than the stage table */
	Binding *binding; /* corrections need it even then */
	int max_workers;

	InputState state;
	InputRecord record;
	InputResult result;
} Input;

/*
 * Does it keep its Bloom filters of rejects and corrections for the run's next batch? Only a unit's
 * first input can: a later one would miss what its unit has ended, and may yet take back.
 */
static inline bool
input_shares_bloom_filters(const Input *input)
{
	return input->record.batch_id != 0 && list_length(input->context->inputs) == 1;
}

#endif
