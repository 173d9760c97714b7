/* Reviews: when a run pauses, what is decided, and that what loads is what was reviewed. */
#ifndef WINNOW_REVIEW_H
#define WINNOW_REVIEW_H

#include "interface/event.h"

extern bool review_is_among(const List *events);

/* Pauses, which makes the entry's status waiting, or lets the run pass. */
extern void review_perform(Run *run, const List *events, const Event *event, Approach approach,
                           Performance *result);

/* Was the run's last pause at this event, and accepted? */
extern bool review_is_accepted(const Run *run, const Event *event);

/* The names of the validate events that had rejects, if a review that allows none was accepted. */
extern List *review_doubts(const Run *run, const Event *event);

/* The event of the run's last pause. */
extern char *review_last_event(const Run *run);

/* Records the decision on a run that is waiting. */
extern void review_decide(int64 run_id, bool accepted, const char *why);

/* Is all that the run's atomic group has read what was accepted, if anything was? */
extern bool review_allows_read(const Run *run);

/*
 * Marks are short strings that tell one input from another: those of the batches that wait for an
 * event's scope, and those of what the run's atomic group has read.
 */
extern List *review_mark_batches(const Event *event);
extern List *review_mark_read(const Run *run);

/*
 * The marks of a review's inputs as they stand, and of the batches that no validate event covers.
 */
extern List *review_mark_standing(const List *events, const Event *review);
extern List *review_mark_unvalidated(const Run *run, const List *events, const Event *review);

#endif
