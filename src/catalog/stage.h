/* A source's stage table and its push view. */
#ifndef WINNOW_CATALOG_STAGE_H
#define WINNOW_CATALOG_STAGE_H

#include "catalog/target.h"

/* Leaves room, in the 1,600 that a table may have, for _row and for mapped fields. */
#define MAX_SOURCE_COLUMNS 1500

extern char *stage_name(const Target *target, const char *source);

/*
 * A column that is named _row, or like a system column such as xmin, has an alias in the stage:
 * xmin_.
 */
extern List *stage_column_names(const List *names);
extern int stage_find_alias(const List *names, const char *name);
extern const char *stage_origin_name(TupleDesc origin, const char *name);
extern void stage_tell_aliases(const Source *source, const List *names);
extern void stage_require_aliases(const Source *source, const char *view);

/* The stage table, locked, after checking that it is one and still the owner's. */
extern Oid stage_relation(const Source *source, LOCKMODE lock);

/* The rest run as the owner. */
extern void stage_build(const Source *source);
extern void stage_follow_origin(const Source *source);
extern void stage_take_new_columns(const Source *source);
extern void stage_drop(const Source *source);
extern void push_view_build(const Source *source);

#endif
