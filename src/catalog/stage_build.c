/* Making a source's stage table, and altering it as the origin's columns change. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/generated.h"
#include "catalog/mapping.h"
#include "catalog/rule.h"
#include "catalog/stage.h"
#include "catalog/stage_spread.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"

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

/* The stage's columns that are declared unused, or that the last saved run found no use for. */
static List *
unused_columns(const Source *source, TupleDesc stage)
{
	return list_concat(mappings_unused_columns(mappings_get(source), stage), source->known_unused);
}

/* Forgets that a column is not used once it has gone, as an export could not declare that again. */
static void
drop_void_declarations(const Source *source)
{
	TupleDesc stage = source_stage_columns(source);
	TupleDesc table = relation_columns(target_relation(source->target, AccessShareLock));
	ListCell *cell;

	foreach (cell, mappings_get(source))
	{
		const Mapping *mapping = lfirst(cell);

		if (!mapping_is_used(mapping) && desc_find_loosely(stage, mapping->field) < 0 &&
		    desc_find(table, mapping->field) < 0)
			store_run(
				"DELETE FROM winnow._mapping WHERE target = $1 AND source = $2 AND field = $3",
				ARGS(arg_text(source->target->name), arg_text(source->name),
			         arg_text(mapping->field)));
	}
}

/*
 * Before a run, takes on the origin's new columns and types. Only a column that nothing uses may
 * go.
 */
void
stage_follow_origin(const Source *source)
{
	TupleDesc present = source_stage_columns(source);
	TupleDesc origin = origin_columns(source);

	for (int i = 0; i < present->natts - 1; i++)
	{
		const char *name = desc_name(present, i);

		if (desc_find(origin, name) < 0 &&
		    (strings_find(source->key, name) >= 0 ||
		     strings_find(unused_columns(source, present), name) < 0))
			origin_column(source, origin, name);
	}
	if (!alter_stage(source, present, wanted_columns(source)))
		return;
	drop_void_declarations(source);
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
	stage_relation(source, AccessShareLock);
	generated_drop("TABLE", source->stage);
}
