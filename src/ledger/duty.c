/* Operators and reviewers: roles that work for an owner without having its rights. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "ledger/duty.h"
#include "pg/args.h"
#include "pg/relation.h"
#include "pg/text.h"

/* In the order of their flags. */
static const char *const duty_names[] = {"operator", "reviewer", NULL};

/* The columns of winnow._duty. */
enum
{
	COLUMN_OWNER,
	COLUMN_GRANTEE,
	COLUMN_DUTY,
	COLUMN_COUNT
};

/* What a call of winnow._sees has found so far, as lists of owners. */
typedef struct Sight
{
	Oid user;
	List *seen;
	List *unseen;
} Sight;

/*
 * Has the current user been granted one of these duties? It reads the table as a catalog, so that
 * a revocation holds at once under any snapshot, and so that a parallel query can ask.
 */
static bool
is_granted(Oid owner, Duty duty)
{
	Relation table = table_open(relation_peek("winnow._duty"), AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
	bool granted = false;
	HeapTuple row;

	while (!granted && (row = systable_getnext(scan)) != NULL)
	{
		Datum values[COLUMN_COUNT];
		bool nulls[COLUMN_COUNT];

		heap_deform_tuple(row, RelationGetDescr(table), values, nulls);
		granted =
			DatumGetObjectId(values[COLUMN_OWNER]) == owner &&
			(duty & 1 << choice_of("duty", TextDatumGetCString(values[COLUMN_DUTY]), duty_names)) &&
			has_privs_of_role(GetUserId(), DatumGetObjectId(values[COLUMN_GRANTEE]));
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return granted;
}

/* Has the current user the owner's rights, or one of these duties? */
bool
duty_held(Oid owner, Duty duty)
{
	return has_privs_of_role(GetUserId(), owner) || (duty != DUTY_OWNER && is_granted(owner, duty));
}

/* Refuses a user who has neither. */
void
duty_require(Oid owner, Duty duty, const char *action)
{
	static const char *const others[] = {"", ", and its operators,", ", and its reviewers,",
	                                     ", its operators and its reviewers"};

	if (!duty_held(owner, duty))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to %s", action),
		        errdetail("Only members of the role that owns it%s may.", others[duty]));
}

/* winnow._sees(owner), which the views ask of every row. */
SQL_FUNCTION(winnow_sees)
{
	Oid owner = PG_GETARG_OID(0);
	Sight *sight = fcinfo->flinfo->fn_extra;

	if (sight == NULL || sight->user != GetUserId())
	{
		sight = fcinfo->flinfo->fn_extra =
			MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(Sight));
		*sight = (Sight){.user = GetUserId()};
	}
	if (!list_member_oid(sight->seen, owner) && !list_member_oid(sight->unseen, owner))
	{
		List **owners = duty_held(owner, DUTY_ANY) ? &sight->seen : &sight->unseen;
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		*owners = lappend_oid(*owners, owner);
		MemoryContextSwitchTo(caller);
	}
	PG_RETURN_BOOL(list_member_oid(sight->seen, owner));
}

/* Runs a statement on the owner, the role and the duty that a call names. */
static void
change_duty(FunctionCallInfo fcinfo, const char *sql)
{
	Oid owner = PG_ARGISNULL(2) ? GetUserId() : PG_GETARG_OID(2);
	const char *duty = duty_names[choice_of("duty", call_required_text(fcinfo, 0), duty_names)];

	call_require(fcinfo, 1);
	duty_require(owner, DUTY_OWNER, "grant or revoke a duty");
	/* This raises for a role that does not exist. */
	GetUserNameFromId(PG_GETARG_OID(1), false);
	store_run(sql, ARGS(arg_role(owner), arg_role(PG_GETARG_OID(1)), arg_text(duty)));
}

/* winnow.grant_duty(duty, role, owner) */
SQL_FUNCTION(winnow_grant_duty)
{
	change_duty(fcinfo, "INSERT INTO winnow._duty VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
	PG_RETURN_VOID();
}

/* winnow.revoke_duty(duty, role, owner) */
SQL_FUNCTION(winnow_revoke_duty)
{
	change_duty(fcinfo, "DELETE FROM winnow._duty WHERE (owner, grantee, duty) = ($1, $2, $3)");
	PG_RETURN_VOID();
}
