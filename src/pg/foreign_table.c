/* Foreign tables of postgres_fdw: where their rows are, and making others on the same server. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "pg/foreign_table.h"
#include "pg/sql.h"

bool
foreign_is_postgres(Oid relid)
{
	const ForeignServer *server;
	const char *handler;

	if (get_rel_relkind(relid) != RELKIND_FOREIGN_TABLE)
		return false;
	server = GetForeignServer(GetForeignTable(relid)->serverid);
	handler = get_func_name(GetForeignDataWrapper(server->fdwid)->fdwhandler);
	return handler != NULL && strcmp(handler, "postgres_fdw_handler") == 0;
}

List *
foreign_destinations(Oid relid)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
	                   ? find_all_inheritors(relid, AccessShareLock, NULL)
	                   : list_make1_oid(relid))
		if (foreign_is_postgres(lfirst_oid(cell)))
			tables = lappend_oid(tables, lfirst_oid(cell));
	return tables;
}

const char *
foreign_option(const List *options, const char *name, const char *fallback)
{
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	return fallback;
}

RemoteName
foreign_remote_name(Oid relid)
{
	const ForeignTable *table = GetForeignTable(relid);

	return (RemoteName){
		table->serverid,
		foreign_option(table->options, "schema_name", get_namespace_name(get_rel_namespace(relid))),
		foreign_option(table->options, "table_name", get_rel_name(relid))};
}

const char *
foreign_remote_column(Oid relid, int column)
{
	AttrNumber number = (AttrNumber) (column + 1);

	return foreign_option(GetForeignColumnOptions(relid, number), "column_name",
	                      get_attname(relid, number, false));
}

/* Adds a generic option to a list, unless that has it. */
static List *
with_option(List *options, char *name, const char *value)
{
	if (foreign_option(options, name, NULL) != NULL)
		return options;
	return lappend(options, makeDefElem(name, (Node *) makeString(pstrdup(value)), -1));
}

/*
 * The columns come analyzed, so that the owner of our schema parses and runs nothing of a user's.
 */
Oid
foreign_create_transient(const RemoteName *remote, List *columns, const List *options, Oid owner)
{
	static uint64 serial;
	CreateForeignTableStmt *statement = makeNode(CreateForeignTableStmt);
	SavedUserContext saved_user = store_enter();
	Oid relid;

	statement->base.relation =
		makeRangeVar("winnow", psprintf("_foreign_%d_" UINT64_FORMAT, MyProcPid, ++serial), -1);
	statement->base.tableElts = columns;
	statement->servername = GetForeignServer(remote->server)->servername;
	statement->options = with_option(with_option(list_copy(options), "schema_name", remote->schema),
	                                 "table_name", remote->table);
	relid = DefineRelation(&statement->base, RELKIND_FOREIGN_TABLE, owner, NULL, NULL).objectId;
	CreateForeignTable(statement, relid);
	register_on_commit_action(relid, ONCOMMIT_DROP);
	CommandCounterIncrement();
	user_context_leave(saved_user);
	return relid;
}
