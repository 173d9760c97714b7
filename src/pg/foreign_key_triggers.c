/* Keeping foreign keys' triggers from repeating, row by row, a check that has been made. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "pg/foreign_key_triggers.h"
#include "pg/sql.h"

/* Is a constraint one of some, or a partition's copy of one? */
static bool
is_among(Oid constraint, const List *constraints)
{
	if (!OidIsValid(constraint) || list_member_oid(constraints, constraint))
		return OidIsValid(constraint);
	return is_among(
		GetSysCacheOid1(CONSTROID, Anum_pg_constraint_conparentid, ObjectIdGetDatum(constraint)),
		constraints);
}

/* The statement has its own copy of the table's triggers. */
void
foreign_keys_skip_inserts(ResultRelInfo *result, const List *constraints)
{
	TriggerDesc *triggers = result->ri_TrigDesc;

	if (triggers == NULL || constraints == NIL)
		return;
	triggers->trig_insert_after_row = false;
	for (int i = 0; i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgfoid == F_RI_FKEY_CHECK_INS && is_among(trigger->tgconstraint, constraints))
			trigger->tgenabled = TRIGGER_DISABLED;
		else if (TRIGGER_FOR_INSERT(trigger->tgtype))
			triggers->trig_insert_after_row = true;
	}
}

/* Without an index, each trigger would scan the referring table once for every deleted row. */
SavedUserContext
foreign_keys_skip_all(void)
{
	SavedUserContext saved_user = user_context_enter_path(NULL);

	set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
	                  GUC_ACTION_SAVE, true, 0, false);
	return saved_user;
}

int64
foreign_keys_skip_delete(Spool *returned, const char *sql)
{
	SavedUserContext saved_user = foreign_keys_skip_all();
	int64 deleted = sql_into(returned, sql, NIL);

	user_context_leave(saved_user);
	return deleted;
}
