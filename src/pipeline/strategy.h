/* Where each step of a plan runs. It is settled before the first row is read. */
#ifndef WINNOW_STRATEGY_H
#define WINNOW_STRATEGY_H

#include "pipeline/transform.h"

typedef enum Strategy
{
	STRATEGY_WORKERS, /* in a pass, shared with workers if the input is large */
	STRATEGY_LEADER,  /* in a pass, in the run's own process */
	STRATEGY_MERGE,   /* a barrier whose view is merged into the next pass */
	STRATEGY_SQL      /* a barrier that runs as SQL on its table */
} Strategy;

extern const char *const strategy_names[];

/* As much of a transform as another session would do alike. */
typedef struct WorkerShare
{
	const Transform *transform;
	int64 batch_id;
	int nrules;  /* the transform's first so many */
	bool pushes; /* and then the push, if those are all of them */
} WorkerShare;

extern WorkerShare worker_share(const Transform *transform, int64 batch_id);

/* The Strategy of each of a plan's rules and then, given a push, of that. */
extern List *plan_strategies(const RulePlan *plan, const Push *push, bool has_workers);

/* Those in words, with neighbours that are alike put together: "workers (12), merge, leader". */
extern char *strategies_describe(const List *strategies);

#endif
