/* Planning statements on the ledger without its statistics. */
#include "postgres.h"

#include "ledger/planning.h"

/* Turns a kind of plan off. Where there is no other, its cost would call in the JIT compiler. */
static Persona
planning_without(const char *setting)
{
	Persona persona = persona_enter_path(NULL);

	setting_pin(setting, "off");
	setting_pin("jit", "off");
	return persona;
}

/* Plans with indexes. */
Persona
planning_by_id(void)
{
	Persona persona = planning_without("enable_seqscan");

	setting_pin("plan_cache_mode", "force_generic_plan");
	return persona;
}

/* As store_run, so planned. */
SqlResult *
ledger_by_id(const char *sql, const SqlArg *args)
{
	Persona planning = planning_by_id();
	SqlResult *result = store_run(sql, args);

	persona_leave(planning);
	return result;
}

/* Plans with hashes and sorts. */
Persona
planning_in_bulk(void)
{
	return planning_without("enable_nestloop");
}
