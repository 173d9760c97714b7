/* Acting as a registration's owner, under the settings in force when it was made. */
#ifndef WINNOW_PERSONA_H
#define WINNOW_PERSONA_H

#include "nodes/pg_list.h"

/* A NULL member leaves that setting as it is. */
typedef struct Settings
{
	const char *search_path;
	const char *date_style;
	const char *time_zone;
} Settings;

/* What persona_leave restores. An abort restores it too. */
typedef struct Persona
{
	Oid user;
	int security_context;
	int guc_level;
} Persona;

extern List *schemas_in_path(void);
extern Settings settings_current(void);

/* InvalidOid keeps the current user. */
extern Persona persona_enter(Oid role, const Settings *settings);
extern Persona persona_enter_path(const char *search_path);
extern void persona_leave(Persona persona);
extern void setting_pin(const char *name, const char *value);

#endif
