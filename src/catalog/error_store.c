/* Error codes and error profiles. Each role has its own. */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/define.h"
#include "catalog/error_store.h"
#include "ledger/batch.h"
#include "pg/args.h"

/* The arguments of winnow.add_error_profile. */
enum
{
	ARG_NAME,
	ARG_METADATA,
	ARG_RETENTION,
	ARG_DESCRIPTION
};

/* What messages call a profile. */
static char *
profile_label(const char *name)
{
	return psprintf("error profile \"%s\"", name);
}

/* A role's profile; no rows if it has none of that name. */
static SqlResult *
profile_find(Oid owner, const char *name)
{
	return store_run("SELECT * FROM winnow._error_profile WHERE (owner, name) = ($1, $2)",
	                 ARGS(arg_role(owner), arg_text(name)));
}

/* Refuses a profile that is not there. */
void
error_profile_require(const Target *target, const char *name)
{
	if (profile_find(target->scope->owner, name)->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("%s does not exist", profile_label(name)),
		        errhint("Register it with winnow.add_error_profile, as the target's owner."));
}

/* Applies a source's profile to a cancelled batch. */
void
error_profile_apply(const Source *source, int64 batch_id)
{
	if (source->error_profile == NULL)
		return;
	store_run(
		"UPDATE winnow._batch AS b SET keep_until = changed_at + p.retention, metadata = "
		"(SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each($2) "
		" WHERE p.metadata IS NULL OR key = ANY (p.metadata)) FROM winnow._error_profile AS p "
		"WHERE batch_id = $1 AND (p.owner, p.name) = (b.owner, $3)",
		ARGS(arg_int(batch_id), batch_facts(batch_id), arg_text(source->error_profile)));
}

/* winnow.add_error_profile */
SQL_FUNCTION(winnow_add_error_profile)
{
	char *name = call_required_text(fcinfo, ARG_NAME);

	name_validate("error profile", name);
	call_seconds(fcinfo, ARG_RETENTION);
	define("winnow._error_profile", profile_label(name), 2,
	       FIELDS({"owner", arg_role(GetUserId())}, {"name", arg_text(name)},
	              {"metadata", arg_passed(fcinfo, ARG_METADATA, TEXTARRAYOID)},
	              {"retention", arg_passed(fcinfo, ARG_RETENTION, INTERVALOID)},
	              {"description", arg_passed(fcinfo, ARG_DESCRIPTION, TEXTOID)}));
	PG_RETURN_VOID();
}

/* winnow.alter_error_profile */
SQL_FUNCTION(winnow_alter_error_profile)
{
	char *name = call_required_text(fcinfo, ARG_NAME);

	return redefine(fcinfo, profile_find(GetUserId(), name), profile_label(name),
	                winnow_add_error_profile);
}

/* winnow.drop_error_profile */
SQL_FUNCTION(winnow_drop_error_profile)
{
	char *name = call_required_text(fcinfo, ARG_NAME);
	const SqlArg *key = ARGS(arg_role(GetUserId()), arg_text(name));
	SqlResult *users = store_run(
		"SELECT s.target || '.' || s.name AS scope FROM winnow._source AS s "
		"JOIN winnow._scope AS o ON o.name = s.target WHERE (o.owner, s.error_profile) = ($1, $2)",
		key);

	if (users->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg("source \"%s\" uses %s", sql_text(users, 0, "scope"), profile_label(name)),
		        errhint("Take it away first, with winnow.alter_source."));
	if (store_run("DELETE FROM winnow._error_profile WHERE (owner, name) = ($1, $2)", key)
	        ->processed == 0)
		report_missing(profile_label(name), call_bool(fcinfo, 1, false));
	PG_RETURN_VOID();
}

/* winnow.add_error_code */
SQL_FUNCTION(winnow_add_error_code)
{
	char *code = call_required_text(fcinfo, 0);

	define("winnow._error_code", psprintf("error code \"%s\"", code), 2,
	       FIELDS({"owner", arg_role(GetUserId())}, {"code", arg_text(code)},
	              {"description", arg_text(call_required_text(fcinfo, 1))}));
	PG_RETURN_VOID();
}

/* winnow.drop_error_code */
SQL_FUNCTION(winnow_drop_error_code)
{
	char *code = call_required_text(fcinfo, 0);

	if (store_run("DELETE FROM winnow._error_code WHERE (owner, code) = ($1, $2)",
	              ARGS(arg_role(GetUserId()), arg_text(code)))
	        ->processed == 0)
		report_missing(psprintf("error code \"%s\"", code), call_bool(fcinfo, 1, false));
	PG_RETURN_VOID();
}
