/* Scopes: the names of areas, targets and interfaces, and who may use them. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/inval.h"

#include "catalog/scope.h"
#include "pg/compat.h"
#include "pg/sql.h"
#include "pg/text.h"

const char *const scope_kind_names[] = {"area", "target", "interface", NULL};
const char *const status_names[] = {"active", "development", "documentation", "inactive", NULL};

/* Refuses a name that could not be part of an object's name. */
void
name_validate(const char *what, const char *name)
{
	if (*name == '\0' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid %s name \"%s\"", what, name),
		        errhint("Use lower-case letters, digits and underscores."));
	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
		        errmsg("%s name \"%s\" is longer than %d bytes", what, name, NAMEDATALEN - 1));
}

/* Looks a scope up; NULL if there is none. */
Scope *
scope_find(const char *text)
{
	const char *dot = strchr(text, '.');
	Scope *scope = palloc0(sizeof(Scope));
	SqlResult *row;

	scope->text = text;
	scope->name = dot ? pnstrdup(text, dot - text) : text;
	scope->part = dot ? dot + 1 : NULL;
	row = store_run("SELECT * FROM winnow._scope WHERE name = $1", ARGS(arg_text(scope->name)));
	if (row->nrows == 0)
		return NULL;
	scope->kind = choice_of("kind", sql_text(row, 0, "kind"), scope_kind_names);
	scope->owner = (Oid) sql_int(row, 0, "owner");
	scope->status = choice_of("status", sql_text(row, 0, "status"), status_names);
	scope->lock_id = (int32) sql_int(row, 0, "lock_id");
	if (!duty_held(scope->owner, DUTY_ANY))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for %s \"%s\"", scope_kind_names[scope->kind], scope->name),
			errdetail("Only members of the role that registered it may use it."));
	return scope;
}

/* Looks up a scope that must exist. */
Scope *
scope_get(const char *text)
{
	Scope *scope = scope_find(text);

	if (scope == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("there is no area, target or interface for the scope \"%s\"", text),
		        errhint("winnow.targets and winnow.sources list what is registered."));
	return scope;
}

/* Refuses a user who has neither the owner's rights nor the duty. */
void
scope_require(const Scope *scope, Duty duty, const char *verb)
{
	duty_require(scope->owner, duty,
	             psprintf("%s %s \"%s\"", verb, scope_kind_names[scope->kind], scope->name));
}

/* Gets a name of this kind, registering it if it is free. */
Scope *
scope_claim(const char *name, ScopeKind kind)
{
	Scope *scope;

	name_validate(scope_kind_names[kind], name);
	scope = scope_find(name);
	if (scope == NULL)
	{
		store_run("INSERT INTO winnow._scope (name, kind, owner) VALUES ($1, $2, $3) "
		          "ON CONFLICT DO NOTHING",
		          ARGS(arg_text(name), arg_text(scope_kind_names[kind]), arg_role(GetUserId())));
		scope = scope_get(name);
	}
	scope_require(scope, DUTY_OWNER, "change");
	if (scope->kind != kind)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg("the name \"%s\" is taken by the %s of that name", name,
		               scope_kind_names[scope->kind]),
		        errdetail("Areas, targets and interfaces share one namespace."));
	return scope;
}

/* Removes a name and every definition under it. Its history stays. */
void
scope_drop(const Scope *scope)
{
	store_run("DELETE FROM winnow._scope WHERE name = $1", ARGS(arg_text(scope->name)));
}

/* Not an advisory lock, which a rule could release. Our schema's OID keeps the tag ours. */
static LOCKTAG
lock_tag(const Scope *scope)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, get_namespace_oid("winnow", false), scope->lock_id, 0);
	return tag;
}

/* Waits for runs and other edits, and holds them off. */
void
scope_hold(const Scope *scope)
{
	LOCKTAG tag = lock_tag(scope);

	LockAcquire(&tag, ExclusiveLock, false, false);
	AcceptInvalidationMessages();
}

/* The same for a change of definition, which only the owner may make. */
void
scope_lock_for_edit(const Scope *scope)
{
	scope_require(scope, DUTY_OWNER, "change");
	scope_hold(scope);
}

/* Takes the lock for a run if it is free. An abort or the session's end releases it too. */
bool
scope_try_lock(const Scope *scope, bool across_commits)
{
	LOCKTAG tag = lock_tag(scope);

	if (LockAcquire(&tag, ExclusiveLock, across_commits, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return true;
}

/* Releases a lock that was taken across commits, unless a commit that failed has done so. */
void
scope_unlock(const Scope *scope)
{
	LOCKTAG tag = lock_tag(scope);

	if (lock_held_by_me(&tag, ExclusiveLock))
		LockRelease(&tag, ExclusiveLock, true);
}

/* Refuses an object that an outsider could rewrite, as it will run with the owner's rights. */
void
owner_require(Oid object_owner, Oid owner, const char *object)
{
	if (!is_member_of_role(object_owner, owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("%s belongs to role \"%s\", which is not a member of \"%s\"", object,
		               GetUserNameFromId(object_owner, false), GetUserNameFromId(owner, false)),
		        errhint("A registration uses only objects that its owner, or a member of that "
		                "role, owns."));
}
