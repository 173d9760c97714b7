/* One shard on a worker; between the shard*.c files. */
#ifndef WINNOW_SHARD_H
#define WINNOW_SHARD_H

#include "cluster/cluster.h"

typedef struct Shard
{
	SourceReader reader;
	SourceReader *origin;
	int64 before; /* the rows of the shards before it */
	int64 size;
	SqlResult *names; /* of its tables and their constraints, with those that users know */

	/* It listens to the unit's findings. */
	void (*add)(FindingSink *sink, const Finding *finding);
	Spool *findings;
	Spool *unchanged;
	Spool *lapsed;
} Shard;

/* The spools that stand in for our tables, from the arguments of winnow._run_shard. */
extern List *shard_borrow(FunctionCallInfo fcinfo);

/* Refuses a call that no coordinator would make. */
extern void shard_require(bool is_fit);

/* The number of a shard's table. */
extern int64 shard_id(Oid relid);

/* Points a lent source and its target at the shards beside this one of the stage. */
extern void shard_turn(Shard *shard, Source *source, Oid stage);

/* A sink's add() that keeps each finding for the coordinator too. */
extern void shard_overhear(FindingSink *sink, const Finding *finding);

/*
 * Returns the unit's outcome as the call's rows, under the settings for rendering, which it leaves
 * on.
 */
extern void shard_reply(FunctionCallInfo fcinfo, const Shard *shard, const InputContext *context,
                        const ErrorData *error, const LogPlace *place);

#endif
