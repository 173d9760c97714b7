/* How a source's own key, and its references to other sources' keys, meet the tables. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/rel.h"

#include "catalog/mapping.h"
#include "catalog/source_key.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/text.h"

char *
source_key_alias(const char *column)
{
	int length =
		pg_mbcliplen(column, (int) strlen(column), NAMEDATALEN - (int) sizeof(LEGACY_SUFFIX));

	return psprintf("%.*s" LEGACY_SUFFIX, length, column);
}

List *
source_key_fields(const Source *source, TupleDesc fields)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, source->key)
	{
		int field = desc_find_loosely(fields, lfirst(cell));

		if (field < 0)
			field = desc_find_loosely(fields, source_key_alias(lfirst(cell)));
		if (field < 0 || field == fields->natts - 1)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("source \"%s\" has no field \"%s\" for its key", source->scope,
			               (char *) lfirst(cell)));
		found = lappend_int(found, field);
	}
	return found;
}

/* The versions of a row with a history share only the registered key. */
List *
target_table_key(const Target *target, Relation table)
{
	TupleDesc columns = RelationGetDescr(table);
	List *registered = binding_registered_key(target, columns);
	List *unique =
		list_concat(binding_unique_keys(table), remote_unique_keys(RelationGetRelid(table)));

	if (unique == NIL || target->history != NIL)
		return registered;
	return registered == NIL || key_is_required(columns, linitial(unique)) ? linitial(unique)
	                                                                       : registered;
}

static void
find_parent_column(KeyOf *key_of, const Source *source)
{
	Relation table = table_open(key_of->relid, NoLock);
	List *key = target_table_key(key_of->parent->target, table);

	table_close(table, NoLock);
	if (list_length(key) != 1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("field \"%s\" of source \"%s\" is to hold the key of %s, which has %s",
		               key_of->path, source->scope, key_of->parent->target->relation,
		               key == NIL ? "none" : "several columns"),
		        errhint("key_of needs a table whose primary key is one column."));
	key_of->parent_column = linitial_int(key);
}

static KeyOf *
key_of_create(const Source *source, const Mapping *mapping, TupleDesc fields)
{
	KeyOf *key_of = palloc0(sizeof(KeyOf));

	key_of->field = desc_find(fields, mapping->field);
	if (key_of->field < 0 || TupleDescAttr(fields, key_of->field)->atttypid != TEXTOID)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("the push view of source \"%s\" has lost the key_of of field \"%s\"",
		               source->scope, mapping->field),
		        errhint("Call winnow.map again."));
	key_of->column = -1;
	key_of->path = mapping->field;
	key_of->is_self = strcmp(mapping->key_of, source->scope) == 0;
	key_of->parent = key_of->is_self ? source : source_get(mapping->key_of);
	key_of->relid = target_relation(key_of->parent->target, AccessShareLock);
	find_parent_column(key_of, source);
	return key_of;
}

List *
key_ofs_get(const Source *source, TupleDesc fields, TupleDesc columns, const int *field_of)
{
	List *key_ofs = NIL;
	ListCell *cell;

	foreach (cell, mappings_get(source))
	{
		KeyOf *key_of;

		if (((const Mapping *) lfirst(cell))->key_of == NULL)
			continue;
		key_of = key_of_create(source, lfirst(cell), fields);
		for (int column = 0; column < columns->natts; column++)
			if (field_of[column] == key_of->field)
			{
				key_of->column = column;
				key_of->path = desc_name(columns, column);
			}
		key_ofs = lappend(key_ofs, key_of);
	}
	return key_ofs;
}
