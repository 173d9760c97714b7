/* How the fields of a source's push view meet the columns of its target. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "utils/rel.h"

#include "catalog/binding.h"
#include "catalog/mapping.h"
#include "catalog/speller.h"
#include "catalog/stage.h"
#include "pg/chunk.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"

/* May a field fill this column? */
static bool
column_takes_values(TupleDesc columns, int column)
{
	Form_pg_attribute attr = TupleDescAttr(columns, column);

	return !attr->attisdropped && attr->attgenerated == '\0';
}

/* The field of a column's name. A column _row takes the source's own, if it has one. */
static int
field_by_name(const Binding *binding, const char *name)
{
	return strcmp(name, ROW_NUMBER) == 0 ? stage_find_alias(desc_names(binding->fields), name)
	                                     : desc_find(binding->fields, name);
}

/* Matches by name, and then what is left on both sides loosely, where only one fits. */
static void
match_fields(Binding *binding)
{
	List *free_columns = NIL;
	List *free_fields = NIL;
	TupleDesc columns;
	TupleDesc fields;

	for (int column = 0; column < binding->columns->natts; column++)
	{
		binding->field_of[column] = -1;
		if (!column_takes_values(binding->columns, column))
			continue;
		binding->field_of[column] = field_by_name(binding, desc_name(binding->columns, column));
		if (binding->field_of[column] < 0)
			free_columns = lappend_int(free_columns, column);
	}
	for (int field = 0; field < binding->fields->natts - 1 && free_columns != NIL; field++)
		if (desc_find(binding->columns, desc_name(binding->fields, field)) < 0)
			free_fields = lappend_int(free_fields, field);

	columns = desc_select(binding->columns, free_columns);
	fields = desc_select(binding->fields, free_fields);
	for (int i = 0; i < columns->natts; i++)
	{
		int found = desc_find_loosely(fields, desc_name(columns, i));

		if (found >= 0 && desc_find_loosely(columns, desc_name(fields, found)) == i)
			binding->field_of[list_nth_int(free_columns, i)] = list_nth_int(free_fields, found);
	}
}

/* The columns of a unique index that is on plain columns and covers every row; else NIL. */
static List *
index_key(Oid index_id, bool *is_primary, bool *nulls_match)
{
	Relation index = index_open(index_id, AccessShareLock);
	Form_pg_index form = index->rd_index;
	List *key = NIL;

	*is_primary = form->indisprimary;
	*nulls_match = form->indnullsnotdistinct;
	if (form->indisunique && form->indisvalid && !form->indisexclusion &&
	    RelationGetIndexExpressions(index) == NIL && RelationGetIndexPredicate(index) == NIL)
		for (int i = 0; i < form->indnkeyatts; i++)
			key = lappend_int(key, form->indkey.values[i] - 1);
	index_close(index, NoLock);
	return key;
}

/* The columns of the key that a target was registered with. */
List *
binding_registered_key(const Target *target, TupleDesc columns)
{
	List *key = NIL;
	ListCell *cell;

	foreach (cell, target->key)
	{
		int column = desc_find(columns, lfirst(cell));

		if (column < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("%s has no column \"%s\" for the key of target \"%s\"", target->relation,
			               (char *) lfirst(cell), target->name));
		key = list_append_unique_int(key, column);
	}
	return key;
}

/* Can none of these columns be null? */
bool
key_is_required(TupleDesc columns, const List *key)
{
	ListCell *cell;

	foreach (cell, key)
		if (!TupleDescAttr(columns, lfirst_int(cell))->attnotnull)
			return false;
	return true;
}

/* A table's unique keys: the primary one, those without nulls, then the others. */
List *
binding_unique_keys(Relation table)
{
	List *required = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		bool is_primary;
		bool nulls_match;
		List *key = index_key(lfirst_oid(cell), &is_primary, &nulls_match);

		if (key == NIL)
			continue;
		if (is_primary)
			required = lcons(key, required);
		else if (key_is_required(RelationGetDescr(table), key))
			required = lappend(required, key);
		else
			others = lappend(others, key);
	}
	return list_concat(required, others);
}

/* Has one of some keys just the columns of another? */
bool
key_is_among(const List *key, const List *keys)
{
	ListCell *cell;

	foreach (cell, keys)
		if (list_difference_int(key, lfirst(cell)) == NIL &&
		    list_difference_int(lfirst(cell), key) == NIL)
			return true;
	return false;
}

