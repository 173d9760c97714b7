/*
 * Handing one role's registrations and history to another, as REASSIGN OWNED does for its tables.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "catalog/scope.h"
#include "pg/args.h"

/* An argument that names a role whose rights the caller has. A superuser has a dropped role's. */
static Oid
own_role(FunctionCallInfo fcinfo, int n)
{
	call_require(fcinfo, n);
	if (!has_privs_of_role(GetUserId(), PG_GETARG_OID(n)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to reassign registrations"),
		        errdetail("It takes the rights of both roles."));
	return PG_GETARG_OID(n);
}

/* Removes what is not to move: duties, which would reach all that the new owner has, and
 * duplicates. */
static void
leave_behind(SqlArg old_role, SqlArg new_role)
{
	static const char *const named_by_owner[] = {"_contact", "_error_code", "_error_profile"};

	store_run("DELETE FROM winnow._duty WHERE owner = $1", ARGS(old_role));
	for (size_t i = 0; i < lengthof(named_by_owner); i++)
		store_run(psprintf("DELETE FROM winnow.%1$s AS o USING winnow.%1$s AS n "
		                   "WHERE o.owner = $1 AND n.owner = $2 "
		                   "AND to_jsonb(o) - 'owner' = to_jsonb(n) - 'owner'",
		                   named_by_owner[i]),
		          ARGS(old_role, new_role));
}

/* winnow.reassign_owned(old_role, new_role) */
SQL_FUNCTION(winnow_reassign_owned)
{
	SqlArg old_role = arg_role(own_role(fcinfo, 0));
	SqlArg new_role = arg_role(own_role(fcinfo, 1));
	SqlResult *scopes =
		store_run("SELECT name FROM winnow._scope WHERE owner = $1 ORDER BY name", ARGS(old_role));
	SqlResult *tables =
		store_run("SELECT relname::text FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid "
	              "WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'r' "
	              "AND attname = 'owner' AND atttypid = 'regrole'::regtype",
	              NULL);

	/* This raises for a role that does not exist. */
	GetUserNameFromId(PG_GETARG_OID(1), false);
	for (int i = 0; i < scopes->nrows; i++)
		scope_lock_for_edit(scope_get(sql_text(scopes, i, "name")));
	if (PG_GETARG_OID(0) != PG_GETARG_OID(1))
		leave_behind(old_role, new_role);
	for (int i = 0; i < tables->nrows; i++)
		store_run(psprintf("UPDATE winnow.%s SET owner = $2 WHERE owner = $1",
		                   sql_text(tables, i, "relname")),
		          ARGS(old_role, new_role));
	PG_RETURN_VOID();
}
