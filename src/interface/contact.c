/* Registering the addresses of roles. */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/define.h"
#include "interface/mail.h"
#include "pg/args.h"

/* Gives a role an address, on behalf of the current user. */
static void
add_contact(const char *role, const char *email)
{
	mail_validate_address(email);
	store_run("INSERT INTO winnow._contact VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
	          ARGS(arg_role(GetUserId()), arg_text(role), arg_text(email)));
}

/* Removes the contact that a function's first two arguments name. */
static void
remove_contact(FunctionCallInfo fcinfo, bool if_exists)
{
	char *role = call_required_text(fcinfo, 0);
	char *email = call_required_text(fcinfo, 1);

	if (store_run("DELETE FROM winnow._contact "
	              "WHERE role = $2 AND email = $3 AND pg_has_role($1::oid, owner, 'USAGE')",
	              ARGS(arg_role(GetUserId()), arg_text(role), arg_text(email)))
	        ->processed == 0)
		report_missing(psprintf("contact \"%s\" of role \"%s\"", email, role), if_exists);
}

/* winnow.add_contact */
SQL_FUNCTION(winnow_add_contact)
{
	add_contact(call_required_text(fcinfo, 0), call_required_text(fcinfo, 1));
	PG_RETURN_VOID();
}

/* winnow.alter_contact */
SQL_FUNCTION(winnow_alter_contact)
{
	remove_contact(fcinfo, false);
	add_contact(call_text(fcinfo, 0), call_required_text(fcinfo, 2));
	PG_RETURN_VOID();
}

/* winnow.drop_contact */
SQL_FUNCTION(winnow_drop_contact)
{
	remove_contact(fcinfo, call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
