/* How the fields of a source's push view meet the columns of its target. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "utils/rel.h"

#include "catalog/binding.h"
#include "catalog/mapping.h"
#include "catalog/provenance.h"
#include "catalog/stage.h"
#include "catalog/triggers.h"
#include "pg/chunk.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/remote.h"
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
		bool tied;
		int found = desc_find_closest(fields, desc_name(columns, i), &tied);

		if (tied)
			binding->tied_column = desc_name(columns, i);

		if (found >= 0 && desc_find_loosely(columns, desc_name(fields, found)) == i)
			binding->field_of[list_nth_int(free_columns, i)] = list_nth_int(free_fields, found);
	}
}

/* The index has the key's columns, perhaps in another order. */
static void
take_collations(Binding *binding, const List *indexed)
{
	Relation index = index_open(binding->key_index, NoLock);

	for (int i = 0; i < list_length(binding->key); i++)
		for (int j = 0; j < list_length(indexed); j++)
			if (list_nth_int(indexed, j) == list_nth_int(binding->key, i))
				lfirst_oid(list_nth_cell(binding->key_collations, i)) = index->rd_indcollation[j];
	index_close(index, NoLock);
}

/* Has the key compare values as the first unique index on its columns does, if there is one. */
static void
follow_key_index(Binding *binding, Relation table)
{
	ListCell *cell;

	foreach (cell, binding->key)
		binding->key_collations =
			lappend_oid(binding->key_collations,
		                TupleDescAttr(binding->columns, lfirst_int(cell))->attcollation);
	foreach (cell, binding->key ? RelationGetIndexList(table) : NIL)
	{
		bool is_primary;
		bool nulls_match;
		List *indexed = index_key(lfirst_oid(cell), &is_primary, &nulls_match);

		if (!key_is_among(binding->key, list_make1(indexed)))
			continue;
		binding->nulls_match |= nulls_match && !key_is_required(binding->columns, binding->key);
		if (OidIsValid(binding->key_index) && !is_primary)
			continue;
		binding->key_index = lfirst_oid(cell);
		take_collations(binding, indexed);
	}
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
	foreach (cell, list_concat(binding_unique_keys(table), remote_unique_keys(binding->relid)))
		if (list_difference_int(lfirst(cell), binding->supplied) == NIL)
			return lfirst(cell);
	return NIL;
}

/* How a field spells its values. What SQL or a value map spelt has a decimal point. */
static ValueFormat *
field_format(const Source *source, const Mapping *mapping, const char *field)
{
	bool looked_up = mapping != NULL && (mapping->value_map != NULL || mapping->key_of != NULL);
	Provenance provenance =
		view_provenance(source, relation_find(source_push_view(source), NoLock), field);
	ValueFormat *format = palloc(sizeof(ValueFormat));

	*format = *value_format_of_column(source->options,
	                                  mapping && mapping->expression ? mapping->expression : field);
	if (looked_up || provenance == PROVENANCE_SERVER)
	{
		format->decimal_mark = '.';
		format->group_mark = NULL;
	}
	if (looked_up || provenance == PROVENANCE_SOURCE)
		return format;
	format->doubts_points = format->decimal_mark != '.';
	if (format_misreads_dates(format))
		format->date_order =
			provenance == PROVENANCE_SERVER ? server_day_order() : DAY_ORDER_UNKNOWN;
	return format;
}

/* Finds each field's format, if the source's could misread one. */
static void
find_formats(Binding *binding)
{
	const Source *source = binding->source;
	const ValueFormat *format = value_format(source->options);
	List *mappings;

	if (format->decimal_mark == '.' && format->group_mark == NULL &&
	    !format_misreads_dates(format) && !format->has_patterns)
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
	binding->insert_decides =
		table->rd_rules != NULL ||
		!triggers_find_columns(table, mode_merges(source->target->mode), &binding->trigger_columns);
	table_close(table, NoLock);
	return binding;
}

/* For a source with a key. Another that the target was registered with still comes first. */
static bool
follows_key_map(const Target *target, Relation table)
{
	List *registered = binding_registered_key(target, RelationGetDescr(table));
	List *table_key = target_table_key(target, table);

	return table_key != NIL &&
	       (registered == NIL || key_is_among(registered, list_make1(table_key)));
}

static void
choose_mapped_key(Binding *binding, Relation table)
{
	const Target *target = binding->source->target;

	binding->source_key = source_key_fields(binding->source, binding->fields);
	binding->table_key = target_table_key(target, table);
	binding->follows_key_map = follows_key_map(target, table);
	binding->key = binding->follows_key_map ? binding->table_key : choose_key(binding, table);
	binding->key_is_generated = list_difference_int(binding->key, binding->supplied) != NIL;
	if (binding->key == NIL && target->mode != MODE_APPEND && target->mode != MODE_REPLACE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("source \"%s\" has a key, but %s has none by which to find its rows again",
		               binding->source->scope, target->relation),
		        errhint("Give the table a primary key, or choose the mode append or replace."));
}

