/* The tables that a source looks up on its shards. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "cluster/references.h"
#include "pg/citus.h"
#include "pg/citus_shard.h"
#include "pg/relation.h"
#include "pg/sql.h"

List *
plan_looked_up(const RulePlan *plan)
{
	List *tables = list_copy(plan->push_view->tables);
	ListCell *cell;

	foreach (cell, plan->rules)
		tables =
			list_concat_unique_oid(tables, ((PlannedRule *) lfirst(cell))->local->view->tables);
	return tables;
}

static bool
is_own_value_map(Oid relid)
{
	return !citus_has_table(relid) && has_privs_of_role(GetUserId(), relation_owner(relid)) &&
	       store_run("SELECT FROM winnow._value_map WHERE relation = $1",
	                 ARGS(arg_text(relation_qualified(relid))))
	               ->nrows > 0;
}

/* Might this transaction have written a table? A shard's connection would not see that. */
static bool
may_be_written(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	bool is_locked = CheckRelationLockedByMe(table, RowExclusiveLock, true);

	table_close(table, NoLock);
	return is_locked && !citus_is_sequential();
}

const char *
references_why_unfit(const List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid relid = lfirst_oid(cell);

		if (is_own_value_map(relid))
			continue;
		if (!citus_is_reference_table(relid))
			return psprintf("%s is looked up, but is not a reference table",
			                relation_qualified(relid));
		if (may_be_written(relid))
			return psprintf("this transaction has written %s", relation_qualified(relid));
	}
	return NULL;
}

bool
references_are_shared(const List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
		if (!citus_is_reference_table(lfirst_oid(cell)))
			return false;
	return true;
}

void
references_share(const List *tables)
{
	SavedUserContext saved_user;
	ListCell *cell;

	citus_stay_sequential();
	saved_user = user_context_enter_path(NULL);
	setting_pin("client_min_messages", "error");
	foreach (cell, tables)
		if (!citus_has_table(lfirst_oid(cell)))
			sql_run("SELECT pg_catalog.create_reference_table($1)",
			        ARGS(arg_datum(REGCLASSOID, ObjectIdGetDatum(lfirst_oid(cell)))));
	user_context_leave(saved_user);
}
