/*
 * Reading a remote table's definition from its server's catalog. The queries run on PostgreSQL 12
 * and later, so they read the columns that came since through to_jsonb.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/foreign_table.h"
#include "pg/relation.h"
#include "pg/remote_catalog.h"
#include "pg/remote_query.h"
#include "pg/subtransaction.h"
#include "pg/text.h"

/* A database's locale, as one text that both servers spell alike. */
#define LOCALE_QUERY                                                                               \
	"SELECT concat_ws(' ', encoding, replace(lower(datcollate || ' ' || datctype), '-', ''), "     \
	"nullif(j ->> 'datlocprovider', 'c'), j ->> 'daticulocale', j ->> 'datlocale') AS locale "     \
	"FROM pg_database AS d, to_jsonb(d) AS j WHERE datname = current_database()"

typedef struct Reading
{
	RemoteTable *table;
	RemoteName name;
	Oid remote_relid;
} Reading;

static SqlResult *
ask(const Reading *reading, TupleDesc columns, const char *sql)
{
	return remote_query(reading->name.server, columns, sql);
}

static bool
run_query(void *sql)
{
	sql_run(sql, NULL);
	return true;
}

/* May the current user read some columns of a foreign table, both here and on the other server? */
static bool
is_readable(Oid relid, const List *columns)
{
	List *names = NIL;
	ErrorData *error;
	ListCell *cell;

	foreach (cell, columns)
		names = lappend(names, get_attname(relid, (AttrNumber) (lfirst_int(cell) + 1), false));
	error =
		subtransaction_try(run_query, psprintf("SELECT %s FROM ONLY %s LIMIT 1",
	                                           identifiers_join(names), relation_qualified(relid)));
	if (error != NULL && error->sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE)
		ReThrowError(error);
	return error == NULL;
}

/* The columns of a foreign table, but for the dropped ones. */
static List *
all_columns(Oid relid)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, desc_names(relation_columns(relid)))
		columns = lappend_int(columns, get_attnum(relid, lfirst(cell)) - 1);
	return columns;
}

/* The one that stands for a remote column, or -1. */
static int
local_column(Oid relid, const char *remote_name)
{
	ListCell *cell;

	foreach (cell, all_columns(relid))
		if (strcmp(foreign_remote_column(relid, lfirst_int(cell)), remote_name) == 0)
			return lfirst_int(cell);
	return -1;
}

/* The same for several; NIL if one is missing. */
static List *
local_columns(Oid relid, const List *remote_names)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, remote_names)
		columns = lappend_int(columns, local_column(relid, lfirst(cell)));
	return list_member_int(columns, -1) ? NIL : columns;
}

/* In these locales, the small letter for I is not i. */
static bool
is_turkic(const char *locale)
{
	return strstr(locale, " tr") != NULL || strstr(locale, " az") != NULL;
}

static void
read_table(Reading *reading)
{
	RemoteTable *table = reading->table;
	const char *here = sql_text(sql_run(LOCALE_QUERY, NULL), 0, "locale");
	const char *there;
	SqlResult *found = ask(
		reading, desc_of("relid", OIDOID, "is_view", BOOLOID, "locale", TEXTOID, NULL),
		psprintf(
			"SELECT c.oid, relkind = 'v', (" LOCALE_QUERY ") FROM pg_class AS c "
			"JOIN pg_namespace AS n ON n.oid = relnamespace WHERE nspname = %s AND relname = %s",
			quote_literal_cstr(reading->name.schema), quote_literal_cstr(reading->name.table)));

	if (found->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("%s, the remote table of %s, does not exist",
		               quote_qualified_identifier(reading->name.schema, reading->name.table),
		               relation_qualified(table->relid)));
	reading->remote_relid = (Oid) sql_int(found, 0, "relid");
	table->is_view = sql_bool(found, 0, "is_view");
	there = sql_text(found, 0, "locale");
	table->sorts_alike = strcmp(here, there) == 0;
	table->reads_ascii_alike = !is_turkic(here) && !is_turkic(there);
}

/* Only a built-in type has the same OID on every server. */
static Oid
known_type(Oid type)
{
	return type < FirstGenbkiObjectId && SearchSysCacheExists1(TYPEOID, ObjectIdGetDatum(type))
	           ? type
	           : InvalidOid;
}

