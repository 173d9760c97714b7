/*
 * Running an input on Citus's workers. Where a source's origin and its target have their shards
 * side by side, and no row needs another shard's, each shard is an input of its own to the same
 * engine. The coordinator lends it the definitions, and takes back the counts and the rejects.
 */
#ifndef WINNOW_CLUSTER_H
#define WINNOW_CLUSTER_H

#include "pipeline/input.h"

/* Where a source's work, or with no source a target's, is done. Both are NULL without Citus. */
typedef struct Placement
{
	const char *runs_on;
	const char *reason; /* why not on the workers */
} Placement;

/* As the owner. */
extern Placement cluster_placement(const Target *target, const Source *source);

/* Before an area's targets. */
extern void cluster_begin_area(const Scope *area);

/*
 * Before a unit: spreads or gathers its stage tables, where that can be committed first. The rule
 * is one that runs alone, or NULL. Returns whether there is a change to commit. The one error that
 * it passes on is a cancel.
 */
extern bool cluster_arrange(InputContext *context, const Rule *rule, ErrorData **cancel);

/* At the start of a unit's try, as the owner. */
extern void cluster_enter(const InputContext *context);

/* Will an input run on the workers? If not, its stage table is a local one after this. */
extern bool cluster_takes(const Input *input);

/* Runs such an input, which is compiled. */
extern void cluster_run(Input *input);

/* On a worker, once a shard's rows have their fates. */
extern void cluster_keep_unchanged(const Input *input);

/* Between the files of cluster/. */

/* What a shard sends back: for each of these in turn, the number of its rows and then each row. */
typedef enum ReplyPart
{
	REPLY_FAILURE,
	REPLY_COUNTS,
	REPLY_STEPS,
	REPLY_TOTALS,
	REPLY_LAPSED,
	REPLY_UNCHANGED,
	REPLY_READ,
	REPLY_PUSHED,
	REPLY_CARRIED,
	REPLY_FINDINGS,
	REPLY_SEEN_ROWS,
	REPLY_PARTS
} ReplyPart;

extern TupleDesc reply_columns(ReplyPart part, const Input *input);

#endif
