/* A view that reads one stage row at a time, compiled to work on rows in memory. */
#ifndef WINNOW_ROW_VIEW_H
#define WINNOW_ROW_VIEW_H

#include "executor/executor.h"

#include "rule/workbench.h"

typedef struct RowView
{
	const char *barrier; /* why the view is not row-local; if set, the rest is not */
	bool is_portable;    /* it does not depend on the session either */
	bool looks_up;       /* though it may on a value map */
	ExprState *filter;
	int noutputs;
	ExprState **outputs; /* NULL for one that is just a stage column */
	int *copies;         /* that column */
} RowView;

/* The outputs are columns of the view, counted from 0. */
extern RowView *row_view_compile(const Workbench *bench, Oid view, const List *outputs);
extern RowView *row_view_compile_unnumbered(const Workbench *bench, Oid view, const List *outputs);

/* The stage columns that some of a view's columns read, as positions in bench->columns. */
extern Bitmapset *view_columns_read(const Workbench *bench, Oid view, const List *outputs);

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
