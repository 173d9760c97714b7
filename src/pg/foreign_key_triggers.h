/*
 * The only place where foreign keys' triggers are kept from firing. The caller has made the same
 * check for many rows at once, and holds the locks that keep its result true.
 */
#ifndef WINNOW_FOREIGN_KEY_TRIGGERS_H
#define WINNOW_FOREIGN_KEY_TRIGGERS_H

#include "nodes/execnodes.h"

#include "pg/spool.h"
#include "pg/user_context.h"

/* Leaves out, in one statement, the checks of inserted rows by some constraints, given by OID. */
extern void foreign_keys_skip_inserts(ResultRelInfo *result, const List *constraints);

/* For deleting rows that nothing refers to, where referring_keys_can_be_checked. */
extern SavedUserContext foreign_keys_skip_all(void);

/* Runs such a DELETE, as sql_into does. */
extern int64 foreign_keys_skip_delete(Spool *returned, const char *sql);

#endif