/* Does an index take the nulls in a key to be equal? */
static bool
key_matches_nulls(Relation table, const List *key)
{
	ListCell *cell;

	foreach (cell,
	         key_is_required(RelationGetDescr(table), key) ? NIL : RelationGetIndexList(table))
	{
		bool is_primary;
		bool nulls_match;
		List *indexed = index_key(lfirst_oid(cell), &is_primary, &nulls_match);

		if (nulls_match && key_is_among(key, list_make1(indexed)))
			return true;
	}
	return false;
}

/* The registered key, else the first unique key that the source supplies. */
static List *
choose_key(const Binding *binding, Relation table)
{
	const Target *target = binding->source->target;
	List *key = binding_registered_key(target, binding->columns);
	List *missing = list_difference_int(key, binding->supplied);
	ListCell *cell;

	if (missing != NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("source \"%s\" has no field for the key column \"%s\"",
		               binding->source->scope, desc_name(binding->columns, linitial_int(missing))),
		        errhint("Give it one with winnow.map."));
	if (key != NIL)
		return key;
	foreach (cell, binding_unique_keys(table))
		if (list_difference_int(lfirst(cell), binding->supplied) == NIL)
			return lfirst(cell);
	return NIL;
}

/* Can something change or redirect a row on its way into the table, or a partition of it? */
static bool
has_intervention(Relation table, TargetMode mode)
{
	Oid relid = RelationGetRelid(table);
	bool found = table->rd_rules != NULL;
	ListCell *cell;

	foreach (cell, table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
	                   ? find_all_inheritors(relid, AccessShareLock, NULL)
	                   : list_make1_oid(relid))
	{
		Relation part = table_open(lfirst_oid(cell), NoLock);
		const TriggerDesc *triggers = part->trigdesc;

		found = found ||
		        (triggers != NULL && (triggers->trig_insert_before_row ||
		                              (mode == MODE_MERGE && triggers->trig_update_before_row)));
		table_close(part, NoLock);
	}
	return found;
}

/* How a field spells its values. What SQL or a value map spelt has a decimal point. */
static ValueFormat *
field_format(const Source *source, const Mapping *mapping, const char *field)
{
	bool looked_up = mapping != NULL && mapping->value_map != NULL;
	Speller speller = view_speller(source, relation_find(source_push_view(source), NoLock), field);
	ValueFormat *format = palloc(sizeof(ValueFormat));

	*format = *value_format(source->options);
	if (looked_up || speller == SPELLER_SERVER)
	{
		format->decimal_mark = '.';
		format->group_mark = NULL;
	}
	if (looked_up || speller == SPELLER_SOURCE)
		return format;
	format->doubts_points = format->decimal_mark != '.';
	if (format_misreads_dates(format))
		format->date_order = speller == SPELLER_SERVER ? server_day_order() : DAY_ORDER_UNKNOWN;
	return format;
}

/* Finds each field's format, if the source's could misread one. */
static void
find_formats(Binding *binding)
{
	const Source *source = binding->source;
	const ValueFormat *format = value_format(source->options);
	List *mappings;

	if (format->decimal_mark == '.' && format->group_mark == NULL && !format_misreads_dates(format))
		return;
	mappings = mappings_get(source);
	for (int field = 0; field < binding->fields->natts; field++)
	{
		const char *name = desc_name(binding->fields, field);

		binding->formats =
			lappend(binding->formats, field_format(source, mappings_find(mappings, name), name));
	}
}

/* How a field spells its values; with -1, how the source does. */
const ValueFormat *
binding_format(const Binding *binding, int field)
{
	if (field < 0 || binding->formats == NIL)
		return value_format(binding->source->options);
	return list_nth(binding->formats, field);
}

/* Binds a source to its target as both are now. */
Binding *
binding_create(const Source *source, LOCKMODE lock)
{
	Binding *binding = palloc0(sizeof(Binding));
	Relation table;

	binding->source = source;
	binding->relid = target_relation(source->target, lock);
	table = table_open(binding->relid, NoLock);
	binding->columns = CreateTupleDescCopyConstr(RelationGetDescr(table));
	binding->fields = source_push_columns(source);
	binding->field_of = palloc(sizeof(int) * binding->columns->natts);
	match_fields(binding);
	find_formats(binding);
	for (int column = 0; column < binding->columns->natts; column++)
		if (binding->field_of[column] >= 0)
			binding->supplied = lappend_int(binding->supplied, column);
	binding->insert_decides = has_intervention(table, source->target->mode);
	table_close(table, NoLock);
	return binding;
}

