/* Deferred constraints, round another role's work and at the end of work that is to commit. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"

#include "pg/sql.h"
#include "pg/subtransaction.h"
#include "run/deferred.h"

/*
 * Checks the deferred constraints now. In a subtransaction of its own, it leaves them to be checked
 * again.
 */
static bool
rehearse_commit(void *arg pg_attribute_unused())
{
	sql_run_kept("SET CONSTRAINTS ALL IMMEDIATE", NULL);
	return false;
}

/*
 * Meets now what would otherwise fail at the commit. A caller's transaction keeps its own timing.
 */
void
deferred_force(bool commits)
{
	ErrorData *error = NULL;

	if (commits)
		rehearse_commit(NULL);
	else
		error = subtransaction_try(rehearse_commit, NULL);
	if (error != NULL)
		ReThrowError(error);
}

/* Refuses to fire a trigger of the caller's early, since the commit would fire it again. */
static void
require_no_pending_triggers(const Scope *scope)
{
	SqlResult *tables =
		store_run("SELECT DISTINCT tgrelid::bigint, tgrelid::regclass::text AS name "
	              "FROM pg_trigger WHERE tgdeferrable AND NOT tgisinternal",
	              NULL);

	for (int i = 0; i < tables->nrows; i++)
		if (AfterTriggerPendingOnRel((Oid) sql_int(tables, i, "tgrelid")))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg(
					"\"%s\" runs as another role, and this transaction has triggers pending on %s",
					scope->name, sql_text(tables, i, "name")),
				errhint("Commit first, or SET CONSTRAINTS ALL IMMEDIATE."));
}

/*
 * Another role's code may leave nothing to be run later as the caller, nor run what that has left.
 */
void
deferred_settle_for(const Scope *scope)
{
	if (scope->owner == GetUserId())
		return;
	require_no_pending_triggers(scope);
	rehearse_commit(NULL);
}

/*
 * Gives the caller its constraints' timing back. Nothing can read that, but the server has saved it
 * for an abort of this subtransaction, so its triggers alone are taken through one. That also drops
 * the events of the subtransaction, which have just been fired, and has earlier ones checked again.
 */
void
deferred_restore_for(const Scope *scope)
{
	if (scope->owner == GetUserId() || !IsSubTransaction())
		return;
	rehearse_commit(NULL);
	AfterTriggerEndSubXact(false);
}
