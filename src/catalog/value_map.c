/* Registering value maps. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "catalog/define.h"
#include "catalog/generated.h"
#include "catalog/value_map.h"
#include "pg/args.h"
#include "pg/relation.h"

#define TABLE_MARK "A value map of pg_winnow"

/* The arguments of winnow.add_value_map. */
enum
{
	ARG_NAME,
	ARG_PAIRS,
	ARG_DESCRIPTION
};

typedef struct ValueMap
{
	const char *name;
	const char *relation;
	const char *description;
	Oid owner;
} ValueMap;

/* What messages call a map. */
static char *
map_label(const char *name)
{
	return psprintf("value map \"%s\"", name);
}

/* A map of the current user's, or NULL if the name is free. */
static ValueMap *
find_map(const char *name)
{
	SqlResult *row =
		store_run("SELECT * FROM winnow._value_map WHERE name = $1", ARGS(arg_text(name)));
	ValueMap *map = palloc(sizeof(ValueMap));

	if (row->nrows == 0)
		return NULL;
	*map = (ValueMap){name, sql_text(row, 0, "relation"), sql_text(row, 0, "description"),
	                  (Oid) sql_int(row, 0, "owner")};
	if (!has_privs_of_role(GetUserId(), map->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("%s belongs to another role", map_label(name)));
	return map;
}

/* A map that must exist. */
static ValueMap *
get_map(const char *name)
{
	ValueMap *map = find_map(name);

	if (map == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("%s does not exist", map_label(name)),
		        errhint("Register it with winnow.add_value_map."));
	return map;
}

/* A map's table, which must be its owner's. */
static Oid
map_table(const ValueMap *map, Oid owner)
{
	Oid relid = relation_require(map->relation, AccessShareLock,
	                             psprintf("the table of %s", map_label(map->name)));

	owner_require(relation_owner(relid), owner, map->relation);
	return relid;
}

/* A map's table, for a target. */
Oid
value_map_relation(const char *name, const Target *target)
{
	return map_table(get_map(name), target->scope->owner);
}

/* A map that is yet to be registered, with its table in the current schema. */
static ValueMap *
new_map(const char *name)
{
	ValueMap *map = palloc0(sizeof(ValueMap));
	Target frame = {.schema = generated_schema(map_label(name))};

	name_validate("value map", name);
	map->name = name;
	map->relation = generated_name(&frame, psprintf("vm_%s", name));
	map->owner = GetUserId();
	return map;
}

/*
 * Finds a map's table again if its schema has been renamed. If that was dropped, picks the current
 * one.
 */
static void
follow_schema(ValueMap *map)
{
	SqlResult *found = store_run(
		"SELECT (SELECT min(c.oid::regclass::text) FROM pg_class AS c WHERE relname = parts[2]::name AND relowner = $2 "
		"        AND obj_description(c.oid, 'pg_class') = '" TABLE_MARK
		"' HAVING count(*) = 1) AS relation "
		"FROM parse_ident($1) AS parts WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = parts[1]::name)",
		ARGS(arg_text(map->relation), arg_role(map->owner)));

	if (found->nrows > 0)
		map->relation = sql_is_null(found, 0, "relation") ? new_map(map->name)->relation
		                                                  : sql_text(found, 0, "relation");
}

/* Makes a map's table if there is none. One that we did not make is never written over. */
static void
build_table(const ValueMap *map, bool is_new)
{
	Oid relid = relation_find(map->relation, AccessShareLock);
	const char *mark = OidIsValid(relid) ? GetComment(relid, RelationRelationId, 0) : NULL;

	if (!OidIsValid(relid))
	{
		sql_run(psprintf("CREATE TABLE %1$s (legacy pg_catalog.text PRIMARY KEY, target "
		                 "pg_catalog.text); COMMENT ON TABLE %1$s IS '" TABLE_MARK "'",
		                 map->relation),
		        NULL);
		generated_revoke("TABLE", map->relation);
	}
	else if (is_new && (mark == NULL || strcmp(mark, TABLE_MARK) != 0))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
		        errmsg("%s is in the way of the table of %s", map->relation, map_label(map->name)),
		        errhint("Rename it, or give the value map another name."));
	map_table(map, map->owner);
}

