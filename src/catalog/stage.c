/* A source's stage table: its columns follow the origin's. */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/generated.h"
#include "catalog/rule.h"
#include "catalog/stage.h"
#include "catalog/stage_spread.h"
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

/* A type without its domain, or that of its elements. */
static Oid
unconstrained_type(Oid type)
{
	Oid base = getBaseType(type);
	Oid element = get_element_type(base);
	Oid array = OidIsValid(element) ? get_array_type(getBaseType(element)) : InvalidOid;

	return OidIsValid(array) && getBaseType(element) != element ? array : base;
}

/* The origin's columns. */
static TupleDesc
origin_columns(const Source *source)
{
	return relation_columns(relation_require(
		source->origin, AccessShareLock, psprintf("the origin of source \"%s\"", source->scope)));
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

/* The column of the origin that a source reads under a name. */
static Form_pg_attribute
origin_column(const Source *source, TupleDesc origin, const char *name)
{
	int column = desc_find(origin, stage_origin_name(origin, name));

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("%s, the origin of source \"%s\", has no column \"%s\"", source->origin,
		               source->scope, name),
		        errhint("If the origin has changed on purpose, call winnow.add_source again."));
	return TupleDescAttr(origin, column);
}

/* The columns that the stage table should have, but for _row. */
static TupleDesc
wanted_columns(const Source *source)
{
	TupleDesc origin = source->origin ? origin_columns(source) : NULL;
	List *names = stage_column_names(source->columns != NIL || origin == NULL ? source->columns
	                                                                          : desc_names(origin));
	TupleDesc wanted = CreateTemplateTupleDesc(list_length(names));

	if (wanted->natts == 0 || wanted->natts > MAX_SOURCE_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
		        errmsg("source \"%s\" has %d columns, and must have from 1 to %d", source->scope,
		               wanted->natts, MAX_SOURCE_COLUMNS));
	for (int i = 0; i < wanted->natts; i++)
	{
		const char *name = list_nth(names, i);
		Form_pg_attribute from = origin ? origin_column(source, origin, name) : NULL;

		if (*name == '\0' || strlen(name) >= NAMEDATALEN || strings_find(names, name) != i)
			ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_DEFINITION),
			        errmsg("source \"%s\" cannot have the column \"%s\"", source->scope, name),
			        errdetail("Each column needs a name of its own, of 1 to %d bytes.",
			                  NAMEDATALEN - 1));
		TupleDescInitEntry(wanted, (AttrNumber) (i + 1), name,
		                   from ? unconstrained_type(from->atttypid) : TEXTOID, -1, 0);
		if (from != NULL)
			TupleDescInitEntryCollation(wanted, (AttrNumber) (i + 1), from->attcollation);
	}
	return wanted;
}

/* A column's type and collation, as SQL. */
static char *
column_type(Form_pg_attribute column)
{
	char *type = format_type_with_typemod(column->atttypid, -1);

	if (column->attcollation == get_typcollation(column->atttypid))
		return type;
	return psprintf("%s COLLATE %s", type, generate_collation_name(column->attcollation));
}

/* Makes the stage table. Runs truncate it, and autovacuum would only hold them up. */
static void
create_stage(const Source *source, TupleDesc wanted)
{
	StringInfo columns = makeStringInfo();

	for (int i = 0; i < wanted->natts; i++)
		appendStringInfo(columns, "%s %s, ", quote_identifier(desc_name(wanted, i)),
		                 column_type(TupleDescAttr(wanted, i)));
	sql_run(psprintf("CREATE UNLOGGED TABLE %s (%s_row bigint) USING heap "
	                 "WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off)",
	                 source->stage, columns->data),
	        NULL);
	generated_revoke("TABLE", source->stage);
}