/* Adds the constraints of a row that has their names and their SQL. */
static void
add_checks(RemoteTable *table, const SqlResult *rows, int row, const char *of_column)
{
	List *names = sql_list(rows, row, "check_names");
	List *texts = sql_list(rows, row, "checks");

	for (int i = 0; i < list_length(names); i++)
	{
		RemoteCheck *check = palloc(sizeof(RemoteCheck));

		*check = (RemoteCheck){list_nth(names, i), list_nth(texts, i), of_column};
		table->checks = lappend(table->checks, check);
	}
}

/* The query for such a row, of the CHECK constraints that meet a condition. */
static char *
checks_query(const char *condition)
{
	return psprintf(
		"SELECT array_agg(conname ORDER BY conname, oid) AS check_names, "
		"array_agg(pg_get_expr(conbin, conrelid) ORDER BY conname, oid) AS checks FROM pg_constraint AS k "
		"WHERE contype = 'c' AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false' AND %s",
		condition);
}

static void
read_checks(const Reading *reading)
{
	add_checks(reading->table,
	           ask(reading, desc_of("check_names", TEXTARRAYOID, "checks", TEXTARRAYOID, NULL),
	               checks_query(psprintf("conrelid = %u", reading->remote_relid))),
	           0, NULL);
}

/* Follows each column's domains down to their base type, and gathers what they demand. */
static void
read_columns(const Reading *reading)
{
	RemoteTable *table = reading->table;
	SqlResult *rows = ask(
		reading,
		desc_of("name", TEXTOID, "type", OIDOID, "typmod", INT4OID, "is_required", BOOLOID,
	            "fills_itself", BOOLOID, "is_plain", BOOLOID, "type_name", TEXTOID, "constant",
	            TEXTOID, "labels", TEXTARRAYOID, "check_names", TEXTARRAYOID, "checks",
	            TEXTARRAYOID, NULL),
		psprintf(
			"WITH RECURSIVE typed (name, type, typmod, is_required, fills_itself, is_plain, domains) AS ("
			"  SELECT attname, atttypid, atttypmod, attnotnull, atthasdef OR attidentity <> '', "
			"    attcollation IN (0, 100), '{}'::oid[] "
			"  FROM pg_attribute WHERE attrelid = %1$u AND attnum > 0 AND NOT attisdropped "
			"  UNION ALL SELECT name, typbasetype, typtypmod, is_required OR typnotnull, "
			"    fills_itself OR typdefault IS NOT NULL, is_plain, domains || type "
			"  FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd') "
			"SELECT name, type, typmod, is_required, fills_itself, is_plain, format_type(type, NULL), "
			"  (SELECT coalesce(replace(m[1], '''''', ''''), m[2]) FROM pg_attrdef, pg_attribute, "
			"     regexp_match(pg_get_expr(adbin, adrelid), '^(?:''(.*)''::[^'']*|(true|false|[0-9.]+))$') AS m "
			"   WHERE (adrelid, adnum, attname, attrelid) = (attrelid, attnum, name, %1$u)), "
			"  ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder), demands.* "
			"FROM typed JOIN pg_type AS t ON t.oid = type, LATERAL (%2$s) AS demands WHERE typtype <> 'd'",
			reading->remote_relid, checks_query("contypid = ANY (domains)")));
	ListCell *cell;

	for (int row = 0; row < rows->nrows; row++)
	{
		const char *name = sql_text(rows, row, "name");

		foreach (cell, all_columns(table->relid))
			if (strcmp(foreign_remote_column(table->relid, lfirst_int(cell)), name) == 0)
				table->columns[lfirst_int(cell)] = (RemoteColumn){
					.holder = psprintf("the remote %s.%s", reading->name.table, name),
					.name = name,
					.type = known_type((Oid) sql_int(rows, row, "type")),
					.typmod = (int32) sql_int(rows, row, "typmod"),
					.type_name = sql_text(rows, row, "type_name"),
					.labels = sql_list(rows, row, "labels"),
					.is_required = sql_bool(rows, row, "is_required"),
					.fills_itself = sql_bool(rows, row, "fills_itself"),
					.constant = sql_text(rows, row, "constant")};
		table->sorts_alike &= sql_bool(rows, row, "is_plain");
		table->reads_ascii_alike &= sql_bool(rows, row, "is_plain");
		add_checks(table, rows, row, name);
	}
}

