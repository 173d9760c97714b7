/* Work on many rows where some values may throw. */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/subtransaction.h"
#include "value/guard.h"

typedef struct Progress
{
	const Guarded *work;
	int row;
	int nrows;
	bool begun;
} Progress;

/* Takes the steps that are left. */
static bool
take_steps(void *arg)
{
	Progress *progress = arg;
	const Guarded *work = progress->work;

	progress->begun = false;
	if (work->begin != NULL)
		work->begin(work->arg);
	progress->begun = true;
	for (; progress->row < progress->nrows; progress->row++)
		work->step(work->arg, progress->row);
	return true;
}

/* Takes a step for each row, going on after the ones that throw. */
void
guard_rows(const Guarded *work, int nrows)
{
	Progress progress = {work, 0, nrows, false};

	for (; progress.row < nrows; progress.row++)
	{
		ErrorData *error = subtransaction_try(take_steps, &progress);

		if (error == NULL)
			return;
		if (!progress.begun || progress.row == nrows ||
		    !work->failed(work->arg, progress.row, error))
			ReThrowError(error);
		FreeErrorData(error);
		CHECK_FOR_INTERRUPTS();
	}
}

/* A cast to a domain fails as a constraint does. */
bool
error_is_about_data(const ErrorData *error)
{
	return ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION ||
	       error->sqlerrcode == ERRCODE_CHECK_VIOLATION ||
	       error->sqlerrcode == ERRCODE_NOT_NULL_VIOLATION;
}

/* Tells these errors by their class. */
bool
error_is_about_server(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_INVALID_TRANSACTION_STATE:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
			return true;
		default:
			return error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
			       error->sqlerrcode == ERRCODE_DATA_CORRUPTED;
	}
}
