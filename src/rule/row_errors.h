/* on_error => 'reject': a data error in a rule or a field rejects its row, and the work goes on. */
#ifndef WINNOW_ROW_ERRORS_H
#define WINNOW_ROW_ERRORS_H

#include "ledger/finding.h"
#include "pg/rowset.h"
#include "rule/row_view.h"

#define KIND_RULE "rule"

/* The rows that rules have rejected. No later rule sees them. */
typedef struct RowErrors
{
	RowSet *rows;
	FindingSink *sink;
} RowErrors;

/*
 * Steps that evaluate a view. The second function takes a data error, or returns false to raise it.
 */
typedef struct GuardedSteps
{
	void (*step)(void *arg, int n);
	bool (*failed)(void *arg, int n, const ErrorData *error);
	void *arg;
} GuardedSteps;

/* Takes the steps from 0 up to a count, and goes on after one that has failed. */
extern void row_view_guard(const RowView *view, const GuardedSteps *steps, int count);

#endif
