/* Citus's choice to keep to one connection a node, which must outlast our own settings. */
#include "postgres.h"

#include "optimizer/planner.h"
#include "utils/guc.h"

#include "pg/citus.h"

#define MODIFY_MODE "citus.multi_shard_modify_mode"

/*
 * Citus says so with a SET LOCAL of its own, once other connections would miss what one has done.
 */
bool
citus_is_sequential(void)
{
	const char *mode = planner_hook ? GetConfigOption(MODIFY_MODE, true, false) : NULL;

	return mode != NULL && strcmp(mode, "sequential") == 0;
}

/* Repeats that SET LOCAL. */
void
citus_stay_sequential(void)
{
	set_config_option(MODIFY_MODE, "sequential", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true,
	                  0, false);
}
