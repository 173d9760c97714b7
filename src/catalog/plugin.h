/* Plugins: programs that a superuser has registered, and who may use them. */
#ifndef WINNOW_PLUGIN_H
#define WINNOW_PLUGIN_H

#include "nodes/pg_list.h"

typedef struct Plugin
{
	const char *name;
	List *command;
	double time_limit;
} Plugin;

/* Raises unless the plugin exists, and has been granted to the role. */
extern Plugin *plugin_get(const char *name, Oid role);

/* Refuses anyone but a superuser, as the action makes the server run a program. */
extern void superuser_require(const char *action);

#endif
