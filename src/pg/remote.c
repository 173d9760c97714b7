/* The remote tables that a transaction knows. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/remote_catalog.h"

typedef struct KnownTable
{
	Oid user;
	RemoteTable table;
} KnownTable;

/* In TopTransactionContext. */
static List *known_tables;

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
	ListCell *cell;

	foreach (cell, known_tables)
	{
		known = lfirst(cell);
		if (known->table.relid == relid && known->user == GetUserId())
			return &known->table;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	known = palloc(sizeof(KnownTable));
	*known = (KnownTable){GetUserId(), remote_catalog_read(relid)};
	remember(known);
	MemoryContextSwitchTo(caller);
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
		if (remote_unique_is_plain(lfirst(cell)))
			keys = lappend(keys, ((RemoteUnique *) lfirst(cell))->columns);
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
