/* Acting as a scope's owner. */
#ifndef WINNOW_OWNER_H
#define WINNOW_OWNER_H

#include "catalog/target.h"

/* Becomes a scope's owner, under some settings and those that hold for every run. */
extern SavedUserContext owner_enter(const Scope *scope, const Settings *settings);

/* The same for a target, under the settings of a source or, with none, its own. */
extern SavedUserContext unit_enter_source(const Target *target, const Source *source);

#endif