/* Refuses anything but an object of single values. */
static void
require_pairs(SqlArg pairs)
{
	if (!sql_bool(store_run("SELECT CASE jsonb_typeof($1) WHEN 'object' THEN NOT EXISTS "
	                        "(SELECT FROM jsonb_each($1) WHERE jsonb_typeof(value) IN ('object', "
	                        "'array')) END AS valid",
	                        ARGS(pairs)),
	              0, "valid"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("pairs must be a JSON object of single values"),
		        errhint("Write it like {\"legacy value\": \"target value\"}."));
}

/* Writes entries; if they replace the map's, says how many of those were lost. */
static void
write_pairs(const ValueMap *map, SqlArg pairs, bool replace)
{
	uint64 lost = 0;

	require_pairs(pairs);
	if (replace)
		lost = sql_run(psprintf("DELETE FROM %s AS m WHERE NOT EXISTS (SELECT FROM "
		                        "jsonb_each_text($1) AS p WHERE p.key = m.legacy "
		                        "AND p.value IS NOT DISTINCT FROM m.target)",
		                        map->relation),
		               ARGS(pairs))
		           ->processed;
	sql_run(psprintf("INSERT INTO %s AS m (legacy, target) SELECT * FROM jsonb_each_text($1) "
	                 "ON CONFLICT (legacy) DO UPDATE SET target = excluded.target "
	                 "WHERE m.target IS DISTINCT FROM excluded.target",
	                 map->relation),
	        ARGS(pairs));
	if (lost > 0)
		ereport(NOTICE, errmsg("replacing the definition of %s", map_label(map->name)),
		        errdetail("Entries changed or removed: " UINT64_FORMAT ".", lost),
		        errhint("winnow.alter_value_map adds entries and keeps the others."));
}

/* Becomes a map's owner. */
static SavedUserContext
map_enter(const ValueMap *map)
{
	return user_context_enter(map->owner, &(Settings){.search_path = "pg_catalog, pg_temp"});
}

/* Stores a map, with the pairs of the call if it has any. */
static void
store_map(ValueMap *map, FunctionCallInfo fcinfo, bool is_new, bool replace)
{
	const char *registered = map->relation;
	SavedUserContext saved_user;

	follow_schema(map);
	saved_user = map_enter(map);
	build_table(map, is_new || map->relation != registered);
	if (!PG_ARGISNULL(ARG_PAIRS))
		write_pairs(map, arg_passed(fcinfo, ARG_PAIRS, JSONBOID), replace);
	user_context_leave(saved_user);
	define("winnow._value_map", replace ? map_label(map->name) : NULL, 1,
	       FIELDS({"name", arg_text(map->name)}, {"owner", arg_role(map->owner)},
	              {"relation", arg_text(map->relation)},
	              {"description", arg_text(map->description)}));
}

/* winnow.add_value_map */
SQL_FUNCTION(winnow_add_value_map)
{
	char *name = call_required_text(fcinfo, ARG_NAME);
	ValueMap *known = find_map(name);
	ValueMap *map = known ? known : new_map(name);

	map->description = call_text(fcinfo, ARG_DESCRIPTION);
	store_map(map, fcinfo, known == NULL, true);
	PG_RETURN_VOID();
}

/* winnow.alter_value_map */
SQL_FUNCTION(winnow_alter_value_map)
{
	ValueMap *map = get_map(call_required_text(fcinfo, ARG_NAME));

	if (!PG_ARGISNULL(ARG_DESCRIPTION))
		map->description = call_text(fcinfo, ARG_DESCRIPTION);
	store_map(map, fcinfo, false, false);
	PG_RETURN_VOID();
}

/* Refuses to drop a map that a field uses. */
static void
require_unused(const char *name)
{
	SqlResult *user =
		store_run("SELECT field, target || '.' || source AS scope FROM winnow._mapping "
	              "WHERE value_map = $1 ORDER BY scope, field LIMIT 1",
	              ARGS(arg_text(name)));

	if (user->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg("%s is used by field \"%s\" of source \"%s\"", map_label(name),
		               sql_text(user, 0, "field"), sql_text(user, 0, "scope")),
		        errhint("Remove that with winnow.drop_map first."));
}

/* winnow.drop_value_map */
SQL_FUNCTION(winnow_drop_value_map)
{
	char *name = call_required_text(fcinfo, ARG_NAME);
	ValueMap *map = find_map(name);
	SavedUserContext saved_user;

	if (map == NULL)
	{
		report_missing(map_label(name), call_bool(fcinfo, 1, false));
		PG_RETURN_VOID();
	}
	require_unused(name);
	saved_user = map_enter(map);
	generated_drop("TABLE", map->relation);
	user_context_leave(saved_user);
	store_run("DELETE FROM winnow._value_map WHERE name = $1", ARGS(arg_text(name)));
	PG_RETURN_VOID();
}
