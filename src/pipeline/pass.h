/*
 * A pass: the chunks of a feed go through a transform, here or in workers, and come out in order.
 */
#ifndef WINNOW_PASS_H
#define WINNOW_PASS_H

#include "pipeline/feed.h"
#include "pipeline/transform.h"

typedef struct PassPlan
{
	Transform transform;
	int64 batch_id;
	int nworkers; /* the most that it may use */

	/* Unless it is 0, only the chunk with this row is observed and pushed. */
	int64 only;
} PassPlan;

typedef struct Pass Pass;

/* The pass fills the chunks of rows. Its look-ups read under the snapshot that is active now. */
extern Pass *pass_begin(const PassPlan *plan, Feed *feed, RowForms *rows, FindingSink *sink);

/* Gives the next chunk, which may be empty, and says whether it was pushed. False at the end. */
extern bool pass_next(Pass *pass, bool *is_pushed);

/* Closes the feed and accounts for the rules. Returns how many workers took part. */
extern int pass_end(Pass *pass, Counts *counts);

#endif
