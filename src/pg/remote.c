/*
 * The definition of the table behind a foreign table of postgres_fdw. The other server's catalog is
 * read through foreign tables of our own, in a subtransaction that is rolled back. That uses the
 * connection which also writes the rows; a second one could wait for the locks of the first.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"
#include "pg/subtransaction.h"
#include "pg/text.h"

/*
 * postgres_fdw fetches a whole table to join it with rows of ours. A larger one checks its keys
 * itself.
 */
#define MAX_SMALL_ROWS 100000

typedef struct CatalogColumn
{
	const char *name;
	Oid type;
} CatalogColumn;

#define COLUMNS(...) ((const CatalogColumn[]){__VA_ARGS__, {NULL, InvalidOid}})

typedef struct Reading
{
	RemoteTable *table;
	RemoteName name;
	Oid remote_relid;

	/* Our foreign tables for the parts of the catalog that several queries read. */
	const char *pg_class;
	const char *pg_namespace;
	const char *pg_attribute;
} Reading;

typedef struct KnownTable
{
	Oid user;
	RemoteTable table;
} KnownTable;

/* In TopTransactionContext. */
static List *known_tables;

/* Makes a foreign table for some columns of a remote catalog, and returns its name. */
static const char *
open_catalog(const Reading *reading, const char *schema, const char *table,
             const CatalogColumn *columns)
{
	List *definitions = NIL;

	for (; columns->name != NULL; columns++)
		definitions =
			lappend(definitions, makeColumnDef(columns->name, columns->type, -1, InvalidOid));
	return relation_qualified(foreign_create_transient(
		&(RemoteName){reading->name.server, schema, table}, definitions, NIL, GetUserId()));
}

static SqlArg
arg_oid(Oid value)
{
	return arg_datum(OIDOID, ObjectIdGetDatum(value));
}

static SqlResult *
read_class(const Reading *reading, const char *condition, const SqlArg *args)
{
	return sql_run(
		psprintf("SELECT c.oid::bigint AS relid, nspname, relname, relkind = 'v' AS is_view, "
	             "reltuples <= %d AND NOT relrowsecurity AS is_small "
	             "FROM %s AS c JOIN %s AS n ON n.oid = relnamespace WHERE %s",
	             MAX_SMALL_ROWS, reading->pg_class, reading->pg_namespace, condition),
		args);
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

/* The column of a foreign table that stands for a remote column, or -1. */
static int
local_column(Oid relid, const char *remote_name)
{
	ListCell *cell;

	foreach (cell, desc_names(relation_columns(relid)))
	{
		int column = get_attnum(relid, lfirst(cell)) - 1;

		if (strcmp(foreign_remote_column(relid, column), remote_name) == 0)
			return column;
	}
	return -1;
}

/* The columns of a foreign table for some numbers of remote columns; NIL if one is missing. */
static List *
local_columns(const Reading *reading, Oid relid, Oid remote_relid, const List *numbers)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, numbers)
	{
		const char *name = sql_text(
			sql_run(
				psprintf(
					"SELECT (SELECT attname FROM %s WHERE attrelid = $1 AND attnum = $2) AS name",
					reading->pg_attribute),
				ARGS(arg_oid(remote_relid), arg_int(pg_strtoint32(lfirst(cell))))),
			0, "name");
		int column = name ? local_column(relid, name) : -1;

		if (column < 0)
			return NIL;
		columns = lappend_int(columns, column);
	}
	return columns;
}

