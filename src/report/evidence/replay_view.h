/* What a replay needs to know of a rule's view. */
#ifndef WINNOW_REPLAY_VIEW_H
#define WINNOW_REPLAY_VIEW_H

#include "catalog/rule.h"

/* A target rule's view, turned to read one row of the target from a spool. */
typedef struct LoneView
{
	const char
		*why_not; /* its verdict on a row needs the target's other rows; then nothing else is set */
	char *sql;
	List *reads; /* the names of the target's columns that decide the verdict and the new values */
	bool is_alone; /* each row that it gives is the spool's, so it needs no key to tell that */
} LoneView;

/* Might a view give other rows another day, for the same rows in one table? */
extern bool view_is_open(Oid view, Oid table, bool allows_maps);

extern LoneView lone_view(const RuleShape *shape, Oid table, const char *spool);

#endif
