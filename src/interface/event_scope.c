/* The scope that an event runs. */
#include "postgres.h"

#include "utils/acl.h"

#include "interface/event_scope.h"

Scope *
event_scope(const Event *event)
{
	Scope *scope = scope_get(event->argument);

	if (scope->kind == SCOPE_INTERFACE)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("an event cannot %s the interface \"%s\"", action_names[event->action],
		           scope->name),
			errhint("Give an area, a target or a source. A call event can submit an interface."));
	if (!has_privs_of_role(event->interface->owner, scope->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("the owner of interface \"%s\" may not run \"%s\"", event->interface->name,
		               scope->text));
	return scope;
}