/* Resolves domains and enums. Only a built-in type has the same OID on every server. */
static void
read_user_types(const Reading *reading)
{
	const RemoteTable *table = reading->table;
	const char *pg_type = NULL;

	for (RemoteColumn *column = table->columns; column < table->columns + table->ncolumns; column++)
		while (column->type >= FirstGenbkiObjectId)
		{
			SqlArg oid = arg_oid(column->type);
			SqlResult *type;

			if (pg_type == NULL)
				pg_type = open_catalog(reading, "pg_catalog", "pg_type",
				                       COLUMNS({"oid", OIDOID}, {"typtype", CHAROID},
				                               {"typbasetype", OIDOID}, {"typtypmod", INT4OID},
				                               {"typnotnull", BOOLOID}, {"typdefault", TEXTOID}));
			type = sql_run(
				psprintf("SELECT *, typtype = 'e' AS is_enum FROM %s WHERE oid = $1", pg_type),
				ARGS(oid));
			column->type = (Oid) sql_int(type, 0, "typbasetype");
			column->typmod = (int32) sql_int(type, 0, "typtypmod");
			column->is_required |= sql_bool(type, 0, "typnotnull");
			column->fills_itself |= !sql_is_null(type, 0, "typdefault");
			if (sql_bool(type, 0, "is_enum"))
				column->labels = sql_list(
					sql_run(
						psprintf(
							"SELECT ARRAY(SELECT enumlabel FROM %s WHERE enumtypid = $1 ORDER BY enumsortorder) AS labels",
							open_catalog(reading, "pg_catalog", "pg_enum",
				                         COLUMNS({"enumtypid", OIDOID}, {"enumlabel", TEXTOID},
				                                 {"enumsortorder", FLOAT4OID}))),
						ARGS(oid)),
					0, "labels");
		}
}

static void
read_columns(const Reading *reading)
{
	RemoteTable *table = reading->table;
	SqlResult *rows = sql_run(
		psprintf(
			"SELECT *, atthasdef OR attidentity <> '' AS fills_itself, attcollation IN (0, 100) AS is_plain "
			"FROM %s WHERE attrelid = $1 AND attnum > 0",
			reading->pg_attribute),
		ARGS(arg_oid(reading->remote_relid)));

	for (int i = 0; i < table->ncolumns; i++)
	{
		const char *name = SearchSysCacheExistsAttName(
							   table->relid, get_attname(table->relid, (AttrNumber) (i + 1), false))
		                       ? foreign_remote_column(table->relid, i)
		                       : "";

		for (int row = 0; row < rows->nrows; row++)
		{
			if (strcmp(sql_text(rows, row, "attname"), name) != 0)
				continue;
			table->columns[i] =
				(RemoteColumn){.holder = psprintf("the remote %s.%s", reading->name.table, name),
			                   .name = name,
			                   .type = (Oid) sql_int(rows, row, "atttypid"),
			                   .typmod = (int32) sql_int(rows, row, "atttypmod"),
			                   .is_required = sql_bool(rows, row, "attnotnull"),
			                   .fills_itself = sql_bool(rows, row, "fills_itself")};
			table->sorts_alike &= sql_bool(rows, row, "is_plain");
		}
	}
	read_user_types(reading);
	for (int i = 0; i < table->ncolumns; i++)
		if (!SearchSysCacheExists1(TYPEOID, ObjectIdGetDatum(table->columns[i].type)))
			table->columns[i].type = InvalidOid;
}

static bool
has_before_trigger(const Reading *reading)
{
	const char *pg_trigger =
		open_catalog(reading, "pg_catalog", "pg_trigger",
	                 COLUMNS({"tgrelid", OIDOID}, {"tgtype", INT2OID}, {"tgenabled", CHAROID}));

	return sql_run(
			   psprintf(
				   "SELECT FROM %1$s WHERE tgrelid = $1 AND tgenabled <> 'D' AND tgtype::integer & %2$d = %2$d",
				   pg_trigger, TRIGGER_TYPE_ROW | TRIGGER_TYPE_BEFORE),
			   ARGS(arg_oid(reading->remote_relid)))
	           ->nrows > 0;
}

/* The remote database is the one that the information schema names. */
static bool
has_our_locale(const Reading *reading, const char *database)
{
	const char *pg_database = open_catalog(reading, "pg_catalog", "pg_database",
	                                       COLUMNS({"datname", TEXTOID}, {"encoding", INT4OID},
	                                               {"datcollate", TEXTOID}, {"datctype", TEXTOID}));

	return sql_run(
			   psprintf(
				   "SELECT FROM %s AS there JOIN pg_database AS here USING (encoding, datcollate, datctype) "
				   "WHERE there.datname = $1 AND here.datname = current_database()",
				   pg_database),
			   ARGS(arg_text(database)))
	           ->nrows > 0;
}

