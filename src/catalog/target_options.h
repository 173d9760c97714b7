/* The options of a target that hold SQL or name columns. */
#ifndef WINNOW_TARGET_OPTIONS_H
#define WINNOW_TARGET_OPTIONS_H

#include "catalog/target.h"

/* Refuses options that do not suit each other, the mode or the table. */
extern void target_require_options(const Target *target);

/* on_remove as a TargetEntry for each column: resno is its number, and expr a Const of its type. */
extern List *target_removal_values(const Target *target);

#endif
