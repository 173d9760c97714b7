/* Time limits on rules and checks. */
#include "postgres.h"

#include <limits.h>
#include <math.h>

#include "miscadmin.h"
#include "portability/instr_time.h"
#include "storage/latch.h"
#include "utils/timeout.h"

#include "pg/deadline.h"

/* A process has few timers, so there is one; while it is armed, inner limits are only measured. */
static TimeoutId timer = MAX_TIMEOUTS;
static const Deadline *armed;
static double armed_limit;

/* Tells our cancel from a user's, which raises the same error. */
static volatile sig_atomic_t expired;

/* Seconds on a clock that only goes forward. */
double
clock_seconds(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_DOUBLE(now);
}

/* Cancels the query. Runs in a signal handler. */
static void
on_timer(void)
{
	expired = true;
	InterruptPending = true;
	QueryCancelPending = true;
	SetLatch(MyLatch);
}

/* Starts a stretch. */
void
deadline_start(Deadline *deadline)
{
	double milliseconds = ceil((deadline->limit - deadline->spent) * 1000);

	deadline->started = clock_seconds();
	if (deadline->limit <= 0 || armed != NULL)
		return;
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, on_timer);
	armed = deadline;
	armed_limit = deadline->limit;
	enable_timeout_after(timer, (int) Min(Max(milliseconds, 1), INT_MAX));
}

/* Ends a stretch. The limit holds even if the code swallowed the cancel. */
void
deadline_stop(Deadline *deadline)
{
	deadline->spent += clock_seconds() - deadline->started;
	if (deadline->limit <= 0)
		return;
	if (armed == deadline)
	{
		disable_timeout(timer, false);
		armed = NULL;
	}
	if (!expired && deadline->spent <= deadline->limit)
		return;
	if (!expired)
		armed_limit = deadline->limit;
	expired = true;
	CHECK_FOR_INTERRUPTS();
	ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
	        errmsg("the time limit of %g seconds was passed", armed_limit));
}

/* Cleans up after an error, as an abort leaves the timer running. */
double
deadline_recover(void)
{
	bool passed;

	if (armed != NULL)
		disable_timeout(timer, false);
	armed = NULL;
	passed = expired;
	expired = false;
	if (!passed)
		return 0;
	QueryCancelPending = false;
	return armed_limit;
}