/*
 * postgres_fdw sends no call of pg_get_constraintdef, so the text comes from the information
 * schema. That knows a constraint by its schema and name alone, so one whose name is used twice is
 * left out.
 */
static void
read_checks(const Reading *reading)
{
	RemoteTable *table = reading->table;
	SqlResult *rows = sql_run(
		psprintf(
			"WITH clause AS MATERIALIZED (SELECT * FROM %s WHERE constraint_schema = $1), "
			"owned AS MATERIALIZED (SELECT constraint_name FROM %s WHERE table_schema = $1 AND table_name = $2), "
			"own AS MATERIALIZED (SELECT constraint_name, table_catalog FROM %s WHERE table_schema = $1 AND table_name = $2 "
			"                     AND constraint_type = 'CHECK' AND enforced = 'YES') "
			"SELECT constraint_name, table_catalog, regexp_replace(min(check_clause), '( NO INHERIT)?( NOT VALID)?$', '') AS sql "
			"FROM own JOIN owned USING (constraint_name) JOIN clause USING (constraint_name) "
			"GROUP BY 1, 2 HAVING count(DISTINCT check_clause) = 1 ORDER BY 1",
			open_catalog(reading, "information_schema", "check_constraints",
	                     COLUMNS({"constraint_schema", TEXTOID}, {"constraint_name", TEXTOID},
	                             {"check_clause", TEXTOID})),
			open_catalog(reading, "information_schema", "constraint_column_usage",
	                     COLUMNS({"table_schema", TEXTOID}, {"table_name", TEXTOID},
	                             {"constraint_name", TEXTOID})),
			open_catalog(reading, "information_schema", "table_constraints",
	                     COLUMNS({"table_catalog", TEXTOID}, {"table_schema", TEXTOID},
	                             {"table_name", TEXTOID}, {"constraint_name", TEXTOID},
	                             {"constraint_type", TEXTOID}, {"enforced", TEXTOID}))),
		ARGS(arg_text(reading->name.schema), arg_text(reading->name.table)));

	for (int i = 0; i < rows->nrows; i++)
	{
		RemoteCheck *check = palloc(sizeof(RemoteCheck));

		*check = (RemoteCheck){sql_text(rows, i, "constraint_name"), sql_text(rows, i, "sql")};
		table->checks = lappend(table->checks, check);
	}
	table->sorts_alike &=
		rows->nrows > 0 && has_our_locale(reading, sql_text(rows, 0, "table_catalog"));
}

/*
 * A key from a row that has its name and its columns' numbers; NULL if the foreign table lacks one.
 */
static RemoteKey *
key_of(const Reading *reading, const SqlResult *rows, int row)
{
	RemoteKey *key = palloc0(sizeof(RemoteKey));

	key->name = sql_text(rows, row, "name");
	key->columns = local_columns(reading, reading->table->relid, reading->remote_relid,
	                             sql_list(rows, row, "numbers"));
	return key->columns != NIL ? key : NULL;
}

/* Reads the unique indexes that are on plain columns and cover every row. */
static void
read_unique_keys(const Reading *reading)
{
	RemoteTable *table = reading->table;
	SqlResult *rows = sql_run(
		psprintf(
			"SELECT (SELECT relname FROM %s WHERE oid = indexrelid) AS name, (string_to_array(indkey, ' '))[1:indnkeyatts] AS numbers "
			"FROM %s WHERE indrelid = $1 AND indisunique AND indisvalid AND NOT indisexclusion AND indpred IS NULL "
			"ORDER BY indisprimary DESC, indexrelid",
			reading->pg_class,
			open_catalog(reading, "pg_catalog", "pg_index",
	                     COLUMNS({"indexrelid", OIDOID}, {"indrelid", OIDOID},
	                             {"indnkeyatts", INT2OID}, {"indisunique", BOOLOID},
	                             {"indisprimary", BOOLOID}, {"indisexclusion", BOOLOID},
	                             {"indisvalid", BOOLOID}, {"indkey", TEXTOID},
	                             {"indpred", TEXTOID}))),
		ARGS(arg_oid(reading->remote_relid)));

	for (int i = 0; i < rows->nrows; i++)
	{
		RemoteKey *key = key_of(reading, rows, i);

		if (key != NULL && is_readable(table->relid, key->columns))
			table->unique_keys = lappend(table->unique_keys, key);
	}
}

