/* Interfaces and their events, as registered. */
#ifndef WINNOW_CATALOG_INTERFACE_H
#define WINNOW_CATALOG_INTERFACE_H

#include "catalog/scope.h"
#include "pg/sql.h"

typedef enum Action
{
	ACTION_RUN,
	ACTION_VALIDATE,
	ACTION_CALL,
	ACTION_EXTERNAL,
	ACTION_REVIEW
} Action;

typedef enum Pause
{
	PAUSE_ALWAYS,
	PAUSE_ERRORS,
	PAUSE_WARNINGS
} Pause;

extern const char *const action_names[];
extern const char *const pause_names[];

typedef struct Event
{
	const Scope *interface;
	const char *name;
	int priority;
	Action action;
	const char *argument;
	const char *condition;
	const char *on_failure;
	Status status;
	Settings settings;

	/* From its settings: a run's or a validate's, a review's, and all of them for a plugin. */
	List *skip_rules;
	bool continue_on_error;
	bool skip_if_no_rules;
	Pause pause;
	SqlArg as_given; /* jsonb */
} Event;

static inline bool
event_runs_scope(const Event *event)
{
	return event->action == ACTION_RUN || event->action == ACTION_VALIDATE;
}

/* Looks up a scope that must be an interface, or one of its events. */
extern Scope *interface_scope(const char *text);

/* All of an interface's events, in running order. */
extern List *interface_events(const Scope *interface);
extern Event *events_find(const List *events, const char *name);

/* The event of this name, which must exist. */
extern Event *event_get(const Scope *interface, const char *name);
extern char *event_label(const Scope *interface, const char *name);
extern void event_set_status(const Scope *scope, SqlArg status);

#endif
