/* A source's stage table and its push view. */
#ifndef WINNOW_STAGE_H
#define WINNOW_STAGE_H

#include "catalog/target.h"

/* Leaves room, in the 1,600 that a table may have, for _row and for mapped fields. */
#define MAX_SOURCE_COLUMNS 1500

extern char *stage_name(const Target *target, const char *source);

/* The stage table, locked, after checking that it is one and still the owner's. */
extern Oid stage_relation(const Source *source, LOCKMODE lock);

/* The rest run as the owner. */
extern void stage_build(const Source *source);
extern void stage_follow_origin(const Source *source);
extern void stage_drop(const Source *source);
extern void push_view_build(const Source *source);

#endif