/* Finds a foreign table through which the parent of a foreign key can be read whole. */
static bool
find_parent(const Reading *reading, RemoteKey *key, Oid remote_parent, const List *numbers)
{
	SqlResult *parent = read_class(reading, "c.oid = $1", ARGS(arg_oid(remote_parent)));
	SqlResult *tables = sql_run(
		"SELECT ftrelid FROM pg_foreign_table JOIN pg_class AS c ON c.oid = ftrelid "
		"WHERE ftserver = $1 AND relnamespace <> 'winnow'::regnamespace ORDER BY ftrelid <> $2, ftrelid",
		ARGS(arg_oid(reading->name.server), arg_oid(reading->table->relid)));

	for (int i = 0; i < tables->nrows && sql_bool(parent, 0, "is_small"); i++)
	{
		RemoteName name;

		key->parent = (Oid) sql_int(tables, i, "ftrelid");
		name = foreign_remote_name(key->parent);
		if (strcmp(name.schema, sql_text(parent, 0, "nspname")) != 0 ||
		    strcmp(name.table, sql_text(parent, 0, "relname")) != 0)
			continue;
		key->parent_columns = local_columns(reading, key->parent, remote_parent, numbers);
		if (key->parent_columns != NIL && is_readable(key->parent, key->parent_columns))
			return true;
	}
	return false;
}

static void
read_foreign_keys(const Reading *reading)
{
	RemoteTable *table = reading->table;
	SqlResult *rows = sql_run(
		psprintf(
			"SELECT conname AS name, conkey::text[] AS numbers, confrelid, confkey::text[] AS parent_numbers "
			"FROM %s WHERE conrelid = $1 AND contype = 'f' AND conparentid = 0 AND convalidated ORDER BY conname",
			open_catalog(reading, "pg_catalog", "pg_constraint",
	                     COLUMNS({"conname", TEXTOID}, {"contype", CHAROID}, {"conrelid", OIDOID},
	                             {"conparentid", OIDOID}, {"convalidated", BOOLOID},
	                             {"conkey", INT2ARRAYOID}, {"confrelid", OIDOID},
	                             {"confkey", INT2ARRAYOID}))),
		ARGS(arg_oid(reading->remote_relid)));

	for (int i = 0; i < rows->nrows; i++)
	{
		RemoteKey *key = key_of(reading, rows, i);

		if (key != NULL && find_parent(reading, key, (Oid) sql_int(rows, i, "confrelid"),
		                               sql_list(rows, i, "parent_numbers")))
			table->foreign_keys = lappend(table->foreign_keys, key);
	}
}

static void
read_cascades(Reading *reading)
{
	SqlResult *rows =
		sql_run(psprintf("SELECT conname, conrelid = $1 AS is_own FROM %s WHERE confrelid = $1 "
	                     "AND confdeltype IN ('c', 'n', 'd') ORDER BY is_own, conname LIMIT 1",
	                     open_catalog(reading, "pg_catalog", "pg_constraint",
	                                  COLUMNS({"conname", TEXTOID}, {"conrelid", OIDOID},
	                                          {"confrelid", OIDOID}, {"confdeltype", CHAROID}))),
	            ARGS(arg_oid(reading->remote_relid)));

	if (rows->nrows == 0)
		return;
	reading->table->cascading_key = sql_text(rows, 0, "conname");
	reading->table->cascades_only_within = sql_bool(rows, 0, "is_own");
}

/*
 * Fills in a definition. It returns false, so that the foreign tables that it made are rolled back.
 */
