/* The objects that we make in users' schemas. */
#ifndef WINNOW_GENERATED_H
#define WINNOW_GENERATED_H

#include "nodes/parsenodes.h"

#include "catalog/target.h"

/* The current schema, for the objects of what the label names. */
extern char *generated_schema(const char *label);

/* A name in the target's schema, qualified and quoted. Refuses one that is too long. */
extern char *generated_name(const Target *target, const char *name);

/* Becomes the target's owner, keeping the caller's view of the search path. */
extern SavedUserContext generated_enter(const Target *target);

/* The rest run as the current user, who should be the owner. */
extern Query *generated_query_analyze(const char *sql);
extern ViewStmt *generated_view_parse(const char *name, const char *query);
extern void generated_view_create(ViewStmt *statement);
extern void generated_revoke(const char *kind, const char *name);
extern void generated_drop(const char *kind, const char *name);

#endif