/* The ALTER TABLE actions that lead to the wanted columns. Sets *breaks unless all only add. */
static List *
stage_changes(TupleDesc present, TupleDesc wanted, bool *breaks)
{
	List *changes = NIL;

	*breaks = false;
	for (int i = 0; i < present->natts - 1; i++)
	{
		if (desc_find(wanted, desc_name(present, i)) >= 0)
			continue;
		changes = lappend(changes, psprintf("DROP %s", quote_identifier(desc_name(present, i))));
		*breaks = true;
	}
	for (int i = 0; i < wanted->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(wanted, i);
		const char *name = quote_identifier(desc_name(wanted, i));
		int found = desc_find(present, desc_name(wanted, i));

		if (found < 0)
			changes = lappend(changes, psprintf("ADD COLUMN %s %s", name, column_type(column)));
		else if (TupleDescAttr(present, found)->atttypid != column->atttypid ||
		         TupleDescAttr(present, found)->attcollation != column->attcollation)
		{
			changes = lappend(changes,
			                  psprintf("ALTER %s TYPE %s USING NULL", name, column_type(column)));
			*breaks = true;
		}
	}
	return changes;
}

/* Drops, or makes again, the views that AutoGen wrote on the stage table. */
static void
for_generated_views(const Source *source, bool drop)
{
	ListCell *cell;

	foreach (cell, rules_get(source->target, source))
	{
		const Rule *rule = lfirst(cell);

		if (rule->autogen && drop)
			sql_run(psprintf("DROP VIEW IF EXISTS %s", rule->view), NULL);
		else if (rule->autogen)
			autogen_view(rule);
	}
}

/* Alters the stage table, if need be. A view of the user's that is in the way is an error. */
static bool
alter_stage(const Source *source, TupleDesc present, TupleDesc wanted)
{
	bool breaks;
	List *changes = stage_changes(present, wanted, &breaks);

	if (changes == NIL)
		return false;
	stage_gather(source, false);
	if (breaks)
	{
		sql_run(psprintf("DROP VIEW IF EXISTS %s", source_push_view(source)), NULL);
		for_generated_views(source, true);
		sql_run(psprintf("TRUNCATE %s", source->stage), NULL);
	}
	sql_run(psprintf("ALTER TABLE %s %s", source->stage, strings_join(changes, ", ")), NULL);
	if (breaks)
		for_generated_views(source, false);
	return true;
}

/* Makes the stage table and the push view, or brings them up to date. */
void
stage_build(const Source *source)
{
	TupleDesc wanted = wanted_columns(source);

	if (OidIsValid(relation_find(source->stage, AccessShareLock)))
		alter_stage(source, source_stage_columns(source), wanted);
	else
	{
		create_stage(source, wanted);
		for_generated_views(source, false);
	}
	push_view_build(source);
}

/* Before a run, takes on the origin's new columns and types. A column that is gone is an error. */
void
stage_follow_origin(const Source *source)
{
	TupleDesc present = source_stage_columns(source);
	TupleDesc origin = origin_columns(source);

	for (int i = 0; i < present->natts - 1; i++)
		origin_column(source, origin, desc_name(present, i));
	if (alter_stage(source, present, wanted_columns(source)))
		push_view_build(source);
}

/* Lets a definition name the origin's new columns. Any other change waits for a run to meet it. */
void
stage_take_new_columns(const Source *source)
{
	Oid origin =
		source->origin && source->columns == NIL ? relation_peek(source->origin) : InvalidOid;
	TupleDesc present;
	TupleDesc wanted;
	List *fresh = NIL;
	bool breaks;

	if (!OidIsValid(origin) || !OidIsValid(relation_peek(source->stage)))
		return;
	present = source_stage_columns(source);
	wanted = wanted_columns(source);
	for (int i = 0; i < wanted->natts; i++)
		if (desc_find(present, desc_name(wanted, i)) < 0)
			fresh = lappend_int(fresh, i);
	if (fresh == NIL)
		return;
	stage_gather(source, true);
	sql_run(psprintf("ALTER TABLE %s %s", source->stage,
	                 strings_join(stage_changes(desc_of(ROW_NUMBER, INT8OID, NULL),
	                                            desc_select(wanted, fresh), &breaks),
	                              ", ")),
	        NULL);
	push_view_build(source);
}

/* Drops the push view and the stage table. */
void
stage_drop(const Source *source)
{
	Oid relid = relation_find(source->stage, AccessShareLock);

	generated_drop("VIEW", source_push_view(source));
	if (!OidIsValid(relid))
		return;
	require_stage(source, relid);
	generated_drop("TABLE", source->stage);
}
