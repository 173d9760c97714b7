/* Acting as a registration's owner, under the settings in force when it was made. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/citus.h"
#include "pg/text.h"
#include "pg/user_context.h"

/* The names of the schemas that the search path means now, but for the temporary one. */
List *
schemas_in_path(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, fetch_search_path(false))
		if (!isAnyTempNamespace(lfirst_oid(cell)))
			names = lappend(names, get_namespace_name(lfirst_oid(cell)));
	return names;
}

/*
 * The settings to record. The search path is resolved, as "$user" would mean another role later.
 * pg_temp comes last, or the tables of whoever starts a run could stand in for the owner's.
 */
Settings
settings_current(void)
{
	return (Settings){identifiers_join(lappend(schemas_in_path(), "pg_temp")),
	                  GetConfigOptionByName("DateStyle", NULL, false),
	                  GetConfigOptionByName("TimeZone", NULL, false)};
}

/* Changes a setting until the current user context is left. */
void
setting_pin(const char *name, const char *value)
{
	if (value != NULL)
		set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/* Becomes a role. Its code cannot become anyone else, nor leave traps in another's session. */
SavedUserContext
user_context_enter(Oid role, const Settings *settings)
{
	SavedUserContext saved_user = {.guc_level = NewGUCNestLevel()};

	GetUserIdAndSecContext(&saved_user.user, &saved_user.security_context);
	if (OidIsValid(role))
	{
		int context = saved_user.security_context | SECURITY_LOCAL_USERID_CHANGE;

		if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role)))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the role that owned this registration has been dropped"),
				errhint("A superuser can hand it on with winnow.reassign_owned('%u', 'new_role').",
			            role));
		if (role != saved_user.user)
			context |= SECURITY_RESTRICTED_OPERATION;
		SetUserIdAndSecContext(role, context);
	}
	setting_pin("search_path", settings->search_path);
	setting_pin("DateStyle", settings->date_style);
	setting_pin("TimeZone", settings->time_zone);
	return saved_user;
}

/* Changes the search path alone. */
SavedUserContext
user_context_enter_path(const char *search_path)
{
	return user_context_enter(InvalidOid, &(Settings){.search_path = search_path});
}

/* Undoes user_context_enter, and whatever settings were changed since. */
void
user_context_leave(SavedUserContext saved_user)
{
	bool sequential = citus_is_sequential();

	AtEOXact_GUC(false, saved_user.guc_level);
	if (sequential)
		citus_stay_sequential();
	SetUserIdAndSecContext(saved_user.user, saved_user.security_context);
}