/* A reference to the source itself is only resolved as the row is written, as if by a trigger. */
static void
bind_key_ofs(Binding *binding)
{
	ListCell *cell;

	binding->key_ofs =
		key_ofs_get(binding->source, binding->fields, binding->columns, binding->field_of);
	foreach (cell, binding->key_ofs)
	{
		const KeyOf *key_of = lfirst(cell);

		if (!key_of->is_self || key_of->column < 0)
			continue;
		if (list_member_int(binding->key, key_of->column))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" refers to its own source, so rows cannot be matched by it",
			           key_of->path),
				errhint("Leave it out of the target's key."));
		binding->trigger_columns = list_append_unique_int(binding->trigger_columns, key_of->column);
	}
}

/* Completes a binding for loading. Until then, a source may still lack the fields that it needs. */
void
binding_choose_key(Binding *binding)
{
	const Target *target = binding->source->target;
	Relation table = table_open(binding->relid, NoLock);

	if (binding->tied_column != NULL)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
		        errmsg("fields of source \"%s\" fit column \"%s\" equally well",
		               binding->source->scope, binding->tied_column),
		        errhint("Name the one that fills it with winnow.map."));
	if (binding->supplied == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("no field of source \"%s\" matches a column of %s", binding->source->scope,
		               target->relation),
		        errhint("Name the fields with winnow.map."));
	view_require_format(binding->source, relation_find(source_push_view(binding->source), NoLock));
	binding->remotes = remote_tables(binding->relid);
	if (binding->source->key != NIL)
		choose_mapped_key(binding, table);
	else
		binding->key = choose_key(binding, table);
	follow_key_index(binding, table);
	bind_key_ofs(binding);
	if (!equal(list_difference_int(binding->key, binding->trigger_columns), binding->key))
		binding->insert_decides = true;
	if (binding->key == NIL && mode_merges(target->mode))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("target \"%s\" merges, but source \"%s\" supplies no key to match on",
		           target->name, binding->source->scope),
			errhint("Give the table a primary key, or name the columns with key => ARRAY[...]."));
	table_close(table, NoLock);
}

/* Binds the columns that a source has filled. */
Binding *
binding_as_loaded(const Source *source)
{
	Binding *binding = palloc0(sizeof(Binding));
	Relation table = table_open(target_relation(source->target, AccessShareLock), NoLock);

	*binding = (Binding){.source = source,
	                     .relid = RelationGetRelid(table),
	                     .columns = CreateTupleDescCopyConstr(RelationGetDescr(table))};
	for (int column = 0; column < binding->columns->natts; column++)
		if (strings_find(source->loaded_columns, desc_name(binding->columns, column)) >= 0)
			binding->supplied = lappend_int(binding->supplied, column);
	if (source->key != NIL && follows_key_map(source->target, table))
		binding->key = target_table_key(source->target, table);
	else if (list_difference_int(binding_registered_key(source->target, binding->columns),
	                             binding->supplied) == NIL)
		binding->key = choose_key(binding, table);
	follow_key_index(binding, table);
	table_close(table, NoLock);
	return binding;
}

/* The condition that a typed row, r, has the key of a row of the target, t. */
char *
binding_same_key(const Binding *binding, TupleDesc typed, bool with_nulls)
{
	List *stored = clause_columns("t", binding->columns, binding->key);

	for (int i = 0; i < list_length(stored); i++)
		lfirst(list_nth_cell(stored, i)) =
			collate_as(list_nth(stored, i),
		               TupleDescAttr(binding->columns, list_nth_int(binding->key, i))->attcollation,
		               list_nth_oid(binding->key_collations, i));
	return (with_nulls ? clause_not_distinct : clause_equal)(
		stored, clause_columns("r", typed, binding->key), binding->columns, binding->key);
}

List *
target_key_bindings(const Target *target)
{
	List *bindings = NIL;
	List *seen = NIL;
	ListCell *cell;

	foreach (cell, target_sources(target))
	{
		Binding *binding = binding_as_loaded(lfirst(cell));
		List *outlook = list_make2(binding->key, binding->supplied);

		if (binding->key == NIL || list_member(seen, outlook))
			continue;
		seen = lappend(seen, outlook);
		bindings = lappend(bindings, binding);
	}
	return bindings;
}

const char *
binding_lacks_key(const Binding *binding, TupleDesc desc, const char *alias)
{
	return binding->nulls_match ? "false"
	                            : clause_any_null(clause_columns(alias, desc, binding->key));
}

char *
binding_identity(const Binding *binding, TupleDesc desc, const char *alias)
{
	return psprintf("CASE WHEN %s THEN %s ELSE %s END", binding_lacks_key(binding, desc, alias),
	                clause_digest(clause_columns(alias, desc, binding->supplied)),
	                clause_digest(clause_columns(alias, desc, binding->key)));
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
	const Binding *binding =
		source->has_loaded_fields || !OidIsValid(target_find_relation(source->target))
			? NULL
			: binding_create(source, AccessShareLock);
	List *fields = binding ? binding_field_names(binding) : NIL;
	List *columns = binding ? binding_column_names(binding) : NIL;
	ListCell *field;
	ListCell *column;

	forboth (field, source->loaded_fields, column, source->loaded_columns)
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