static bool
read_definition(void *arg)
{
	RemoteTable *table = arg;
	Reading reading = {.table = table, .name = foreign_remote_name(table->relid)};
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");
	SqlResult *found;

	reading.pg_class = open_catalog(&reading, "pg_catalog", "pg_class",
	                                COLUMNS({"oid", OIDOID}, {"relname", TEXTOID},
	                                        {"relnamespace", OIDOID}, {"relkind", CHAROID},
	                                        {"reltuples", FLOAT4OID}, {"relrowsecurity", BOOLOID}));
	reading.pg_namespace = open_catalog(&reading, "pg_catalog", "pg_namespace",
	                                    COLUMNS({"oid", OIDOID}, {"nspname", TEXTOID}));
	reading.pg_attribute = open_catalog(
		&reading, "pg_catalog", "pg_attribute",
		COLUMNS({"attrelid", OIDOID}, {"attnum", INT2OID}, {"attname", TEXTOID},
	            {"atttypid", OIDOID}, {"atttypmod", INT4OID}, {"attcollation", OIDOID},
	            {"attnotnull", BOOLOID}, {"atthasdef", BOOLOID}, {"attidentity", CHAROID}));
	found = read_class(&reading, "nspname = $1 AND relname = $2",
	                   ARGS(arg_text(reading.name.schema), arg_text(reading.name.table)));
	if (found->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("%s, the remote table of %s, does not exist",
		               quote_qualified_identifier(reading.name.schema, reading.name.table),
		               relation_qualified(table->relid)));
	reading.remote_relid = (Oid) sql_int(found, 0, "relid");
	table->is_view = sql_bool(found, 0, "is_view");
	table->is_small = sql_bool(found, 0, "is_small");
	table->sorts_alike = true;
	table->has_before_trigger = has_before_trigger(&reading);
	read_columns(&reading);
	read_checks(&reading);
	read_unique_keys(&reading);
	read_foreign_keys(&reading);
	read_cascades(&reading);
	user_context_leave(saved_user);
	return false;
}

static void
forget_all(void *arg)
{
	known_tables = NIL;
}

/* A foreign table may be altered between two runs of one transaction. */
static void
forget_altered(Datum arg, Oid relid)
{
	ListCell *cell;

	foreach (cell, known_tables)
		if (!OidIsValid(relid) || ((KnownTable *) lfirst(cell))->table.relid == relid)
			((KnownTable *) lfirst(cell))->user = InvalidOid;
}

static void
remember(KnownTable *known)
{
	static MemoryContextCallback at_end = {forget_all, NULL, NULL};
	static bool is_watching;

	if (!is_watching)
		CacheRegisterRelcacheCallback(forget_altered, 0);
	is_watching = true;
	if (known_tables == NIL)
		MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	known_tables = lappend(known_tables, known);
}

RemoteTable *
remote_table(Oid relid)
{
	MemoryContext caller;
	KnownTable *known;
	Relation table;
	ErrorData *error;
	ListCell *cell;

	foreach (cell, known_tables)
	{
		known = lfirst(cell);
		if (known->table.relid == relid && known->user == GetUserId())
			return &known->table;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	known = palloc0(sizeof(KnownTable));
	known->user = GetUserId();
	known->table.relid = relid;
	table = table_open(relid, AccessShareLock);
	known->table.ncolumns = RelationGetNumberOfAttributes(table);
	table_close(table, NoLock);
	known->table.columns = palloc0(sizeof(RemoteColumn) * known->table.ncolumns);
	error = subtransaction_try(read_definition, &known->table);
	if (error == NULL)
		remember(known);
	MemoryContextSwitchTo(caller);
	if (error != NULL)
		ReThrowError(error);
	return &known->table;
}

List *
remote_tables(Oid relid)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, foreign_destinations(relid))
		tables = lappend(tables, remote_table(lfirst_oid(cell)));
	return tables;
}

List *
remote_unique_keys(Oid relid)
{
	List *keys = NIL;
	ListCell *cell;

	if (!foreign_is_postgres(relid))
		return NIL;
	foreach (cell, remote_table(relid)->unique_keys)
		keys = lappend(keys, ((RemoteKey *) lfirst(cell))->columns);
	return keys;
}

void
remote_require_no_cascade(Oid relid, bool deletes_all)
{
	ListCell *cell;

	foreach (cell, remote_tables(relid))
	{
		const RemoteTable *table = lfirst(cell);

		if (table->cascading_key != NULL && !(deletes_all && table->cascades_only_within))
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"rows of %s cannot be removed, as the remote foreign key \"%s\" would cascade",
					relation_qualified(table->relid), table->cascading_key),
				errhint("Use on_remove or history, or a plain merge."));
	}
}
