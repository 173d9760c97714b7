/* Row-local rules, and the push, applied to chunks in memory. */
#ifndef WINNOW_ROW_RULE_H
#define WINNOW_ROW_RULE_H

#include "rule/assignment.h"
#include "rule/move.h"
#include "rule/row_errors.h"

typedef struct RowRule
{
	const Rule *rule;
	RowView *view;
	List *written;
	Assignment *assignments;
	Datum *new_values;
	bool *new_nulls;
	const char *search_path; /* NULL if it is the source's */
	ExprContext *context;
	Mover *mover;
	Effect effect;
} RowRule;

/* NULL, and the reason, for a rule that must run as SQL. Its procedure is the generated one. */
extern RowRule *row_rule_compile(const Stage *stage, const Rule *rule, const char **barrier);

/* For a barrier that is to run row by row all the same; see row_view_compile_unproven. */
extern RowRule *row_rule_compile_unproven(const Stage *stage, const Rule *rule,
                                          const char **barrier);

/* The errors may be NULL if no rule of the source rejects rows. */
extern void row_rule_apply(RowRule *rule, Stage *stage, Chunk *chunk, const RowErrors *errors);
extern void row_rule_finish(RowRule *rule);

/* Raises for an update whose view has two different results for the row with a key. */
extern void rule_refuse_two_results(const Rule *rule, const char *key);

/* Compiles the push view, for a pass that must end it with row_view_end. */
extern RowView *push_compile(const Stage *stage, Oid view, const List *outputs);
extern RowView *push_compile_unproven(const Stage *stage, Oid view, const List *outputs);

/* Fills pushed from a chunk of stage rows. Its values may point into them. */
extern void push_rows(const RowView *push, ExprContext *context, const Chunk *staged,
                      Chunk *pushed);

#endif
