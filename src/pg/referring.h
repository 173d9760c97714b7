/* The foreign keys that refer to a table, or to a child of it. */
#ifndef WINNOW_REFERRING_H
#define WINNOW_REFERRING_H

#include "nodes/pg_list.h"

typedef struct ReferringKey
{
	Oid child;
	Oid parent;
	bool is_own;     /* the child is the table itself, or a part of it */
	bool cascades;   /* or sets a null or a default */
	bool waits;      /* it is checked only at the commit */
	bool is_visible; /* the current user can read the key in all of the child's rows */
	const char
		*refers; /* the condition that a row of the child, c, refers to one of the parent, t */
	const char *is_set; /* and that it refers to any */
} ReferringKey;

/* A partitioned table's key stands for its partitions' copies. */
extern List *referring_keys(Oid relid);

/*
 * Can a query see every row that refers to the table by these keys, and has a DELETE of its rows no
 * triggers but theirs? Then that query can stand in for them; see foreign_key_triggers.h.
 */
extern bool referring_keys_can_be_checked(Oid relid, const List *keys);

/* Keeps the child's writers out, so that no row comes to refer to the table. */
extern void referring_key_hold(const ReferringKey *key);

#endif
