/* Going on after a data error in a view. */
#include "postgres.h"

#include "rule/row_errors.h"
#include "value/guard.h"

typedef struct Stretch
{
	const RowView *view;
	const GuardedSteps *steps;
	int first;
} Stretch;

static void
take_step(void *arg, int n)
{
	const Stretch *stretch = arg;

	stretch->steps->step(stretch->steps->arg, stretch->first + n);
}

static bool
take_error(void *arg, int n, const ErrorData *error)
{
	const Stretch *stretch = arg;

	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		return false;
	if (stretch->view->lookups != NULL)
		lookups_recover(stretch->view->lookups);
	return stretch->steps->failed(stretch->steps->arg, stretch->first + n, error);
}

/* An error undoes its whole subtransaction, so a view that may write gets one for each step. */
void
row_view_guard(const RowView *view, const GuardedSteps *steps, int count)
{
	Stretch stretch = {view, steps, 0};
	int length = view->is_unproven ? 1 : count;

	for (; stretch.first < count; stretch.first += length)
		guard_rows(&(Guarded){NULL, take_step, take_error, &stretch}, length);
}
