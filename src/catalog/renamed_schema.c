/* Putting a schema's new name into the definitions that hold its old one. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"

#include "catalog/renamed_schema.h"
#include "pg/args.h"

/* Changes the definitions of some locked scopes, and some value maps. */
static void
rename_in(const List *scopes, const List *value_maps, const char *old_name, const char *new_name)
{
	store_run("SELECT winnow._rename_schema($1, $2, $3, $4)",
	          ARGS(arg_list(scopes), arg_list(value_maps), arg_text(old_name), arg_text(new_name)));
}

void
target_follow_schema(const char *name)
{
	/* Two such tables would leave the new name in doubt. */
	SqlResult *moved = store_run(
		"SELECT DISTINCT schema_name, nspname::text, ARRAY(SELECT value_map FROM winnow._mapping WHERE target = $1 "
		"                                                  AND value_map IS NOT NULL ORDER BY 1) AS value_maps "
		"FROM winnow._target AS t JOIN winnow._scope AS o USING (name) JOIN winnow._source AS s ON s.target = t.name "
		"JOIN pg_class AS c ON relname = (parse_ident(stage))[2]::name AND pg_has_role(relowner, o.owner, 'MEMBER') "
		"JOIN pg_namespace AS n ON n.oid = relnamespace "
		"WHERE t.name = $1 AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = schema_name::name) "
		"AND NOT EXISTS (SELECT FROM winnow._source WHERE stage = c.oid::regclass::text)",
		ARGS(arg_text(name)));

	if (moved->nrows == 1)
		rename_in(list_make1(unconstify(char *, name)), sql_list(moved, 0, "value_maps"),
		          sql_text(moved, 0, "schema_name"), sql_text(moved, 0, "nspname"));
}

Target *
target_get_for_edit(const char *name)
{
	target_follow_schema(target_of_scope(name, true, NULL)->name);
	return target_get(name);
}

/* The names in one of our tables whose owner's rights the current user has. */
static List *
own_names(const char *table)
{
	return sql_list(
		store_run(
			psprintf(
				"SELECT ARRAY(SELECT name FROM %s WHERE pg_has_role($1, owner, 'USAGE') ORDER BY 1) AS names",
				table),
			ARGS(arg_role(GetUserId()))),
		0, "names");
}

/* winnow.rename_schema(old_name, new_name) */
SQL_FUNCTION(winnow_rename_schema)
{
	const char *old_name = call_required_text(fcinfo, 0);
	const char *new_name = call_required_text(fcinfo, 1);
	List *scopes = own_names("winnow._scope");
	ListCell *cell;

	if (!OidIsValid(get_namespace_oid(new_name, true)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
		        errmsg("schema \"%s\" does not exist", new_name),
		        errhint("Rename the schema itself first, with ALTER SCHEMA."));
	foreach (cell, scopes)
		scope_lock_for_edit(scope_get(lfirst(cell)));
	rename_in(scopes, own_names("winnow._value_map"), old_name, new_name);
	PG_RETURN_VOID();
}
