/* Time limits on rules and checks. */
#ifndef WINNOW_DEADLINE_H
#define WINNOW_DEADLINE_H

/* One limit, which may be spent in many stretches. A limit of 0 is none. */
typedef struct Deadline
{
	double limit; /* seconds */
	double spent;
	double started;
} Deadline;

extern double clock_seconds(void);

/* Around each stretch. Passing the limit raises query_canceled, at the latest in deadline_stop. */
extern void deadline_start(Deadline *deadline);
extern void deadline_stop(Deadline *deadline);

/* After catching an error: disarms the timer, and returns the limit that was passed, else 0. */
extern double deadline_recover(void);

#endif
