/* What the name on a command line means. */
#ifndef WINNOW_CLI_SCOPE_H
#define WINNOW_CLI_SCOPE_H

#include "cli/server.h"

/* The scope $1 and, if it is an interface, the scopes that its events run. */
#define SCOPES                                                                                     \
	"(SELECT $1 UNION SELECT argument FROM winnow.events "                                         \
	"WHERE interface = $1 AND action IN ('run', 'validate'))"

/* For a row with a target and a source: it is in one of those, or $1 is null. */
#define IN_SCOPE                                                                                   \
	"($1::text IS NULL OR target IN " SCOPES " OR target || '.' || source IN " SCOPES              \
	" OR target IN (SELECT name FROM winnow.targets WHERE area IN " SCOPES "))"

typedef struct Destination
{
	const char *target;
	const char *source;
	const char *scope;
	bool is_new; /* the source has just been registered */
} Destination;

/* A scope as it is, or the target of a table. NULL stays NULL. */
extern const char *scope_resolve(const char *name);

/* The same, but refuses what is no area, target, source or interface. */
extern const char *scope_require(const char *name);

/* The table or view of a name, or NULL. */
extern const char *scope_table(const char *name);

/* Where a table's files go, registered if need be. Call it inside a transaction. */
extern Destination destination_of(const char *table, const char *source);

#endif