/* Completes a binding for loading. Until then, a source may still lack the fields that it needs. */
void
binding_choose_key(Binding *binding)
{
	const Target *target = binding->source->target;
	Relation table = table_open(binding->relid, NoLock);

	if (binding->supplied == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("no field of source \"%s\" matches a column of %s", binding->source->scope,
		               target->relation),
		        errhint("Name the fields with winnow.map."));
	view_require_format(binding->source, relation_find(source_push_view(binding->source), NoLock));
	binding->key = choose_key(binding, table);
	binding->nulls_match = key_matches_nulls(table, binding->key);
	if (binding->key == NIL && target->mode == MODE_MERGE)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("target \"%s\" merges, but source \"%s\" supplies no key to match on",
		           target->name, binding->source->scope),
			errhint("Give the table a primary key, or name the columns with key => ARRAY[...]."));
	table_close(table, NoLock);
}

/* Binds the columns that a source has filled. */
Binding *
binding_as_fed(const Source *source)
{
	Binding *binding = palloc0(sizeof(Binding));
	Relation table = table_open(target_relation(source->target, AccessShareLock), NoLock);

	*binding = (Binding){.source = source,
	                     .relid = RelationGetRelid(table),
	                     .columns = CreateTupleDescCopyConstr(RelationGetDescr(table))};
	for (int column = 0; column < binding->columns->natts; column++)
		if (strings_find(source->fed_columns, desc_name(binding->columns, column)) >= 0)
			binding->supplied = lappend_int(binding->supplied, column);
	if (list_difference_int(binding_registered_key(source->target, binding->columns),
	                        binding->supplied) == NIL)
		binding->key = choose_key(binding, table);
	binding->nulls_match = key_matches_nulls(table, binding->key);
	table_close(table, NoLock);
	return binding;
}

/* The condition that a typed row, r, has the key of a row of the target, t. */
char *
binding_same_key(const Binding *binding, TupleDesc typed, bool with_nulls)
{
	return (with_nulls ? clause_not_distinct : clause_equal)(
		clause_columns("t", binding->columns, binding->key),
		clause_columns("r", typed, binding->key), binding->columns, binding->key);
}

/* The field that a name means. */
int
binding_find_field(const Binding *binding, const char *name)
{
	int column = desc_find(binding->columns, name);

	if (column >= 0 && binding->field_of[column] >= 0)
		return binding->field_of[column];
	return desc_find(binding->fields, name);
}

/* The column that a field fills, or -1. */
int
binding_column_of(const Binding *binding, int field)
{
	for (int column = 0; column < binding->columns->natts; column++)
		if (binding->field_of[column] == field)
			return column;
	return -1;
}

/* The names of the supplied columns. */
List *
binding_column_names(const Binding *binding)
{
	return desc_names(desc_select(binding->columns, binding->supplied));
}

/* The name of the field that fills each. */
List *
binding_field_names(const Binding *binding)
{
	List *fields = NIL;
	ListCell *cell;

	foreach (cell, binding->supplied)
		fields = lappend(fields,
		                 pstrdup(desc_name(binding->fields, binding->field_of[lfirst_int(cell)])));
	return fields;
}

/* Adds today's pairs of a field and a column to those that have nothing in common with them. */
void
binding_remember(const Source *source, const char *dropped_field)
{
	const Binding *binding = source->has_fed || !OidIsValid(target_find_relation(source->target))
	                             ? NULL
	                             : binding_create(source, AccessShareLock);
	List *fields = binding ? binding_field_names(binding) : NIL;
	List *columns = binding ? binding_column_names(binding) : NIL;
	ListCell *field;
	ListCell *column;

	forboth (field, source->fed_fields, column, source->fed_columns)
		if (strings_find(fields, lfirst(field)) < 0 && strings_find(columns, lfirst(column)) < 0 &&
		    (dropped_field == NULL || strcmp(lfirst(field), dropped_field) != 0))
		{
			fields = lappend(fields, lfirst(field));
			columns = lappend(columns, lfirst(column));
		}
	store_run(
		"UPDATE winnow._source SET fed_fields = $3, fed_columns = $4 WHERE target = $1 AND name = $2",
		ARGS(arg_text(source->target->name), arg_text(source->name), arg_list(fields),
	         arg_list(columns)));
}
