/* Planning statements on the ledger without its statistics. */
#include "postgres.h"

#include "ledger/planning.h"

/* Turns a kind of plan off. Where there is no other, its cost would call in the JIT compiler. */
static SavedUserContext
planning_without(const char *setting)
{
	SavedUserContext saved_user = user_context_enter_path(NULL);

	setting_pin(setting, "off");
	setting_pin("jit", "off");
	return saved_user;
}

/* Plans with indexes. */
SavedUserContext
planning_by_id(void)
{
	SavedUserContext saved_user = planning_without("enable_seqscan");

	setting_pin("plan_cache_mode", "force_generic_plan");
	return saved_user;
}

/* As store_run, so planned. */
SqlResult *
ledger_by_id(const char *sql, const SqlArg *args)
{
	SavedUserContext planning = planning_by_id();
	SqlResult *result = store_run(sql, args);

	user_context_leave(planning);
	return result;
}

/* Plans with hashes and sorts. */
SavedUserContext
planning_in_bulk(void)
{
	return planning_without("enable_nestloop");
}
