/*
 * The user context: acting as a registration's owner, under the settings in force when it was made.
 */
#ifndef WINNOW_USER_CONTEXT_H
#define WINNOW_USER_CONTEXT_H

#include "nodes/pg_list.h"

/* A NULL member leaves that setting as it is. */
typedef struct Settings
{
	const char *search_path;
	const char *date_style;
	const char *time_zone;
} Settings;

/* What user_context_leave restores. An abort restores it too. */
typedef struct SavedUserContext
{
	Oid user;
	int security_context;
	int guc_level;
} SavedUserContext;

extern List *schemas_in_path(void);
extern Settings settings_current(void);

/* InvalidOid keeps the current user. */
extern SavedUserContext user_context_enter(Oid role, const Settings *settings);
extern SavedUserContext user_context_enter_path(const char *search_path);
extern void user_context_leave(SavedUserContext saved_user);
extern void setting_pin(const char *name, const char *value);

#endif
