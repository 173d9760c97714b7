/* Putting a schema's new name into the definitions that hold its old one. */
#ifndef WINNOW_RENAMED_SCHEMA_H
#define WINNOW_RENAMED_SCHEMA_H

#include "catalog/target.h"

/* Does so for one locked target, if its stage tables show that their schema has been renamed. */
extern void target_follow_schema(const char *name);

/* Locks a target against runs, and reads it after that. */
extern Target *target_get_for_edit(const char *name);

#endif
