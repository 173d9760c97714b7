/*
 * The joins and subqueries of a view, run for one stage row at a time; see README.md.
 *
 * The view's expressions are first bound: each column becomes a parameter. Compiling one then turns
 * the stage's columns back into Vars, and each subquery into a parameter that looks its value up.
 */
#ifndef WINNOW_LOOKUPS_H
#define WINNOW_LOOKUPS_H

#include "nodes/execnodes.h"

#include "rule/lookup/verdict.h"
#include "rule/stage.h"

typedef struct Lookups Lookups;

/* For a view whose range table has the stage at an index. Notes its findings in the verdict. */
extern Lookups *lookups_create(const Stage *stage, Query *view, int stage_index, Verdict *verdict);

/* Compiles FROM and WHERE. Returns the conditions that need only the stage row, for ExecQual. */
extern ExprState *lookups_compile_from(Lookups *lookups);

/*
 * Compiles one of the view's expressions. For a stage column, returns NULL and sets its position.
 */
extern ExprState *lookups_compile_output(Lookups *lookups, Node *expression, int *column);

/* Ends the compiling. Returns whether anything is looked up. */
extern bool lookups_finish(Lookups *lookups);

/* Can the joins and the other conditions give a stage row no result, or several? */
extern bool lookups_select_rows(const Lookups *lookups);

/* Expressions may be evaluated only between these. The snapshot must last that long. */
extern void lookups_begin(Lookups *lookups, Snapshot snapshot);
extern void lookups_end(Lookups *lookups);

/* Lets the evaluation go on, after an error that a subtransaction has caught. */
extern void lookups_recover(Lookups *lookups);

/* Find the first result for the context's scan row, and each further one. */
extern bool lookups_first(Lookups *lookups, ExprContext *context);
extern bool lookups_next(Lookups *lookups, ExprContext *context);

#endif