/* Those of the table's partitions count too. */
static void
read_triggers(const Reading *reading)
{
	SqlResult *rows = ask(
		reading,
		desc_of("type", INT4OID, "language", TEXTOID, "source", TEXTOID, "argument", TEXTOID, NULL),
		psprintf(
			"SELECT tgtype, lanname, prosrc, CASE WHEN tgnargs > 0 THEN convert_from("
			"  substr(tgargs, 1, position(decode('00', 'hex') IN tgargs) - 1), getdatabaseencoding()) END "
			"FROM pg_trigger JOIN pg_proc AS p ON p.oid = tgfoid JOIN pg_language AS l ON l.oid = prolang "
			"WHERE tgrelid IN (SELECT %1$u::oid UNION SELECT relid FROM pg_partition_tree(%1$u)) "
			"AND tgenabled <> 'D' AND tgtype::integer & %2$d = %2$d",
			reading->remote_relid, TRIGGER_TYPE_ROW | TRIGGER_TYPE_BEFORE));

	for (int i = 0; i < rows->nrows; i++)
	{
		RemoteTrigger *trigger = palloc(sizeof(RemoteTrigger));

		*trigger = (RemoteTrigger){(int16) sql_int(rows, i, "type"), sql_text(rows, i, "language"),
		                           sql_text(rows, i, "source"), sql_text(rows, i, "argument")};
		reading->table->before_triggers = lappend(reading->table->before_triggers, trigger);
	}
}

/* The columns that the remote table has. */
static List *
mapped_columns(const RemoteTable *table)
{
	List *columns = NIL;

	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].name != NULL)
			columns = lappend_int(columns, i);
	return columns;
}

static void
read_unique_keys(const Reading *reading)
{
	RemoteTable *table = reading->table;
	SqlResult *rows = ask(
		reading,
		desc_of("name", TEXTOID, "columns", TEXTARRAYOID, "values", TEXTARRAYOID, "predicate",
	            TEXTOID, "nulls_match", BOOLOID, NULL),
		psprintf(
			"SELECT relname, columns, parts, pg_get_expr(indpred, indrelid), "
			"  coalesce(to_jsonb(i) ->> 'indnullsnotdistinct' = 'true', false) "
			"FROM pg_index AS i JOIN pg_class AS c ON c.oid = indexrelid, LATERAL ("
			"  SELECT array_agg(coalesce(attname, '') ORDER BY n) AS columns, "
			"    array_agg(pg_get_indexdef(indexrelid, n, false) ORDER BY n) AS parts "
			"  FROM generate_series(1, indnkeyatts) AS n "
			"  LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n - 1]) AS key "
			"WHERE indrelid = %u AND indisunique AND indisvalid AND NOT indisexclusion "
			"ORDER BY indisprimary DESC, indexrelid",
			reading->remote_relid));

	for (int i = 0; i < rows->nrows; i++)
	{
		RemoteUnique *key = palloc(sizeof(RemoteUnique));

		*key = (RemoteUnique){sql_text(rows, i, "name"),
		                      local_columns(table->relid, sql_list(rows, i, "columns")),
		                      sql_list(rows, i, "values"), sql_text(rows, i, "predicate"),
		                      sql_bool(rows, i, "nulls_match")};
		if (is_readable(table->relid,
		                remote_unique_is_plain(key) ? key->columns : mapped_columns(table)))
			table->unique_keys = lappend(table->unique_keys, key);
	}
}

