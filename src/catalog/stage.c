/* A source's stage table: its name and its columns. */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/generated.h"
#include "catalog/stage.h"
#include "pg/chunk.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"

/* The qualified name of a source's stage table. */
char *
stage_name(const Target *target, const char *source)
{
	return generated_name(target, psprintf("st_%s_%s", target->name, source));
}

/* Refuses a relation that we did not make, since every run empties the stage table. */
static void
require_stage(const Source *source, Oid relid)
{
	TupleDesc columns = relation_columns(relid);
	int number = desc_find(columns, ROW_NUMBER);

	if (get_rel_relkind(relid) != RELKIND_RELATION || number < 0 ||
	    TupleDescAttr(columns, number)->atttypid != INT8OID)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
		        errmsg("%s is in the way of the stage table of source \"%s\"", source->stage,
		               source->scope),
		        errhint("Rename it, or give the source another name."));
	owner_require(relation_owner(relid), source->target->scope->owner, source->stage);
}

/* The stage table, locked. */
Oid
stage_relation(const Source *source, LOCKMODE lock)
{
	Oid relid = relation_find(source->stage, lock);

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("%s, the stage table of source \"%s\", does not exist", source->stage,
		               source->scope),
		        errhint("Call winnow.add_source again to make it."));
	require_stage(source, relid);
	return relid;
}

/* A relation's columns, with _row moved to the end. */
static TupleDesc
columns_with_row_last(Oid relid)
{
	TupleDesc columns = relation_columns(relid);
	int number = desc_find(columns, ROW_NUMBER);
	List *order = NIL;

	if (number < 0 || TupleDescAttr(columns, number)->atttypid != INT8OID)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("%s has no bigint column _row", relation_qualified(relid)));
	for (int i = 0; i < columns->natts; i++)
		if (i != number)
			order = lappend_int(order, i);
	return desc_select(columns, lappend_int(order, number));
}

/* The stage table's columns, with _row last. */
TupleDesc
source_stage_columns(const Source *source)
{
	return columns_with_row_last(stage_relation(source, AccessShareLock));
}

/* The push view's columns, with _row last. */
TupleDesc
source_push_columns(const Source *source)
{
	char *name = source_push_view(source);
	Oid view = relation_find(name, AccessShareLock);

	if (!OidIsValid(view))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("%s, the push view of source \"%s\", does not exist", name, source->scope),
		        errhint("Call winnow.add_source again to make it."));
	owner_require(relation_owner(view), source->target->scope->owner, name);
	return columns_with_row_last(view);
}

/* Can no column of the stage have a name? It is a system column's, or that of the row's number. */
static bool
is_reserved(const char *name)
{
	return SystemAttributeByName(name) != NULL || strcmp(name, ROW_NUMBER) == 0;
}

/* Among some names, the longest that is this one with underscores after it, or -1. */
int
stage_find_alias(const List *names, const char *name)
{
	size_t length = strlen(name);
	int found = -1;

	for (int i = 0; i < list_length(names) && is_reserved(name); i++)
	{
		const char *other = list_nth(names, i);

		if (strncmp(other, name, length) == 0 &&
		    other[length + strspn(other + length, "_")] == '\0' &&
		    (found < 0 || strlen(other) > strlen(list_nth(names, found))))
			found = i;
	}
	return found;
}

/* The stage's names for some columns. A reserved one gets a "_". */
List *
stage_column_names(const List *names)
{
	List *staged = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		int longest = stage_find_alias(names, lfirst(cell));

		staged = lappend(staged, longest < 0 ? lfirst(cell)
		                                     : psprintf("%s_", (char *) list_nth(names, longest)));
	}
	return staged;
}

/* The origin's name for a column of the stage. */
const char *
stage_origin_name(TupleDesc origin, const char *name)
{
	char *bare = pnstrdup(name, *name == '\0' ? 0 : 1 + strcspn(name + 1, "_"));

	return desc_find(origin, name) < 0 &&
	               stage_find_alias(list_make1(unconstify(char *, name)), bare) == 0
	           ? bare
	           : name;
}

/* Tells the user of the columns that have other names in the stage. */
void
stage_tell_aliases(const Source *source, const List *names)
{
	const List *given = names != NIL || source->origin == NULL
	                        ? names
	                        : desc_names(relation_columns(relation_peek(source->origin)));
	const List *staged = stage_column_names(given);
	ListCell *name;
	ListCell *alias;

	forboth (name, given, alias, staged)
		if (strcmp(lfirst(name), lfirst(alias)) != 0)
			ereport(NOTICE,
			        errmsg("source \"%s\" has the column \"%s\" as \"%s\"", source->scope,
			               (char *) lfirst(name), (char *) lfirst(alias)),
			        errdetail("The stage table has a column of its own by the first name."));
}

/* Refuses a view that reads a system column where it must mean the source's column of that name. */
void
stage_require_aliases(const Source *source, const char *view)
{
	SqlResult *meant = store_run(
		"SELECT s.attname::text AS name, a.attname::text AS alias FROM pg_rewrite AS w "
		"JOIN pg_depend ON (classid, objid) = ('pg_rewrite'::regclass, w.oid) AND refclassid = 'pg_class'::regclass "
		"JOIN pg_attribute AS s ON (s.attrelid, s.attnum) = (refobjid, refobjsubid) AND s.attnum < 0 "
		"JOIN pg_attribute AS a ON a.attrelid = s.attrelid AND a.attnum > 0 AND rtrim(a.attname, '_') = s.attname "
		"WHERE ev_class = winnow._relation($1) AND refobjid = winnow._relation($2) ORDER BY length(a.attname) DESC",
		ARGS(arg_text(view), arg_text(source->stage)));

	if (meant->nrows > 0)
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
			errmsg("\"%s\" is a system column of %s", sql_text(meant, 0, "name"), source->stage),
			errhint("The source's column is named \"%s\".", sql_text(meant, 0, "alias")));
}
