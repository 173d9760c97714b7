/*
 * Letting the other server fill the columns that an INSERT into a foreign table leaves out.
 * postgres_fdw sends NULL for such a column, but DEFAULT for a generated one. So the rows go
 * through a stand-in: a copy of the foreign table, for this transaction, in which those columns are
 * generated.
 */
#include "postgres.h"

#include "access/table.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/foreign_defaults.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"
#include "pg/text.h"

typedef struct StandIn
{
	List *left_out;
	Oid relid;
} StandIn;

/* The columns of a foreign table that would be sent as NULL in place of their remote default. */
static List *
columns_left_out(Relation root, const RemoteTable *remote, const List *supplied)
{
	TupleDesc desc = RelationGetDescr(root);
	List *columns = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		const char *name = desc_name(desc, i);
		int column = get_attnum(remote->relid, name) - 1;

		if (column >= 0 && (remote->is_view || remote->columns[column].fills_itself) &&
		    strings_find(supplied, name) < 0 && TupleDescAttr(desc, i)->attidentity == '\0' &&
		    build_column_default(root, i + 1) == NULL)
			columns = lappend_int(columns, column);
	}
	return columns;
}

static List *
column_definitions(Relation table, const List *left_out)
{
	TupleDesc desc = RelationGetDescr(table);
	List *definitions = NIL;
	ListCell *cell;

	foreach (cell, desc_all(desc))
	{
		Form_pg_attribute attr = TupleDescAttr(desc, lfirst_int(cell));
		ColumnDef *column = makeColumnDef(NameStr(attr->attname), attr->atttypid, attr->atttypmod,
		                                  attr->attcollation);

		if (attr->attgenerated != '\0' || list_member_int(left_out, lfirst_int(cell)))
		{
			column->generated = ATTRIBUTE_GENERATED_STORED;
			column->cooked_default =
				(Node *) makeNullConst(attr->atttypid, attr->atttypmod, attr->attcollation);
		}
		else
			column->cooked_default = build_column_default(table, attr->attnum);
		definitions = lappend(definitions, column);
	}
	return definitions;
}

/*
 * The statement that gives the current user a right on the stand-in as far as it has it on the
 * table.
 */
static char *
grant_statement(Relation table, const char *stand_in, AclMode mode, const char *right)
{
	const char *user = quote_identifier(GetUserNameFromId(GetUserId(), false));
	List *columns = NIL;
	ListCell *cell;

	if (pg_class_aclcheck(RelationGetRelid(table), GetUserId(), mode) == ACLCHECK_OK)
		return psprintf("GRANT %s ON %s TO %s;", right, stand_in, user);
	foreach (cell, desc_all(RelationGetDescr(table)))
		if (pg_attribute_aclcheck(RelationGetRelid(table), (AttrNumber) (lfirst_int(cell) + 1),
		                          GetUserId(), mode) == ACLCHECK_OK)
			columns =
				lappend(columns, pstrdup(desc_name(RelationGetDescr(table), lfirst_int(cell))));
	return columns == NIL ? ""
	                      : psprintf("GRANT %s (%s) ON %s TO %s;", right, identifiers_join(columns),
	                                 stand_in, user);
}

/* It is not the user's own, who could otherwise point it at another remote table. */
static Oid
stand_in_create(Relation table, const List *left_out)
{
	Oid relid = RelationGetRelid(table);
	RemoteName remote = foreign_remote_name(relid);
	Oid stand_in = foreign_create_transient(&remote, column_definitions(table, left_out),
	                                        GetForeignTable(relid)->options, InvalidOid);
	const char *name = relation_qualified(stand_in);
	List *statements = list_make2(grant_statement(table, name, ACL_INSERT, "INSERT"),
	                              grant_statement(table, name, ACL_SELECT, "SELECT"));
	SavedUserContext saved_user;
	ListCell *cell;

	foreach (cell, desc_all(RelationGetDescr(table)))
	{
		const char *column = desc_name(RelationGetDescr(table), lfirst_int(cell));
		const char *remote_name = foreign_remote_column(relid, lfirst_int(cell));

		if (strcmp(column, remote_name) != 0)
			statements =
				lappend(statements,
			            psprintf("ALTER FOREIGN TABLE %s ALTER %s OPTIONS (column_name %s);", name,
			                     quote_identifier(column), quote_literal_cstr(remote_name)));
	}
	saved_user = store_enter();
	sql_run(strings_join(statements, " "), NULL);
	user_context_leave(saved_user);
	return stand_in;
}

/* One stand-in serves all the statements of a transaction, unless a rollback has removed it. */
static Oid
stand_in_for(Relation table, RemoteTable *remote, const List *left_out)
{
	MemoryContext caller;
	StandIn *stand_in;
	Oid relid;
	ListCell *cell;

	foreach (cell, remote->stand_ins)
	{
		stand_in = lfirst(cell);
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(stand_in->relid)))
			remote->stand_ins = foreach_delete_current(remote->stand_ins, cell);
		else if (equal(stand_in->left_out, left_out))
			return stand_in->relid;
	}
	relid = stand_in_create(table, left_out);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	stand_in = palloc(sizeof(StandIn));
	*stand_in = (StandIn){list_copy(left_out), relid};
	remote->stand_ins = lappend(remote->stand_ins, stand_in);
	MemoryContextSwitchTo(caller);
	return relid;
}

/* Would a stand-in skip something that an INSERT into the table itself does? */
static bool
has_local_effects(Relation table)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
		if (TupleDescAttr(RelationGetDescr(table), i)->attidentity != '\0')
			return true;
	return table->rd_rel->relkind != RELKIND_FOREIGN_TABLE || table->trigdesc != NULL ||
	       table->rd_rules != NULL;
}

Oid
foreign_table_with_defaults(Oid relid, const List *supplied)
{
	Relation table = table_open(relid, RowExclusiveLock);
	Oid into = relid;
	ListCell *cell;

	foreach (cell, foreign_destinations(relid))
	{
		RemoteTable *remote = remote_table(lfirst_oid(cell));
		List *left_out = columns_left_out(table, remote, supplied);

		if (left_out == NIL)
			continue;
		if (!has_local_effects(table))
			into = stand_in_for(table, remote, left_out);
		else if (!remote->is_view)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s would get NULL in place of its default",
			           remote->columns[linitial_int(left_out)].holder),
				errdetail(
					"A remote default cannot be used through %s, which has partitions, triggers, rules or an identity.",
					relation_qualified(relid)),
				errhint(
					"Map a field to the column, give it a default on this server, or drop it from %s.",
					relation_qualified(relid)));
	}
	table_close(table, NoLock);
	return into;
}
