/* A source's rules compiled for one input: which share a pass, and why the others do not. */
#ifndef WINNOW_PIPELINE_PLAN_H
#define WINNOW_PIPELINE_PLAN_H

#include "ledger/record.h"
#include "pg/deadline.h"
#include "rule/row_rule.h"

/* winnow.fuse */
extern bool fuse_rules;

typedef struct PlannedRule
{
	const Rule *rule; /* NULL for the push */
	bool generated;   /* its procedure is */
	RowRule *local;   /* NULL for a barrier */
	RowRule *alone;   /* a barrier that rejects rows on errors, and so runs row by row */
	const char *barrier;
	bool is_merged; /* a barrier whose view is merged into the next pass; others change the stage */
	Bitmapset *unread; /* the stage columns that such a view does not need */
	bool is_cross_row; /* a barrier whose result for a row can depend on the other rows */
	Effect effect;     /* once it has run */
	Deadline deadline;
	Step *step;
	struct Observer *observer; /* NULL unless something needs to see what it does */
} PlannedRule;

typedef struct RulePlan
{
	List *rules;             /* of PlannedRule: those that run, in order */
	List *steps;             /* theirs, the skipped ones' and the push's */
	bool has_own_procedures; /* of a user's, which might do anything */
	List *audits;            /* of the source, or of the target */
	PlannedRule push;
	RowView *push_view; /* NULL if the push is a barrier */

	/* Both are NULL unless a rule or a field has on_error => 'reject'. */
	RowErrors *errors;
	RowView *guarded_view; /* the push, to run on the final stage table */
} RulePlan;

/* Steps are made in the given memory context, as they outlive the plan. */
extern RulePlan *plan_rules(const Stage *stage, const List *rules, const List *skip,
                            MemoryContext steps);

/* Adds the push. why_checks_see_tables is the validator's answer. */
extern void plan_push(RulePlan *plan, const Stage *stage, TupleDesc fields,
                      const char *why_checks_see_tables, MemoryContext steps);

/* After that, where a rule or a field rejects rows on errors. It raises if a field cannot. */
extern void plan_guarded_push(RulePlan *plan, const Stage *stage, TupleDesc fields,
                              bool fields_reject);

/* Ends a rule's step, and puts what it did in the counts as its recon type allows. */
extern void plan_account(PlannedRule *planned, Effect effect, Counts *counts);

/* Runs a barrier, and accounts for it. */
extern void plan_run_barrier(PlannedRule *planned, Stage *stage, Counts *counts);

#endif
