/* Finding a journal's rows in its table. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/binding.h"
#include "correction/undo/table_changes.h"
#include "ledger/row_codec.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"
#include "pg/text.h"

static List *
positions_of(TupleDesc desc, const List *names)
{
	List *positions = NIL;
	ListCell *cell;

	foreach (cell, names)
		positions = lappend_int(positions, desc_find(desc, lfirst(cell)));
	return positions;
}

List *
table_journal_key(Oid relid, const List *registered)
{
	Relation table = table_open(relid, NoLock);
	TupleDesc desc = RelationGetDescr(table);
	List *unique = list_concat(binding_unique_keys(table), remote_unique_keys(relid));
	List *key = unique != NIL ? linitial(unique) : NIL;
	bool may_be_null = key == NIL;
	ListCell *cell;

	foreach (cell, key)
		may_be_null = may_be_null || !TupleDescAttr(desc, lfirst_int(cell))->attnotnull;
	if (may_be_null && registered != NIL && !list_member_int(positions_of(desc, registered), -1))
		key = positions_of(desc, registered);
	table_close(table, NoLock);
	return key;
}

/* A unique index says nothing of the children that inherit from its table. */
static bool
key_is_unique(Oid relid, const List *names)
{
	Relation table = table_open(relid, NoLock);
	bool is_unique =
		(table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || !has_subclass(relid)) &&
		key_is_among(positions_of(RelationGetDescr(table), names), binding_unique_keys(table));

	table_close(table, NoLock);
	return is_unique;
}

/*
 * A column that has been added since is not compared, and takes its default in a row that returns.
 */
static TupleDesc
journal_columns(const StoredJournal *journal, Oid relid)
{
	TupleDesc now = relation_columns(relid);
	List *positions = positions_of(now, journal->columns);

	for (int i = 0; i < list_length(positions); i++)
	{
		int position = list_nth_int(positions, i);

		if (position < 0 || strcmp(clause_type(getBaseType(TupleDescAttr(now, position)->atttypid)),
		                           list_nth(journal->types, i)) != 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			        errmsg("%s no longer has a column \"%s\" of type %s", journal->relation,
			               (char *) list_nth(journal->columns, i),
			               (char *) list_nth(journal->types, i)));
	}
	return desc_select(now, positions);
}

static bool
has_null_key(Spool *rows, int width)
{
	const TupleTableSlot *row;

	for (spool_rewind(rows); (row = spool_next(rows)) != NULL;)
		if (memchr(row->tts_isnull + 1, true, width) != NULL)
			return true;
	return false;
}

static bool
key_is_whole(const TableChanges *changes)
{
	int width = list_length(changes->key);
	ListCell *cell;

	foreach (cell, changes->key)
		if (!TupleDescAttr(changes->columns, lfirst_int(cell))->attnotnull)
			return !has_null_key(changes->net.inserted, width) &&
			       !has_null_key(changes->net.updated, width);
	return true;
}

TableChanges *
table_changes_read(const StoredJournal *journal)
{
	TableChanges *changes = palloc(sizeof(TableChanges));
	Oid relid = relation_find(journal->relation, RowExclusiveLock);

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("%s no longer exists", journal->relation));
	if (strcmp(journal->platform, codec_platform()) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("its journal was written for %s, and this database is %s", journal->platform,
		               codec_platform()));
	*changes = (TableChanges){journal, relid, journal_columns(journal, relid), NIL, false, {0}};
	changes->key = positions_of(changes->columns, journal->key);
	changes->net = journal_net_changes(journal, changes->columns);
	if (!key_is_whole(changes))
		changes->key = NIL;
	changes->key_is_unique = changes->key != NIL && key_is_unique(relid, journal->key);
	return changes;
}

char *
changes_hash(const TableChanges *changes, const char *alias)
{
	return psprintf(
		"winnow._row_hash(ROW(%s))",
		strings_join(clause_columns(alias, changes->columns, desc_all(changes->columns)), ", "));
}

List *
changes_old_values(const List *columns)
{
	List *values = NIL;
	ListCell *cell;

	foreach (cell, columns)
		values = lappend(values, psprintf("j.c%d", lfirst_int(cell) + 1));
	return values;
}

List *
changes_new_key(const TableChanges *changes)
{
	List *values = NIL;

	for (int i = 1; i <= list_length(changes->key); i++)
		values = lappend(values, psprintf("j.k%d", i));
	return values;
}

static char *
key_equals(const TableChanges *changes, const List *values)
{
	if (changes->key == NIL)
		return "true";
	return clause_equal(clause_columns("t", changes->columns, changes->key), values,
	                    changes->columns, changes->key);
}

static char *
changes_same_key(const TableChanges *changes)
{
	return key_equals(changes, changes_new_key(changes));
}

/*
 * Given a unique key, the hash is kept from being a join's key, for which it might be made twice.
 */
char *
changes_same_row(const TableChanges *changes)
{
	return psprintf("%s AND (%s OPERATOR(pg_catalog.=) j.hash)%s", changes_same_key(changes),
	                changes_hash(changes, "t"), changes->key_is_unique ? " IS TRUE" : "");
}

/* A key that several rows of the table have leads to none of them. */
static void
follow(const TableChanges *changes, Spool *rows, const char *hash, const char *same_key)
{
	Spool *drift;

	if (rows->count == 0 || changes->key == NIL)
		return;
	drift = sql_spool(
		"winnow_drift",
		psprintf(
			"SELECT %1$s AS expected, pg_catalog.min(%2$s) AS found FROM %3$s AS j JOIN %4$s AS t ON %5$s "
			"GROUP BY 1 HAVING pg_catalog.count(*) OPERATOR(pg_catalog.=) 1 "
			"AND pg_catalog.min(%2$s) OPERATOR(pg_catalog.<>) %1$s",
			hash, changes_hash(changes, "t"), rows->name, changes->journal->relation, same_key),
		list_make1(rows));
	journal_note_drift(changes->journal, drift);
	spool_free(drift);
}

void
changes_follow_loaded(const TableChanges *changes)
{
	follow(changes, changes->net.inserted, "j.hash", changes_same_key(changes));
	follow(changes, changes->net.updated, "j.hash", changes_same_key(changes));
}

void
changes_follow_restored(const TableChanges *changes, Spool *rows)
{
	follow(changes, rows, "j.old_hash", key_equals(changes, changes_old_values(changes->key)));
}
