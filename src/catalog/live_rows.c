/* Which of a target's rows count, given its history or its on_remove. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/live_rows.h"
#include "catalog/target_options.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/remote.h"

const char *
target_current_version(const Target *target)
{
	return target->history ? psprintf("t.%s IS NULL", quote_identifier(lsecond(target->history)))
	                       : "true";
}

/* Lists on_remove's columns under an alias, and its values. */
static void
removal_items(const Target *target, const char *alias, List **columns, List **values)
{
	Oid relid = target_relation(target, AccessShareLock);
	ListCell *cell;

	foreach (cell, target_removal_values(target))
	{
		const TargetEntry *entry = lfirst(cell);

		*columns =
			lappend(*columns, psprintf("%s%s", alias,
		                               quote_identifier(get_attname(relid, entry->resno, false))));
		*values =
			lappend(*values, psprintf("(%s)::%s",
		                              deparse_expression((Node *) entry->expr, NIL, false, false),
		                              clause_type(get_atttype(relid, entry->resno))));
	}
}

const char *
target_live_row(const Target *target)
{
	List *columns = NIL;
	List *values = NIL;

	if (target->on_remove == NULL)
		return target_current_version(target);
	removal_items(target, "t.", &columns, &values);
	return psprintf("NOT (%s)", clause_same(columns, values));
}

char *
target_removal_assignments(const Target *target)
{
	List *columns = NIL;
	List *values = NIL;

	removal_items(target, "", &columns, &values);
	return clause_assign(columns, values);
}

char *
binding_same_row(const Binding *binding, TupleDesc typed, bool with_nulls)
{
	const Target *target = binding->source->target;
	char *same = binding_same_key(binding, typed, with_nulls);

	return target->history ? psprintf("%s AND %s", same, target_current_version(target)) : same;
}

/* SQL for a column's default, or NULL. Of a remote one, only a constant is known. */
static const char *
default_of(Oid relid, AttrNumber attnum)
{
	Relation table = table_open(relid, NoLock);
	Node *value = build_column_default(table, attnum);
	const List *remote;
	const char *constant;

	table_close(table, NoLock);
	if (value != NULL)
		return deparse_expression(value, NIL, false, false);
	remote = get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE ? remote_tables(relid) : NIL;
	constant =
		remote ? ((const RemoteTable *) linitial(remote))->columns[attnum - 1].constant : NULL;
	return constant ? quote_literal_cstr(constant) : NULL;
}

static char *
return_assignment(const Binding *binding, AttrNumber attnum)
{
	const Target *target = binding->source->target;
	const char *name = quote_identifier(desc_name(binding->columns, attnum - 1));
	const char *value = default_of(binding->relid, attnum);

	if (value == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"on_remove of target \"%s\" sets %s, which has no value for a row that comes back",
				target->name, name),
			errhint("Give the column a default, or fill it with winnow.map, if only with NULL."));
	return psprintf("%1$s = CASE WHEN %2$s THEN t.%1$s ELSE %3$s END", name,
	                target_live_row(target), value);
}

List *
binding_return_assignments(const Binding *binding)
{
	const Target *target = binding->source->target;
	List *assignments = NIL;
	ListCell *cell;

	foreach (cell, target->on_remove ? target_removal_values(target) : NIL)
		if (binding->field_of[lfirst_node(TargetEntry, cell)->resno - 1] < 0)
			assignments = lappend(
				assignments, return_assignment(binding, lfirst_node(TargetEntry, cell)->resno));
	return assignments;
}
