/* The set checks that a foreign target's remote unique indexes and foreign keys give. */
#ifndef WINNOW_SET_REMOTE_H
#define WINNOW_SET_REMOTE_H

#include "check/set_check.h"

/* A remote unique index, as expressions on the foreign table. */
typedef struct RemoteIndex
{
	const char *name;
	const char *path; /* if it has an expression: its values as the other server writes them */
	List *expressions;
	List *predicate;
	bool nulls_match;
} RemoteIndex;

/* Those that can be judged here. Both are NIL for any other kind of target. */
extern List *set_remote_indexes(const Binding *binding);
extern List *set_remote_references(const Binding *binding);

/* Has the key of such an index fetch only the remote rows that may have its values. */
extern void set_remote_narrow(const Binding *binding, UniqueKey *key, const RemoteIndex *index);

#endif
