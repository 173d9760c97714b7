/* Performing one event, with its condition and its validations. All of it or none is saved. */
#ifndef WINNOW_EVENT_H
#define WINNOW_EVENT_H

#include "catalog/validation.h"
#include "interface/event_log.h"

/* How a run comes to an event. The condition is asked only in its turn. */
typedef enum Approach
{
	APPROACH_IN_TURN,
	APPROACH_BY_EXIT,
	APPROACH_CHANGED, /* again, as the input has changed since a review was accepted */
	APPROACH_UNFIXED  /* again, as the fixes that it was accepted with leave errors */
} Approach;

static inline bool
approach_is_repeat(Approach approach)
{
	return approach == APPROACH_CHANGED || approach == APPROACH_UNFIXED;
}

typedef struct Performance
{
	Entry entry;
	bool input_changed; /* it saved nothing, as what it read is not what was accepted */
} Performance;

/*
 * Performs an event until no validation asks for a retry. It neither fails the run nor writes the
 * entry, which is to be committed with the event's changes. An abort sets run->halt.
 */
extern Performance event_perform(Run *run, const List *events, const Event *event,
                                 Approach approach);

/* A query that returns a row if the condition holds. */
extern char *event_condition_query(const Event *event);

/* What is wrong with an event's failure exit, or NULL. */
extern ErrorData *event_exit_fault(const List *events, const Event *event);

/* Runs an interface's own validations of one timing, with their retries. False to go no further. */
extern bool interface_pass_gates(Run *run, Timing timing);

#endif
