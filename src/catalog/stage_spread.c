/*
 * Spreading a stage table over Citus's nodes, and making it a local one again. Rules that run as
 * SQL need the local one: they may change any column, leave it null or join it to anything.
 */
#include "postgres.h"

#include "catalog/generated.h"
#include "catalog/stage.h"
#include "catalog/stage_spread.h"
#include "pg/citus.h"
#include "pg/relation.h"
#include "pg/sql.h"

/* The table $1 and the views on it, at any remove, as "family". */
#define FAMILY                                                                                     \
	"WITH RECURSIVE family (relid) AS (SELECT $1 UNION SELECT ev_class FROM family, pg_depend, "   \
	"pg_rewrite AS r, pg_class AS v WHERE (refclassid, refobjid, classid, objid) = "               \
	"(v.tableoid, relid, r.tableoid, r.oid) AND v.oid = ev_class AND relkind = 'v') "

/* How a table is spread. */
Spread
table_spread(Oid relid)
{
	SqlResult *row;

	if (!citus_has_table(relid))
		return (Spread){0};
	row = store_run("SELECT column_to_column_name(logicalrelid, partkey) AS name, colocationid, "
	                "repmodel <> 's' AS has_copies FROM pg_dist_partition "
	                "WHERE logicalrelid = $1 AND partmethod = 'h'",
	                ARGS(arg_datum(REGCLASSOID, ObjectIdGetDatum(relid))));
	if (row->nrows == 0)
		return (Spread){0};
	return (Spread){sql_text(row, 0, "name"), sql_int(row, 0, "colocationid"),
	                sql_bool(row, 0, "has_copies")};
}

/* How a source's origin is spread. */
static Spread
origin_spread(const Source *source)
{
	return table_spread(relation_find(source->origin, AccessShareLock));
}

/* Is the stage table spread as the origin is? */
bool
stage_is_beside_origin(const Source *source)
{
	Spread stage = table_spread(stage_relation(source, AccessShareLock));
	Spread origin = origin_spread(source);

	return stage.column != NULL && origin.column != NULL && stage.group == origin.group &&
	       strcmp(stage.column, origin.column) == 0;
}

/* Runs a statement without Citus's account of it. */
static void
run_quietly(const char *sql, const SqlArg *args)
{
	SavedUserContext saved_user = user_context_enter_path(NULL);

	setting_pin("client_min_messages", "error");
	sql_run(sql, args);
	user_context_leave(saved_user);
}

/* Empties the stage table, and spreads it as the origin is. Citus sends its views to each node. */
bool
stage_spread(const Source *source)
{
	if (stage_is_beside_origin(source))
		return false;
	stage_gather(source, false);
	citus_stay_sequential();
	sql_run(psprintf("TRUNCATE %s", source->stage), NULL);
	run_quietly("SELECT pg_catalog.create_distributed_table($1::pg_catalog.regclass, $2, "
	            "colocate_with => $3)",
	            ARGS(arg_text(source->stage), arg_text(origin_spread(source).column),
	                 arg_text(source->origin)));
	/*
	 * Citus refuses this if the transaction has other connections, which could not see the table.
	 */
	run_quietly(psprintf("ALTER VIEW %s RESET (check_option)", source_push_view(source)), NULL);
	return true;
}

/* Citus makes the table and its views anew, and would drop anything else that is built on them. */
static void
require_only_views(const Source *source, const SqlArg *stage)
{
	SqlResult *others = store_run(
		FAMILY "SELECT pg_describe_object(classid, objid, 0) AS name "
			   "FROM family JOIN pg_class AS c ON c.oid = relid JOIN pg_depend AS d "
			   "ON (refclassid, refobjid) IN ((c.tableoid, relid), ('pg_type'::regclass, reltype)) "
			   "WHERE (deptype = 'n' OR (deptype = 'a' AND relkind = 'v')) "
			   "AND NOT EXISTS (SELECT FROM pg_rewrite AS r JOIN family ON relid = ev_class "
			   "WHERE (r.tableoid, r.oid, rulename) = (classid, objid, '_RETURN')) LIMIT 1",
		stage);

	if (others->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		        errmsg("%s must become a local table again, but %s depends on it", source->stage,
		               sql_text(others, 0, "name")),
		        errhint("Drop that, and make it again after the run."));
}

/* For the table and each view: its name, and the statements that restore its comment and grants. */
static SqlResult *
describe_family(const SqlArg *stage)
{
	return store_run(
		FAMILY
		"SELECT relid::regclass::text AS name, ARRAY("
		"SELECT format('COMMENT ON %s %s IS %L', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END, "
		"  relid::regclass, note) FROM obj_description(relid, 'pg_class') AS note WHERE note IS NOT NULL "
		"UNION ALL SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, relid::regclass, "
		"  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, "
		"  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END) "
		"FROM (SELECT '', relacl UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute "
		"  WHERE attrelid = relid AND NOT attisdropped) AS acls (columns, acl), aclexplode(acl) "
		"WHERE grantee <> relowner) AS statements FROM family JOIN pg_class ON oid = relid",
		stage);
}

/* Makes a spread stage table a local one. */
bool
stage_gather(const Source *source, bool keep_rows)
{
	const SqlArg *stage;
	SqlResult *family;
	ListCell *cell;

	if (!citus_is_present() || table_spread(stage_relation(source, AccessShareLock)).column == NULL)
		return false;
	stage = ARGS(arg_datum(OIDOID, ObjectIdGetDatum(stage_relation(source, AccessExclusiveLock))));
	require_only_views(source, stage);
	family = describe_family(stage);
	citus_stay_sequential();
	if (!keep_rows)
		sql_run(psprintf("TRUNCATE %s", source->stage), NULL);
	run_quietly("SELECT pg_catalog.undistribute_table($1::pg_catalog.regclass)",
	            ARGS(arg_text(source->stage)));
	for (int i = 0; i < family->nrows; i++)
	{
		generated_revoke("TABLE", sql_text(family, i, "name"));
		foreach (cell, sql_list(family, i, "statements"))
			run_quietly(lfirst(cell), NULL);
	}
	return true;
}
