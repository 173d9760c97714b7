/* Scopes: the names of areas, targets and interfaces, and who may use them. */
#ifndef WINNOW_CATALOG_SCOPE_H
#define WINNOW_CATALOG_SCOPE_H

#include "nodes/pg_list.h"

#include "ledger/duty.h"

typedef enum ScopeKind
{
	SCOPE_AREA,
	SCOPE_TARGET,
	SCOPE_INTERFACE
} ScopeKind;

typedef enum Status
{
	STATUS_ACTIVE,
	STATUS_DEVELOPMENT,
	STATUS_DOCUMENTATION,
	STATUS_INACTIVE
} Status;

extern const char *const scope_kind_names[];
extern const char *const status_names[];

typedef struct Scope
{
	const char *text; /* as given */
	const char *name;
	const char *part; /* the source or event after the dot, or NULL */
	ScopeKind kind;
	Oid owner;
	Status status;
	int32 lock_id;
} Scope;

static inline bool
status_runs(Status status)
{
	return status == STATUS_ACTIVE || status == STATUS_DEVELOPMENT;
}

/* Both refuse a user who may not even see the scope. Neither looks at the part. */
extern Scope *scope_find(const char *text);
extern Scope *scope_get(const char *text);
extern void scope_require(const Scope *scope, Duty duty, const char *verb);

/* Gets a name of this kind, first registering it to the current user if it is free. */
extern Scope *scope_claim(const char *name, ScopeKind kind);
extern void scope_drop(const Scope *scope);

/* Holds off runs of the scope, and other edits, until the transaction ends; waits for them. */
extern void scope_hold(const Scope *scope);
extern void scope_lock_for_edit(const Scope *scope); /* which also requires the owner's rights */

/* The same for a run, which does not wait. With across_commits, it holds until scope_unlock. */
extern bool scope_try_lock(const Scope *scope, bool across_commits);
extern void scope_unlock(const Scope *scope);

extern void name_validate(const char *what, const char *name);

/* Refuses an object that belongs neither to the registration's owner nor to a member of it. */
extern void owner_require(Oid object_owner, Oid owner, const char *object);

#endif
