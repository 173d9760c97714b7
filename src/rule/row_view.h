/* A view that reads one stage row at a time, compiled to work on rows in memory. */
#ifndef WINNOW_ROW_VIEW_H
#define WINNOW_ROW_VIEW_H

#include "executor/executor.h"

#include "rule/lookup/lookups.h"

typedef struct RowView
{
	const char *barrier; /* why the view is not row-local; if set, the rest is not */
	bool is_portable;    /* a worker with the same role, settings and snapshot gives the same */
	List *tables;        /* the OIDs of the tables and value maps that it looks up */
	bool calls_user_code;
	ExprState *filter; /* its conditions on the stage row alone */
	Lookups *lookups;  /* its joins and subqueries, or NULL */
	int noutputs;
	ExprState **outputs; /* NULL for one that is just a stage column */
	int *copies;         /* that column */

	bool is_unproven;
	bool needs_snapshot;
	Snapshot snapshot; /* during a pass */
	ResourceOwner owner;
} RowView;

/* For a view with the stage's _row. The outputs are columns of the view, counted from 0. */
extern RowView *row_view_compile_for_pass(const Stage *stage, Oid view, const List *outputs);

/* The same, whatever it calls and reads. It must run while the stage and the target stand still. */
extern RowView *row_view_compile_unproven(const Stage *stage, Oid view, const List *outputs);

/* The same without joins and subqueries, so that the expressions can be evaluated at any time. */
extern RowView *row_view_compile(const Stage *stage, Oid view, const List *outputs);

/* For a view that needs no _row, and gives the same for a row at any time and in any session. */
extern RowView *row_view_compile_unnumbered(const Stage *stage, Oid view, const List *outputs);

/*
 * Around a pass. Look-ups see the active snapshot, and what this transaction has written so far.
 * The first chunk begins a view that has not been begun.
 */
extern void row_view_begin(RowView *view);
extern void row_view_end(RowView *view);

/* Around a chunk's work. Users' functions read under the view's snapshot too. */
extern void row_view_enter(const RowView *view);
extern void row_view_leave(const RowView *view);

/* The stage columns that some of a view's columns read, as positions in stage->columns. */
extern Bitmapset *view_columns_read(const Stage *stage, Oid view, const List *outputs);

/* An output for the context's scan row, in the current memory context or pointing into the row. */
static inline Datum
row_view_output(const RowView *view, int n, ExprContext *context, bool *isnull)
{
	if (view->outputs[n] != NULL)
		return ExecEvalExpr(view->outputs[n], context, isnull);
	*isnull = context->ecxt_scantuple->tts_isnull[view->copies[n]];
	return context->ecxt_scantuple->tts_values[view->copies[n]];
}

#endif