/* Finds a foreign table through which the parent of a foreign key can be read. */
static bool
find_parent(const Reading *reading, RemoteReference *key, const SqlResult *keys, int row)
{
	SqlResult *tables = sql_run(
		"SELECT ftrelid FROM pg_foreign_table JOIN pg_class AS c ON c.oid = ftrelid "
		"WHERE ftserver = $1 AND relnamespace <> 'winnow'::regnamespace ORDER BY ftrelid <> $2, ftrelid",
		ARGS(arg_datum(OIDOID, ObjectIdGetDatum(reading->name.server)),
	         arg_datum(OIDOID, ObjectIdGetDatum(reading->table->relid))));

	for (int i = 0; i < tables->nrows; i++)
	{
		RemoteName name;

		key->parent = (Oid) sql_int(tables, i, "ftrelid");
		name = foreign_remote_name(key->parent);
		if (strcmp(name.schema, sql_text(keys, row, "schema")) != 0 ||
		    strcmp(name.table, sql_text(keys, row, "table")) != 0)
			continue;
		key->parent_columns = local_columns(key->parent, sql_list(keys, row, "parent_columns"));
		if (key->parent_columns != NIL && is_readable(key->parent, key->parent_columns))
			return true;
	}
	return false;
}

/* A policy may hide a parent from us that the key itself would find. */
static void
read_foreign_keys(const Reading *reading)
{
	RemoteTable *table = reading->table;
	SqlResult *rows = ask(
		reading,
		desc_of("name", TEXTOID, "schema", TEXTOID, "table", TEXTOID, "columns", TEXTARRAYOID,
	            "parent_columns", TEXTARRAYOID, "parent_type", OIDOID, NULL),
		psprintf(
			"SELECT conname, nspname, relname, key.* FROM pg_constraint AS k "
			"JOIN pg_class AS c ON c.oid = confrelid JOIN pg_namespace AS s ON s.oid = relnamespace, LATERAL ("
			"  SELECT array_agg(a.attname ORDER BY n), array_agg(p.attname ORDER BY n), min(p.atttypid) FILTER (WHERE n = 1) "
			"  FROM generate_subscripts(conkey, 1) AS n "
			"  JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (conrelid, conkey[n]) "
			"  JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (confrelid, confkey[n])) AS key "
			"WHERE conrelid = %u AND contype = 'f' AND NOT row_security_active(confrelid) "
			"AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = k.conparentid AND conrelid = k.conrelid) "
			"AND NOT (to_jsonb(k) @> '{\"conenforced\": false}' OR to_jsonb(k) @> '{\"conperiod\": true}') "
			"ORDER BY conname",
			reading->remote_relid));

	for (int i = 0; i < rows->nrows; i++)
	{
		RemoteReference *key = palloc(sizeof(RemoteReference));

		*key =
			(RemoteReference){.name = sql_text(rows, i, "name"),
		                      .columns = local_columns(table->relid, sql_list(rows, i, "columns")),
		                      .parent_type = known_type((Oid) sql_int(rows, i, "parent_type"))};
		if (key->columns != NIL && find_parent(reading, key, rows, i))
			table->foreign_keys = lappend(table->foreign_keys, key);
	}
}

static void
read_cascades(const Reading *reading)
{
	SqlResult *rows =
		ask(reading, desc_of("name", TEXTOID, "is_own", BOOLOID, NULL),
	        psprintf("SELECT conname, conrelid = confrelid FROM pg_constraint WHERE confrelid = %u "
	                 "AND confdeltype IN ('c', 'n', 'd') ORDER BY 2, 1 LIMIT 1",
	                 reading->remote_relid));

	if (rows->nrows == 0)
		return;
	reading->table->cascading_key = sql_text(rows, 0, "name");
	reading->table->cascades_only_within = sql_bool(rows, 0, "is_own");
}

/* It returns false, so that the foreign tables that its queries made are rolled back. */
static bool
read_definition(void *arg)
{
	RemoteTable *table = arg;
	Reading reading = {.table = table, .name = foreign_remote_name(table->relid)};
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");

	read_table(&reading);
	read_columns(&reading);
	read_checks(&reading);
	read_triggers(&reading);
	read_unique_keys(&reading);
	read_foreign_keys(&reading);
	read_cascades(&reading);
	user_context_leave(saved_user);
	return false;
}

RemoteTable
remote_catalog_read(Oid relid)
{
	Relation relation = table_open(relid, AccessShareLock);
	RemoteTable table = {.relid = relid, .ncolumns = RelationGetNumberOfAttributes(relation)};
	ErrorData *error;

	table_close(relation, NoLock);
	table.columns = palloc0(sizeof(RemoteColumn) * table.ncolumns);
	error = subtransaction_try(read_definition, &table);
	if (error != NULL)
		ReThrowError(error);
	return table;
}
