/* Acting as a scope's owner. */
#ifndef WINNOW_OWNER_H
#define WINNOW_OWNER_H

#include "catalog/scope.h"
#include "pg/persona.h"

/* Becomes a scope's owner, under some settings and those that hold for every run. */
extern Persona owner_enter(const Scope *scope, const Settings *settings);

#endif
