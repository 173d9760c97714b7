/* Deferred constraints, round another role's work and at the end of work that is to commit. */
#ifndef WINNOW_DEFERRED_H
#define WINNOW_DEFERRED_H

#include "catalog/scope.h"

extern void deferred_settle_for(const Scope *scope);
extern void deferred_restore_for(const Scope *scope);
extern void deferred_force(bool commits);

#endif
